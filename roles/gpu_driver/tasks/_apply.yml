---
- name: Download what is still missing
  ansible.builtin.import_tasks: _prepare.yml

- name: Check for GPU pods that have arrived since planning
  ansible.builtin.import_role:
    name: gpufleet.nvidia.gpu_plan
    tasks_from: _gate
  vars:
    __gpu_plan_gate: idle
  when: __gpu_plan_node.plan.needs_idle

- name: Install the driver
  block:
    - name: Put the driver's files and packages in place
      ansible.builtin.import_role:
        name: gpufleet.nvidia._gpu_packages
        rolespec_validate: false
      vars:
        _gpu_packages_work: "{{ __gpu_driver_work }}"
  rescue:
    - name: Keep the failure for the summary to explain
      ansible.builtin.set_fact:
        __gpu_driver_installation: "{{ ansible_failed_result }}"
      no_log: true

    - name: Show the build log, if the build is what failed
      gpufleet.nvidia._dkms_build:
        kernels: "{{ __gpu_driver_work.kernels }}"
        module: "{{ __gpu_driver_work.module }}"
        build: false
      become: true
      when: __gpu_driver_work.build is defined and 'make.log' in ansible_failed_result | string

    - name: Stop at the failed installation
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }}: the driver's installation failed; see above. Correct the cause and run again."

- name: Build and start the driver
  when: not ansible_check_mode
  become: true
  block:
    - name: Make sure that each kernel has the module
      gpufleet.nvidia._dkms_build:
        kernels: "{{ __gpu_driver_work.kernels }}"
        module: "{{ __gpu_driver_work.module }}"
        build: "{{ __gpu_driver_work.build }}"
      when: __gpu_driver_work.build is defined

    - name: Rebuild the initramfs with modprobe's settings
      gpufleet.nvidia._builtin:
        command:
          argv: "{{ __gpu_driver_work.initramfs }}"
      changed_when: true
      when: __gpu_driver_work.initramfs is defined

    - name: Check for GPU pods that have arrived during the build
      ansible.builtin.import_role:
        name: gpufleet.nvidia.gpu_plan
        tasks_from: _gate
      vars:
        __gpu_plan_gate: idle
      when: __gpu_driver_work.reboot is defined

    - name: Reboot
      gpufleet.nvidia._reboot:
        reboot_timeout: "{{ __gpu_plan_settings.gpu.reboot_timeout }}"
        msg: Rebooting for the NVIDIA driver
      throttle: "{{ __gpu_plan_fleet.batch_size }}"
      when: __gpu_driver_work.reboot is defined

    - name: Start the driver
      block:
        - name: Load the modules
          gpufleet.nvidia._builtin:
            command:
              argv: "{{ ['modprobe', '--all'] + __gpu_driver_work.load }}"
          changed_when: true
          register: __gpu_driver_modprobe
          when: __gpu_driver_work.load is defined

        - name: Run the driver's services
          gpufleet.nvidia._builtin:
            systemd_service:
              name: "{{ item }}"
              enabled: true
              state: "{{ 'started' if __gpu_driver_work.start else omit }}"
          loop: "{{ __gpu_driver_work.services | default([]) }}"
      always:
        # After a failure too, since it quotes the kernel and the unit.
        - name: Check that the driver works
          gpufleet.nvidia._verify_node:
            plan: "{{ __gpu_plan_node.plan }}"

- name: Settle the change, unless a roll-out verifies more first
  ansible.builtin.import_tasks: _settle.yml
  when: __gpu_rolling_pass is not defined
