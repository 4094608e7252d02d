---
# meta/argument_specs.yml describes these.
gpu_operator_chart: https://helm.ngc.nvidia.com/nvidia
gpu_operator_values: {}
gpu_operator_namespace: gpu-operator
gpu_operator_release: gpu-operator
gpu_registries: {}  # noqa: var-naming[no-role-prefix]
gpu_registry_mirrors: {}  # noqa: var-naming[no-role-prefix]
gpu_image_check: strict  # noqa: var-naming[no-role-prefix]
gpu_helm_binary: helm  # noqa: var-naming[no-role-prefix]
