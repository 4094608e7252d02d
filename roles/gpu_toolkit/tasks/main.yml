---
- name: Plan, when the role runs on its own
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _plan
  vars:
    __gpu_plan_scope: [toolkit]
  when: __gpu_plan_is_current is not defined

- name: Download what is still missing
  gpufleet.nvidia._package_fetch:
    order: "{{ __gpu_plan_node.plan.work.toolkit.download }}"
    host: "{{ inventory_hostname }}"
  become: true
  when: __gpu_plan_node.plan.work.toolkit.download is defined

- name: Put the toolkit's files and packages in place
  ansible.builtin.include_role:
    name: gpufleet.nvidia._gpu_packages
    rolespec_validate: false
  vars:
    _gpu_packages_work: "{{ __gpu_plan_node.plan.work.toolkit }}"
  when: __gpu_plan_node.plan.work.toolkit.steps != []
