---
- name: Plan all parts
  ansible.builtin.import_tasks: _plan.yml
  vars:
    __gpu_plan_parts: all
