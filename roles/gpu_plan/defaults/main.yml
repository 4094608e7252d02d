---
# meta/argument_specs.yml describes these.
gpu_cluster_enabled: true  # noqa: var-naming[no-role-prefix]
gpu_max_unavailable: "1"  # noqa: var-naming[no-role-prefix]
gpu_report_dir: gpu-reports  # noqa: var-naming[no-role-prefix]
gpu_own_variables: []  # noqa: var-naming[no-role-prefix]
