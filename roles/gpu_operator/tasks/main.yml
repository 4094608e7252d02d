---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [cluster]
  when: __gpu_plan_is_current is not defined

- name: Carry out the plan
  ansible.builtin.import_tasks: _apply.yml
