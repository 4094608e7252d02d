---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [runtime]
  when: __gpu_plan_is_current is not defined

- name: Configure containerd, and undo that if it does not come back with the handler
  gpufleet.nvidia._runtime_apply:
    change: "{{ __gpu_plan_node.plan.work.runtime.change }}"
  become: true
  throttle: "{{ __gpu_plan_fleet.batch_size }}"
  when: __gpu_plan_node.plan.work.runtime.steps != []
