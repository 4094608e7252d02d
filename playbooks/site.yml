---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    __gpu_plan_will_apply: true
    __gpu_may_be_slice: true

- name: Change the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Give the Talos nodes their extensions
  hosts: "{{ __gpu_site_plan.hosts.talos | default([]) or 'all:!all' }}"
  gather_facts: false
  vars_files: plays/vars/planned.yml
  vars:
    __gpu_stage: talos
  tasks:
    - name: Change Talos
      block:
        - name: Run gpu_talos
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_talos
            tasks_from: _apply
      rescue: &note_failure
        - name: Note the failure
          ansible.builtin.import_tasks: tasks/note_failure.yml
  post_tasks: &end_stage
    - name: End the stage
      ansible.builtin.import_tasks: tasks/end_stage.yml

- name: Change OKD's OS images and mirrors
  hosts: "{{ 'gpu_nodes' if __gpu_site_plan.has_okd_steps | default(false) else 'all:!all' }}"
  gather_facts: false
  vars_files: plays/vars/planned.yml
  vars:
    __gpu_stage: okd
  tasks:
    - name: Change OKD
      block:
        - name: Apply the mirror rules and the layers, and wait for the pools
          gpufleet.nvidia._apply: {stage: okd}
          run_once: true  # noqa: run-once[task]
      rescue: *note_failure
  post_tasks: *end_stage

- name: Deploy the GPU Operator or the device plugin
  hosts: gpu_nodes
  gather_facts: false
  vars:
    __gpu_stage: cluster
  tasks:
    - name: Change the cluster
      block:
        - name: Label the nodes and deploy the release, in turn with other runs
          gpufleet.nvidia._apply: {stage: releases}
          run_once: true  # noqa: run-once[task]
      rescue: *note_failure
  post_tasks: *end_stage

- name: Change the nodes that had to wait for the cluster
  ansible.builtin.import_playbook: plays/roll.yml
  vars:
    __gpu_stage: after_chart

- name: Verify and sum up
  ansible.builtin.import_playbook: plays/finish.yml
