---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: toolkit

- name: Change the toolkit
  gpufleet.nvidia._apply: {stage: concern, name: toolkit}
  become: true
  when: inventory_hostname in __gpu_plan_fleet.hosts.with_steps
