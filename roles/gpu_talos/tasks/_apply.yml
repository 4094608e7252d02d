---
- name: Patch, upgrade and verify the nodes, in batches
  gpufleet.nvidia._apply: {stage: talos}
  register: __gpu_talos_rollout
  run_once: true  # noqa: run-once[task]

- name: Report each node's outcome
  gpufleet.nvidia._apply: {stage: talos_outcome}
  any_errors_fatal: true
