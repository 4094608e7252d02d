---
- name: Stop the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the hosts and the cluster
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, down]
      changed_when: true
