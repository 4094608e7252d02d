---
- name: Maintain the node, unless an earlier one has failed
  become: true
  # The steps have timeouts of their own. Ansible's would end one with no rollback.
  timeout: 0
  block:
    - name: "{{ 'Claim a slot' if __gpu_roll else 'Find that there are none' }}"
      gpufleet.nvidia._apply:
        stage: claim
        roll: "{{ __gpu_stage }}"
      register: __gpu_turn
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml

# A host that waits in line needs a new task to see whether one before it has left the play.
- name: Take the node through its change
  ansible.builtin.include_tasks: "{{ 'claim.yml' if __gpu_turn.looks | default(0) else 'turn.yml' }}"
  when: __gpu_turn.goes_on | default(false) and __gpu_turn is not failed
