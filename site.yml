---
- name: Provision GPU nodes
  ansible.builtin.import_playbook: playbooks/site.yml
