---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [verify]
  when: __gpu_plan_is_current is not defined

- name: Verify
  ansible.builtin.import_tasks: _verify.yml
