---
# Goes before whatever disturbs a host. A build takes minutes, in which its Node can be uncordoned or deleted.
- name: Confirm that the host is the drained Node
  gpufleet.nvidia._node_confirm:
    order: "{{ __gpu_plan_turn.order }}"
    run: "{{ __gpu_plan_turn.run }}"
  when: __gpu_plan_turn.order.node is defined and not ansible_check_mode
