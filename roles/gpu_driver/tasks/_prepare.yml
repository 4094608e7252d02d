---
# Disturbs nothing, so it can run on all hosts before the first is taken out of service.
- name: Download the new packages, and those of the way back
  gpufleet.nvidia._package_fetch:
    order: "{{ __gpu_plan_node.plan.work[item].download }}"
    host: "{{ inventory_hostname }}"
  become: true
  loop: [driver, toolkit]
  when: __gpu_plan_node.plan.work[item].download is defined
