---
- name: Take the node's turn, unless an earlier one has failed or been lost
  ansible.builtin.include_tasks: turn.yml
  when: groups.__gpu_failed | default([]) == [] and ansible_play_hosts == ansible_play_hosts_all
