---
- name: Record that the driver works, which makes it the way back from the next change
  gpufleet.nvidia._driver_settle:
  become: true
  when: __gpu_plan_node.plan.work.driver.settles is defined and not ansible_check_mode
