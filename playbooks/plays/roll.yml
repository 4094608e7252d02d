---
- name: "{{ __gpu_roll_names[__gpu_stage | default('before_chart')] }}"
  # Without a node to change, one host stays to say so.
  hosts: "{{ __gpu_roll or __gpu_site_plan.hosts.first | default('all:!all') }}"
  # In lockstep, a host that has a slot would wait for one that has none, and two runs could block each other for ever.
  # This gives each fork to the first host that is not finished, so a host never waits for one that has no fork.
  strategy: ansible.builtin.host_pinned  # noqa: run-once[play]
  gather_facts: false
  vars_files: vars/planned.yml
  vars:
    __gpu_roll: "{{ __gpu_site_plan.hosts[__gpu_stage] | default([]) }}"
    __gpu_roll_names:
      before_chart: Change the nodes that must leave service
      after_chart: Change the nodes that had to wait for the cluster
  tasks:
    - name: Maintain the node
      ansible.builtin.import_tasks: ../tasks/claim.yml
