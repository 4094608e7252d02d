---
# Plans __gpu_plan_parts. The later stages read what these tasks register.
- name: Check the settings
  gpufleet.nvidia._plan: {stage: settings}
  register: __gpu_plan_settings
  run_once: true  # noqa: run-once[task]

- name: Read the cluster
  gpufleet.nvidia._plan:
    stage: survey
    parts: "{{ __gpu_plan_parts }}"
  register: __gpu_plan_survey
  run_once: true  # noqa: run-once[task]

- name: Read and plan each host
  gpufleet.nvidia._plan:
    stage: host
    parts: "{{ __gpu_plan_parts }}"
    is_rollback: "{{ __gpu_plan_rollback | default(false) }}"
  become: true
  register: __gpu_plan_node

- name: Render the chart, check its images and show the plan
  gpufleet.nvidia._plan:
    stage: fleet
    parts: "{{ __gpu_plan_parts }}"
    will_apply: "{{ __gpu_plan_will_apply | default(false) }}"
    is_rollback: "{{ __gpu_plan_rollback | default(false) }}"
  register: __gpu_plan_fleet
  run_once: true  # noqa: run-once[task]

# Ansible drops the stats of a task that fails.
- name: Stop at the plan's blockers
  ansible.builtin.fail:
    msg: "{{ __gpu_plan_fleet.refusal }}"
  when: __gpu_plan_fleet.refusal is defined
  run_once: true  # noqa: run-once[task]
