---
- name: Go back to the previous driver, with no repository
  hosts: all
  gather_facts: false
  vars:
    gpu_max_unavailable: 100%
    __gpu_plan_rollback: true
  pre_tasks:
    - name: Find the repositories' definitions
      ansible.builtin.command: grep -rlsF :8080/ /etc/apt /etc/yum.repos.d /etc/zypp/repos.d /etc/pacman.conf
      register: definitions
      changed_when: false
      failed_when: definitions.stdout == ''

    - name: Point them at folders that do not exist
      ansible.builtin.command:
        argv: "{{ ['sed', '-i', 's,:8080/,:8080/gone/,'] + definitions.stdout_lines }}"
      changed_when: true
  roles:
    - gpufleet.nvidia.gpu_driver
