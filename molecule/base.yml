---
# What every scenario shares. `make molecule` passes it to molecule, inside the lab's sandbox.
prerun: false
dependency:
  name: galaxy
  enabled: false
driver:
  name: default
  options:
    managed: false
    ansible_connection_options:
      ansible_connection: ssh
      ansible_ssh_common_args: -F /run/gpu-lab/ssh_config
provisioner:
  name: ansible
  config_options:
    defaults:
      # As in ansible.cfg.
      internal_poll_interval: 0.01
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_PIPELINING: "true"
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    ANSIBLE_CALLBACK_RESULT_FORMAT: yaml
  inventory:
    links:
      group_vars: ../../inventories/lab/group_vars
  playbooks:
    prepare: ../shared/start_lab.yml
    cleanup: ../shared/stop_lab.yml
verifier:
  name: testinfra
scenario:
  test_sequence: [prepare, converge, idempotence, verify, cleanup]
