---
- name: Verify
  hosts: gpu_nodes
  gather_facts: false
  vars_files: vars/planned.yml
  vars:
    __gpu_rolling_stage: verify
  tasks:
    - name: Verify
      block:
        - name: Run gpu_verify
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_verify
            tasks_from: _verify
      rescue:
        - name: Note the failure
          ansible.builtin.import_role:
            name: gpufleet.nvidia._gpu_rolling
            tasks_from: failure

    - name: Sum up
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_rolling
        tasks_from: end_stage
