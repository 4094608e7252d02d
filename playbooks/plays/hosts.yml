---
- name: Change the nodes that stay in service, and download for the others
  hosts: "{{ __gpu_site_plan.hosts.in_service | default([]) or 'all:!all' }}"
  gather_facts: false
  vars_files: vars/planned.yml
  vars:
    __gpu_stage: in_service
    __gpu_end: "{{ 'stopped' if inventory_hostname in __gpu_plan_fleet.hosts.at_once else 'untouched' }}"
  tasks:
    - name: Do what disturbs nothing
      block:
        - name: Record the GPUs on the Nodes, before a reboot can lose one
          gpufleet.nvidia._apply: {stage: record_on_nodes}
          run_once: true  # noqa: run-once[task]

        - name: Change the host, or download its packages
          gpufleet.nvidia._apply: {stage: in_service}
          become: true
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: ../tasks/note_failure.yml

    - name: End the stage
      ansible.builtin.import_tasks: ../tasks/end_stage.yml

- name: Change the nodes that must leave service
  ansible.builtin.import_playbook: roll.yml
  vars:
    __gpu_stage: before_chart
