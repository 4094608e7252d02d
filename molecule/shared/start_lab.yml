---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the scenario's hosts, and a cluster if it has cluster_nodes
      ansible.builtin.command:
        argv: >-
          {{ [ansible_playbook_python, '-m', 'lab', 'up'] + groups.gpu_nodes
             + (['--cluster'] if 'cluster_nodes' in groups else []) }}
      changed_when: true
