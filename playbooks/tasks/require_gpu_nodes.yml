---
# Ansible on its own would find no host, do nothing, and report success.
- name: Stop without GPU nodes
  ansible.builtin.fail:
    msg: The inventory has no host in the group gpu_nodes. Add them, and name the inventory with -i.
  when: groups.gpu_nodes | default([]) == [] and not gpu_plan_nodes_file | default(none)
