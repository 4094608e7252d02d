---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    __gpu_plan_will_apply: true
    __gpu_may_be_slice: true

- name: Change the hosts
  ansible.builtin.import_playbook: plays/hosts.yml

- name: Give the Talos nodes their extensions
  hosts: "{{ __gpu_site_plan.talos_work | default({}) | list or 'all:!all' }}"
  gather_facts: false
  vars_files: plays/vars/planned.yml
  vars:
    __gpu_rolling_stage: talos
  tasks:
    - name: Change Talos
      block:
        - name: Run gpu_talos
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_talos
            rolespec_validate: false
      rescue: &note_failure
        - name: Note the failure
          ansible.builtin.import_role:
            name: gpufleet.nvidia._gpu_rolling
            tasks_from: failure
  post_tasks: &end_stage
    - name: End the stage
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_rolling
        tasks_from: end_stage

- name: Change OKD's OS images and mirrors
  hosts: "{{ 'gpu_nodes' if __gpu_site_plan.okd.steps | default([]) else 'all:!all' }}"
  gather_facts: false
  vars_files: plays/vars/planned.yml
  vars:
    __gpu_rolling_stage: okd
  tasks:
    - name: Change OKD
      block:
        - name: Run gpu_okd
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_okd
            rolespec_validate: false
      rescue: *note_failure
  post_tasks: *end_stage

- name: Deploy the GPU Operator or the device plugin
  hosts: gpu_nodes
  gather_facts: false
  vars_files: plays/vars/planned.yml
  vars:
    __gpu_rolling_stage: cluster
  tasks:
    - name: Change the cluster
      block:
        - name: Run gpu_operator
          ansible.builtin.import_role:
            name: gpufleet.nvidia.gpu_operator
            tasks_from: _apply
      rescue: *note_failure
  post_tasks: *end_stage

- name: Change the nodes that had to wait for the cluster
  ansible.builtin.import_playbook: plays/roll.yml
  vars:
    __gpu_rolling_pass: late

- name: Verify and sum up
  ansible.builtin.import_playbook: plays/finish.yml
