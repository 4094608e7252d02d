---
- name: Take the node from the operator again
  ansible.builtin.import_tasks: to_host.yml

- name: Install what the host had
  ansible.builtin.include_tasks: host.yml
