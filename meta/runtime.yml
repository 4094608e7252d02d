---
requires_ansible: ">=2.16.0"

# Without an action named here, ansible-core 2.16 looks for one by the text before the first underscore, and warns.
plugin_routing:
  modules:
    _package_apply: {action_plugin: gpufleet.nvidia._package_module}
    _package_export: {action_plugin: ansible.builtin.normal}
    _package_resolve: {action_plugin: ansible.builtin.normal}
    _cluster_access: {action_plugin: ansible.builtin.normal}
    _cluster_gpus: {action_plugin: gpufleet.nvidia._local_module}
    _cluster_labels: {action_plugin: ansible.builtin.normal}
    _cluster_survey: {action_plugin: gpufleet.nvidia._local_module}
    _cluster_verify: {action_plugin: gpufleet.nvidia._local_module}
    _runtime_apply: {action_plugin: gpufleet.nvidia._long_module}
    _dkms_build: {action_plugin: gpufleet.nvidia._long_module}
    _helm_preview: {action_plugin: ansible.builtin.normal}
    _node_gate: {action_plugin: gpufleet.nvidia._long_module}
    _device_plugin: {action_plugin: ansible.builtin.normal}
    _olm_release: {action_plugin: ansible.builtin.normal}
    _okd_apply: {action_plugin: ansible.builtin.normal}
    _okd_packages: {action_plugin: ansible.builtin.normal}
    _okd_pool_news: {action_plugin: ansible.builtin.normal}
    _node_files: {action_plugin: gpufleet.nvidia._long_module}
    _removal_facts: {action_plugin: ansible.builtin.normal}
    _node_remove: {action_plugin: gpufleet.nvidia._long_module}
    _cluster_remove: {action_plugin: gpufleet.nvidia._long_module}
    _package_fetch: {action_plugin: gpufleet.nvidia._package_module}
    _driver_settle: {action_plugin: gpufleet.nvidia._long_module}
    _node_state: {action_plugin: ansible.builtin.normal}
    _node_mig: {action_plugin: gpufleet.nvidia._long_module}
    _node_move: {action_plugin: gpufleet.nvidia._long_module}
    _cluster_examine: {action_plugin: ansible.builtin.normal}
