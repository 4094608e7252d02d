---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: okd

- name: Apply the mirror rules and the layers, and wait for the pools
  gpufleet.nvidia._apply: {stage: okd}
  run_once: true  # noqa: run-once[task]
