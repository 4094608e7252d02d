---
- name: Mirror
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml
      when: gpu_mirror_action | default(none) == 'export'

    - name: Run gpu_mirror
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_mirror
        rolespec_validate: false
