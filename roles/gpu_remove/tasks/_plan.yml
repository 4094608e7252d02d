---
- name: Check the settings
  gpufleet.nvidia._plan: {stage: settings}
  register: __gpu_plan_settings  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Read the cluster
  gpufleet.nvidia._plan: {stage: survey, parts: remove}
  register: __gpu_plan_survey  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Read and plan each host
  gpufleet.nvidia._remove: {stage: host}
  become: true
  register: __gpu_plan_node  # noqa: var-naming[no-role-prefix]

- name: Show the plan, and require its confirmation
  gpufleet.nvidia._remove: {stage: fleet}
  register: __gpu_plan_fleet  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]
