---
- name: Change the nodes that stay in service, and download for the others
  hosts: >-
    {{ __gpu_site_plan.with_host_steps | default([]) + __gpu_site_plan.gpu_records.hosts | default([]) or 'all:!all' }}
  gather_facts: false
  vars_files: vars/planned.yml
  vars:
    __gpu_rolling_stage: hosts
  tasks:
    - name: Do what disturbs nothing
      block:
        - name: Record the GPUs, before a reboot can lose one
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_verify
            tasks_from: _record

        - name: Download the new packages, and keep the way back
          ansible.builtin.include_role:
            name: gpufleet.nvidia.gpu_driver
            tasks_from: _prepare
          when: inventory_hostname in __gpu_plan_fleet.rollout.early.hosts

        - name: Carry out the host's steps
          ansible.builtin.include_role:
            name: gpufleet.nvidia._gpu_rolling
            tasks_from: host
          when: inventory_hostname in __gpu_plan_fleet.rollout.at_once
      rescue:
        - name: Note the failure
          ansible.builtin.import_role:
            name: gpufleet.nvidia._gpu_rolling
            tasks_from: failure
          vars:
            __gpu_rolling_end: "{{ 'stopped' if inventory_hostname in __gpu_plan_fleet.rollout.at_once else 'untouched' }}"

    - name: End the stage
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_rolling
        tasks_from: end_stage

- name: Change the nodes that must leave service
  ansible.builtin.import_playbook: roll.yml
  vars:
    __gpu_rolling_pass: early
