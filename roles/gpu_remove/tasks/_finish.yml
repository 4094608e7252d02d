---
- name: Remove the release and what was made for it, and sum up
  gpufleet.nvidia._remove: {stage: finish}
  run_once: true  # noqa: run-once[task]
