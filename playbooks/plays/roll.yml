---
- name: Change one canary of each kind, and then the other nodes in batches
  hosts: "{{ __gpu_site_plan.hosts[__gpu_stage] | default([]) or 'all:!all' }}"
  serial: "{{ __gpu_site_plan.serial[__gpu_stage] | default(1) }}"
  # In lockstep, a host that has a slot would wait for one that has none, and two runs could block each other for ever.
  strategy: ansible.builtin.host_pinned  # noqa: run-once[play]
  gather_facts: false
  vars_files: vars/planned.yml
  tasks:
    - name: Maintain the node, unless an earlier one has failed
      block:
        - name: Drain the node, change it, verify it and return it to service
          gpufleet.nvidia._apply:
            stage: maintain
            roll: "{{ __gpu_stage }}"
          become: true
          # Its steps have timeouts of their own. Ansible's would end it with no rollback.
          timeout: 0
          register: __gpu_maintenance
      rescue:
        - name: Note the failure
          ansible.builtin.import_tasks: ../tasks/note_failure.yml

- name: Stop if a node has failed
  hosts: "{{ 'gpu_nodes' if __gpu_site_plan.hosts[__gpu_stage] | default([]) else 'all:!all' }}"
  gather_facts: false
  vars_files: vars/planned.yml
  tasks:
    - name: End the stage
      ansible.builtin.import_tasks: ../tasks/end_stage.yml
