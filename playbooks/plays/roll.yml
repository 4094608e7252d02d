---
- name: Change one canary of each kind, and then the other nodes in batches
  hosts: "{{ __gpu_site_plan.rollout[__gpu_rolling_pass].hosts | default([]) or 'all:!all' }}"
  serial: "{{ __gpu_site_plan.rollout[__gpu_rolling_pass].sizes | default(1) }}"
  # In lockstep, a host that has a slot would wait for one that has none, and two runs could block each other for ever.
  strategy: ansible.builtin.host_pinned  # noqa: run-once[play]
  gather_facts: false
  vars_files: vars/planned.yml
  tasks:
    - name: Take the node's turn
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_rolling
        rolespec_validate: false

- name: Stop if a node has failed
  hosts: "{{ 'gpu_nodes' if __gpu_site_plan.rollout[__gpu_rolling_pass].hosts | default([]) else 'all:!all' }}"
  gather_facts: false
  vars_files: vars/planned.yml
  tasks:
    - name: End the stage
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_rolling
        tasks_from: end_stage
      vars:
        __gpu_rolling_stage: "{{ __gpu_rolling_pass }}"
