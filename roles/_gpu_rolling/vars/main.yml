---
__gpu_rolling_turn: "{{ __gpu_plan_fleet.rollout[__gpu_rolling_pass].turns[inventory_hostname] }}"
# ansible-core 2.16 turns a variable that is null into an empty string.
__gpu_rolling_hook: "{{ __gpu_rolling_turn.hook or {} }}"
# A host that is planned again in its turn may need more of a drain than the fleet's plan foresaw.
__gpu_rolling_goes_deeper: "{{ __gpu_plan_node.plan.disruption in __gpu_rolling_turn.deeper }}"
__gpu_rolling_order: "{{ __gpu_rolling_turn.deeper.get(__gpu_plan_node.plan.disruption, __gpu_rolling_turn.order) or {} }}"
# A rescue gets the result of a no_log task uncensored.
__gpu_rolling_said: >-
  {{ 'See above.' if ansible_failed_task.no_log | default(false)
     else ansible_failed_result.msg | default(ansible_failed_result.stderr | default('See above.')) }}
# gpu_driver follows some failures with a check that fails too, and that would hide them.
__gpu_rolling_results: >-
  {{ [__gpu_driver_installation | default({}), __gpu_driver_modprobe | default({}), ansible_failed_result | default({})] }}
__gpu_rolling_explained: "{{ __gpu_rolling_results | gpufleet.nvidia._diagnose_results }}"
__gpu_rolling_is_lost: >-
  {{ (__gpu_rolling_results + ansible_failed_result.results | default([])) | selectattr('is_lost', 'defined') | list != [] }}
