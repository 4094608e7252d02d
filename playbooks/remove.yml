---
- name: Plan the removal
  hosts: "{{ 'gpu_nodes' if groups.gpu_nodes | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse tags
      ansible.builtin.import_tasks: tasks/refuse_tags.yml

    - name: Require GPU nodes
      ansible.builtin.import_tasks: tasks/require_gpu_nodes.yml

    - name: Plan
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_remove
        tasks_from: _plan

- name: Take the nodes out of the release and restore them, in batches
  hosts: "{{ __gpu_site_plan.hosts.remove | default([]) or 'all:!all' }}"
  serial: "{{ __gpu_site_plan.room | default(1) }}"
  # In lockstep, a host that has a slot would wait for one that has none.
  strategy: ansible.builtin.host_pinned  # noqa: run-once[play]
  gather_facts: false
  vars_files: plays/vars/planned.yml
  tasks:
    - name: Maintain the node
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_remove
        tasks_from: _maintain

- name: Remove the release and sum up
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Finish
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_remove
        tasks_from: _finish
