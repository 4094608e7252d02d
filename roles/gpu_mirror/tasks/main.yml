---
- name: Mirror
  vars:
    __gpu_mirror_is_running: true
    __gpu_mirror_folder: "{{ __gpu_mirror_checked.folder }}"
  block:
    - name: Check the settings and skopeo
      gpufleet.nvidia._mirror:
        stage: check
      register: __gpu_mirror_checked
      run_once: true  # noqa: run-once[task]

    - name: Run the {{ __gpu_mirror_checked.action }}
      ansible.builtin.include_tasks: _{{ __gpu_mirror_checked.action }}.yml

    - name: Publish the packages
      ansible.builtin.include_tasks:
        file: _packages_import.yml
        apply:
          run_once: true
          delegate_to: localhost
          vars:
            ansible_become: false
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
      when: __gpu_mirror_copied.publishes

    - name: Write the lock file
      gpufleet.nvidia._mirror:
        stage: finish
        locked: "{{ __gpu_mirror_copied.lock }}"
      run_once: true  # noqa: run-once[task]
