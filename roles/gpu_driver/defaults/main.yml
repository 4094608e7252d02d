---
# meta/argument_specs.yml describes these.
gpu_driver_source: auto
gpu_driver_kernel_module: auto
gpu_driver_module_options: {}
gpu_driver_package_source: auto
gpu_driver_repository: https://developer.download.nvidia.com/compute/cuda/repos
gpu_driver_device_ids: []
gpu_driver_require_way_back: true
gpu_driver_activation: auto
gpu_driver_units: []
gpu_driver_build: shared
gpu_allow_reboot: false  # noqa: var-naming[no-role-prefix]
gpu_reboot_timeout: 1200  # noqa: var-naming[no-role-prefix]
