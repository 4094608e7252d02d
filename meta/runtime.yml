---
requires_ansible: ">=2.16.0"

# Without an action named here, ansible-core 2.16 looks for one by the text before the first underscore, and warns.
plugin_routing:
  modules:
    _driver_apply: {action_plugin: ansible.builtin.normal}
    _driver_build: {action_plugin: ansible.builtin.normal}
    _driver_commit: {action_plugin: ansible.builtin.normal}
    _gpu_reset: {action_plugin: ansible.builtin.normal}
    _node_files: {action_plugin: ansible.builtin.normal}
    _node_remove: {action_plugin: ansible.builtin.normal}
    _package_apply: {action_plugin: ansible.builtin.normal}
    _package_export: {action_plugin: ansible.builtin.normal}
    _package_fetch: {action_plugin: ansible.builtin.normal}
    _package_resolve: {action_plugin: ansible.builtin.normal}
    _rdma_apply: {action_plugin: ansible.builtin.normal}
    _removal_facts: {action_plugin: ansible.builtin.normal}
    _runtime_apply: {action_plugin: ansible.builtin.normal}
    _system_patch: {action_plugin: ansible.builtin.normal}
