---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [talos]
  when: __gpu_plan_is_current is not defined

- name: Carry out the Talos steps
  ansible.builtin.include_tasks: _apply.yml
  when: inventory_hostname in __gpu_plan_fleet.talos_work
