---
- name: Take the node's turn, unless an earlier one has failed or been lost
  ansible.builtin.include_tasks: _node.yml
  vars:
    __gpu_remove_turn: "{{ __gpu_remove_plan.turns[inventory_hostname] }}"
    __gpu_remove_said: "{{ ansible_failed_result.msg | default('See above.', true) }}"
  when:
    - groups.__gpu_remove_failed | default([]) == []
    - __gpu_remove_plan.hosts | intersect(ansible_play_hosts_all) | difference(ansible_play_hosts) == []
