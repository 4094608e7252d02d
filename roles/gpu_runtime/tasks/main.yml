---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: runtime

- name: Change the runtime, and undo that if it does not come back as planned
  gpufleet.nvidia._apply: {stage: concern, name: runtime}
  become: true
  throttle: "{{ __gpu_plan_fleet.batch_size }}"
  when: inventory_hostname in __gpu_plan_fleet.hosts.with_steps
