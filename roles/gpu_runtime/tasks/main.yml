---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [runtime]
  when: __gpu_plan_is_current is not defined

- name: Carry out the planned steps
  ansible.builtin.include_tasks: _apply.yml
  vars:
    __gpu_runtime_work: "{{ __gpu_plan_node.plan.work.runtime }}"
  when: __gpu_plan_node.plan.work.runtime.steps != []
