---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: verify

- name: Verify
  ansible.builtin.import_tasks: _verify.yml
