---
# meta/argument_specs.yml describes these.
gpu_runtime_default: false
gpu_runtime_kind: auto
gpu_runtime_timeout: 60
