---
- name: Plan the return to the previous driver
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  vars:
    __gpu_may_be_slice: true
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _plan
      vars:
        __gpu_plan_parts: rollback
        __gpu_plan_rollback: true

- name: Change the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Verify and sum up
  ansible.builtin.import_playbook: plays/finish.yml
