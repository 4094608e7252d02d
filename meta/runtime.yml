---
requires_ansible: ">=2.16.0"

# ansible-doc lists every module but those whose files start with two underscores.
plugin_routing:
  modules:
    _driver_apply: {redirect: gpufleet.nvidia.__driver_apply}
    _driver_build: {redirect: gpufleet.nvidia.__driver_build}
    _driver_commit: {redirect: gpufleet.nvidia.__driver_commit}
    _gpu_reset: {redirect: gpufleet.nvidia.__gpu_reset}
    _node_files: {redirect: gpufleet.nvidia.__node_files}
    _node_remove: {redirect: gpufleet.nvidia.__node_remove}
    _package_apply: {redirect: gpufleet.nvidia.__package_apply}
    _package_export: {redirect: gpufleet.nvidia.__package_export}
    _package_fetch: {redirect: gpufleet.nvidia.__package_fetch}
    _package_resolve: {redirect: gpufleet.nvidia.__package_resolve}
    _rdma_apply: {redirect: gpufleet.nvidia.__rdma_apply}
    _removal_facts: {redirect: gpufleet.nvidia.__removal_facts}
    _runtime_apply: {redirect: gpufleet.nvidia.__runtime_apply}
    _system_patch: {redirect: gpufleet.nvidia.__system_patch}
