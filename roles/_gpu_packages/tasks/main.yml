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

# apt cannot check these against a repository that is not there yet. Planning has already simulated them.
- name: Report the steps that a real run would take
  ansible.builtin.debug:
    msg: "{{ _gpu_packages_work.steps }}"
  changed_when: true
  when: ansible_check_mode

- name: Put the packages in place
  when: not ansible_check_mode
  become: true
  environment:
    DEBIAN_FRONTEND: noninteractive
    # Ubuntu's needrestart would otherwise restart services, containerd among them.
    NEEDRESTART_SUSPEND: "1"
  block:
    - name: Release the holds on packages that move
      ansible.builtin.dpkg_selections:
        name: "{{ item }}"
        selection: install
      loop: "{{ _gpu_packages_work.unhold | default([]) }}"

    - name: Install the packages
      ansible.builtin.apt:
        name: "{{ _gpu_packages_work.install }}"
        update_cache: true
        install_recommends: false
        allow_downgrade: true
        lock_timeout: 600
      when: _gpu_packages_work.install | default([]) != []

    - name: Remove what is left of the previous version
      ansible.builtin.apt:
        name: "{{ _gpu_packages_work.uninstall }}"
        state: absent
        lock_timeout: 600
      when: _gpu_packages_work.uninstall is defined

    - name: Finish an installation that was cut short
      ansible.builtin.command:
        argv: [dpkg, --configure, --pending, --force-confold]
      changed_when: true
      when: _gpu_packages_work.finish_interrupted | default(false)

    - name: Hold the packages
      ansible.builtin.dpkg_selections:
        name: "{{ item }}"
        selection: hold
      loop: "{{ _gpu_packages_work.hold | default([]) }}"
