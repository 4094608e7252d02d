---
- name: Verify
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  vars:
    __gpu_may_be_slice: true
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml

    - name: Verify, and publish the result whatever it is
      block:
        - name: Run gpu_verify
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_verify
            rolespec_validate: false

        - name: Note that the host has passed
          ansible.builtin.set_fact:
            __gpu_verify_passed: true
      always:
        - name: Publish the result
          gpufleet.nvidia._apply:
            stage: verify_stats
          run_once: true  # noqa: run-once[task]
