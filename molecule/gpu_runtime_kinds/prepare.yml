---
- name: Start the lab
  ansible.builtin.import_playbook: ../shared/start_lab.yml

- name: Give the hosts the toolkit's programs, after their runtimes have started
  hosts: all
  gather_facts: false
  tasks:
    - name: Write the stand-ins
      ansible.builtin.copy:
        dest: /usr/bin/{{ item.key }}
        content: "{{ item.value }}"
        mode: "0755"
      loop: "{{ programs | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      vars:
        programs:
          nvidia-container-runtime: "#!/bin/sh\nexec runc \"$@\"\n"
          nvidia-ctk: "{{ lookup('file', '../../tests/lab/standins/host/nvidia-ctk') | replace('@VERSION@', '1.20.0') }}"
