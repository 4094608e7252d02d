---
apiVersion: v2
name: gpu-operator
description: Stand-in for the GPU Operator chart, with a few of its value names.
version: v26.7.0
appVersion: v26.7.0
dependencies:
  - {name: node-feature-discovery, version: 0.19.0, condition: nfd.enabled}
