---
- name: Read the hosts
  # Without GPU nodes in the inventory, the play is on the controller.
  when: inventory_hostname != 'localhost' or 'gpu_nodes' in group_names
  block:
    - name: Find the nodes that have no login
      gpufleet.nvidia._doctor: {stage: nodes}
      register: __gpu_doctor_nodes
      run_once: true  # noqa: run-once[task]

    - name: Read each host
      gpufleet.nvidia._doctor: {stage: host}
      become: true
      register: __gpu_doctor_host

- name: Read the cluster, and show the root causes
  gpufleet.nvidia._doctor: {stage: report}
  register: __gpu_doctor_report
  run_once: true  # noqa: run-once[task]

# Ansible drops the stats of a task that fails.
- name: Fail if nothing could be examined
  ansible.builtin.fail:
    msg: "{{ __gpu_doctor_report.refusal }}"
  when: __gpu_doctor_report.refusal is defined
  run_once: true  # noqa: run-once[task]
