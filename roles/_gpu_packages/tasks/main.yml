---
- name: Put the files in place
  become: true
  block:
    - name: Create their folders
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: u+rwx,go+rx
      loop: "{{ _gpu_packages_work.files | default([]) | map(attribute='path') | map('dirname') | unique | list }}"

    - name: Write the files
      ansible.builtin.copy:
        dest: "{{ item.path }}"
        content: "{{ item.content }}"
        owner: root
        group: root
        mode: "0644"
      loop: "{{ _gpu_packages_work.files | default([]) }}"
      loop_control:
        label: "{{ item.path }}"

    - name: Remove files of ours that are in the way
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ _gpu_packages_work.remove | default([]) }}"

# These cannot be checked against a repository that is not there yet. Planning has already simulated them.
- name: Report the steps that a real run would take
  ansible.builtin.debug:
    msg: "{{ _gpu_packages_work.steps }}"
  changed_when: true
  when: ansible_check_mode

# One module, so that a lost connection cannot leave the packages released, or a failed build half-installed.
- name: Install and hold the packages
  gpufleet.nvidia._package_apply:
    manager: "{{ _gpu_packages_work.manager }}"
    trust: "{{ _gpu_packages_work.trust | default(omit) }}"
    unhold: "{{ _gpu_packages_work.unhold | default([]) }}"
    install: "{{ _gpu_packages_work.install | default([]) }}"
    uninstall: "{{ _gpu_packages_work.uninstall | default([]) }}"
    hold: "{{ _gpu_packages_work.hold | default([]) }}"
  become: true
  when: not ansible_check_mode and _gpu_packages_work.manager is defined
