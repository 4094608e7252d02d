---
- name: Plan
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml

    - name: Run gpu_plan
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        # The roles check their settings against the same specs. They list every fault, and read a survey's text.
        rolespec_validate: false
