---
- name: Find the root causes
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Run gpu_doctor
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_doctor
        rolespec_validate: false
