---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [okd]
  when: __gpu_plan_is_current is not defined

# Before the layers, which the nodes may have to pull through them.
- name: Apply the mirror rules
  ansible.builtin.include_tasks: _stage.yml
  vars:
    __gpu_okd_stage:
      name: give the nodes the mirror rules
      objects: "{{ __gpu_plan_fleet.okd.mirror_sets }}"
      idle_nodes: "{{ __gpu_plan_fleet.okd.mirror_idle_nodes }}"
      goal:
        nodes: []
        # A degraded pool must not keep the layer that cures it from being applied.
        stuck: >-
          {{ __gpu_plan_survey.cluster.openshift.pools.values() | selectattr('is_stuck')
             | map(attribute='name') | list }}
        mirrors: >-
          {{ __gpu_plan_fleet.okd.mirror_sets | map(attribute='spec') | map('dict2items') | flatten
             | map(attribute='value') | flatten | map(attribute='mirrors') | flatten }}
  when: __gpu_plan_fleet.okd.mirror_sets | default([]) != []
  run_once: true  # noqa: run-once[task]

- name: Deliver the layers
  ansible.builtin.include_tasks: _stage.yml
  loop: "{{ __gpu_plan_fleet.okd.stages | default([]) }}"
  loop_control:
    loop_var: __gpu_okd_stage
    label: "{{ __gpu_okd_stage.name }}"
  run_once: true  # noqa: run-once[task]
