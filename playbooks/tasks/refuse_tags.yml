---
# Ansible on its own would run no task, and report success.
- name: Stop at tags that choose nothing
  gpufleet.nvidia._refuse_tags: {stage: refuse}
  when: ansible_run_tags | list != ['all'] or ansible_skip_tags | list != []
  run_once: true  # noqa: run-once[task]
  tags: always
