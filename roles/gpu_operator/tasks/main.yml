---
- name: Plan
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_parts: cluster

- name: Label the nodes and deploy the release, in turn with other runs
  gpufleet.nvidia._apply: {stage: releases}
  run_once: true  # noqa: run-once[task]
