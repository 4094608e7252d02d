---
- name: Change the driver
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_driver
    rolespec_validate: false

# gpu_driver has checked it if it disturbs the host.
- name: Check the Node before the toolkit and the runtime change
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _confirm
  when:
    - __gpu_plan_node.plan.work.toolkit.steps + __gpu_plan_node.plan.work.runtime.steps != []
    - >-
      __gpu_plan_node.plan.work.runtime.ends_pods is defined
      or not (__gpu_plan_node.plan.needs_idle and __gpu_plan_node.plan.work.driver.steps != [])

- name: Change the toolkit
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_toolkit
    rolespec_validate: false

- name: Change the runtime
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_runtime
    rolespec_validate: false
