---
- name: Read the hosts
  # Without GPU nodes in the inventory, the play is on the controller.
  when: inventory_hostname != 'localhost' or 'gpu_nodes' in group_names
  block:
    - name: Find the nodes that have no login
      gpufleet.nvidia._doctor_nodes:
      register: __gpu_doctor_nodes
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars: &on_the_controller
        ansible_become: false
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Read each host
      gpufleet.nvidia._doctor_host:
        closed: "{{ __gpu_doctor_nodes.closed | default({}) }}"
      become: true
      register: __gpu_doctor_host

- name: Read the cluster, and show the root causes
  gpufleet.nvidia._doctor_report:
    hosts: >-
      {{ ansible_play_batch | map('extract', hostvars, '__gpu_doctor_host')
         | selectattr('seen', 'defined') | map(attribute='seen') | list }}
  register: __gpu_doctor_report
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars: *on_the_controller

# Ansible drops the stats of a task that fails.
- name: Fail if nothing could be examined
  ansible.builtin.fail:
    msg: "{{ __gpu_doctor_report.refusal }}"
  when: __gpu_doctor_report.refusal is defined
  run_once: true  # noqa: run-once[task]
