---
- name: Mirror
  vars:
    __gpu_mirror_is_running: true
    __gpu_mirror_folder: "{{ __gpu_mirror_checked.folder }}"
  block:
    - name: Check the settings and skopeo
      gpufleet.nvidia._mirror:
        stage: images
        step: check
      register: __gpu_mirror_checked
      run_once: true  # noqa: run-once[task]

    - name: Run the {{ __gpu_mirror_checked.action }}
      ansible.builtin.include_tasks: _{{ __gpu_mirror_checked.action }}.yml

    - name: Publish the packages
      gpufleet.nvidia._mirror:
        stage: packages
        step: publish
        folder: "{{ __gpu_mirror_folder }}"
      run_once: true  # noqa: run-once[task]
      when: __gpu_mirror_copied.publishes

    - name: Write the lock file
      gpufleet.nvidia._mirror:
        stage: images
        step: finish
        locked: "{{ __gpu_mirror_copied.lock }}"
      run_once: true  # noqa: run-once[task]
