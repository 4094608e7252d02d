---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: talos

- name: Carry out the Talos steps
  ansible.builtin.include_tasks: _apply.yml
  when: inventory_hostname in __gpu_plan_fleet.hosts.talos
