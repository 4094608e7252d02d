---
- name: Label the nodes and deploy the release, in turn with other runs
  gpufleet.nvidia._cluster_step:
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
