---
- name: Plan
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    rolespec_validate: false

- name: Look for tags that have moved, and make the folder
  gpufleet.nvidia._mirror:
    stage: images
    step: prepare
    planned: "{{ __gpu_plan_fleet.export }}"
  run_once: true  # noqa: run-once[task]

- name: Fetch the packages
  ansible.builtin.include_tasks: _packages_export.yml
  when: __gpu_plan_fleet.export.has_packages

- name: Copy the images and the chart
  gpufleet.nvidia._mirror:
    stage: images
    step: export
    planned: "{{ __gpu_plan_fleet.export }}"
  register: __gpu_mirror_copied
  run_once: true  # noqa: run-once[task]
