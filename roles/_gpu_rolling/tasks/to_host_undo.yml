---
- name: Give the node back to the operator
  ansible.builtin.import_tasks: to_operator.yml
