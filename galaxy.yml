---
namespace: gpufleet
name: nvidia
version: 1.1.0
readme: README.md
authors:
  - The gpufleet.nvidia maintainers
description: Takes Kubernetes nodes from bare NVIDIA hardware to verified GPU pods, and plans before it changes anything.
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, linux, nvidia, gpu, kubernetes]
# Galaxy requires this key. The project has no public home yet.
repository: https://example.com/gpufleet/nvidia
dependencies: {}
build_ignore:
  - .*
  - ansible.cfg
  - collections
  - gpu-reports
  - inventories/lab
  - Makefile
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - site.yml
  - tests
  - tools
