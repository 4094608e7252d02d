---
- name: Read the settings
  gpufleet.nvidia._plan: {stage: settings}
  register: __gpu_plan_settings  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Verify the bundle, and load its images and charts
  gpufleet.nvidia._mirror:
    stage: images
    step: load
  register: __gpu_mirror_copied
  run_once: true  # noqa: run-once[task]
