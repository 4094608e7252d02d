---
- name: Read the settings
  gpufleet.nvidia._plan: {stage: settings}
  register: __gpu_plan_settings  # noqa: var-naming[no-role-prefix]

- name: Verify the bundle, and load its images and charts
  gpufleet.nvidia._mirror:
    stage: images
    step: load
    with_packages: >-
      {{ ansible_play_batch | map('extract', hostvars, ['__gpu_plan_settings', 'typed']) | map('from_json')
         | map(attribute='gpu') | select | selectattr('gpu_mirror_packages') | list != [] }}
  register: __gpu_mirror_copied
  run_once: true  # noqa: run-once[task]
