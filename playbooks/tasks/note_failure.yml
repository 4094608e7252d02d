---
# The host stays in the play, so that the others finish and the summary is shown.
- name: Keep the failure for the summary
  gpufleet.nvidia._apply:
    stage: note_failure
    end: "{{ __gpu_end | default('stopped') }}"
    is_shared: "{{ ansible_failed_task.run_once | default(false, true) }}"
    is_secret: "{{ ansible_failed_task.no_log | default(false, true) }}"
  register: __gpu_failure

- name: Let the other hosts see it
  ansible.builtin.group_by:
    key: __gpu_failed
  changed_when: false
