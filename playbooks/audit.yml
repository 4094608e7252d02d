---
- name: Audit
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml

    - name: Check the settings
      gpufleet.nvidia._plan: {stage: settings}
      register: __gpu_plan_settings
      run_once: true  # noqa: run-once[task]

    - name: Read the cluster
      gpufleet.nvidia._plan: {stage: survey, parts: verify}
      register: __gpu_plan_survey
      run_once: true  # noqa: run-once[task]

    - name: Read each host and its GPUs
      gpufleet.nvidia._audit: {stage: host}
      become: true
      register: __gpu_audit_host

    - name: Judge the fleet, and write the reports
      gpufleet.nvidia._audit: {stage: report}
      run_once: true  # noqa: run-once[task]
