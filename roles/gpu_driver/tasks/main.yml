---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [driver]
  when: __gpu_plan_is_current is not defined

- name: Record the GPUs of a host whose driver is ours, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_verify
    tasks_from: _record
  when: __gpu_plan_is_current is not defined and __gpu_plan_node.plan.driver.source == 'host'

- name: Carry out the driver's steps
  ansible.builtin.include_tasks: _batch.yml
  # Ansible runs the hosts that have the same item together, and one item after the other.
  loop: ["{{ __gpu_plan_fleet.rollout.batch_of.get(inventory_hostname, 0) }}"]
  loop_control:
    loop_var: __gpu_driver_batch
  vars:
    __gpu_driver_work: "{{ __gpu_plan_node.plan.work.driver }}"
  when: __gpu_plan_node.plan.work.driver.steps != []
