#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: helm_release
short_description: Keep a Helm release, its CRDs and its live objects as a chart and values say
version_added: 0.1.0
description:
  - Renders the chart, compares it with the release and the live objects, and runs Helm only if something differs.
  - Applies the chart's CRDs first, on upgrades too. Custom resources of those kinds get their whole C(spec) restored.
  - Recovers a failed or pending release without deleting anything.
  - Can move every image to a mirror, and keep one pull secret for all components.
  - It does not wait for workloads. A chart that renders differently each time is always changed.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
  - gpufleet.nvidia._cluster.release
attributes:
  check_mode:
    description: Renders and compares, and changes nothing.
    support: full
  diff_mode:
    description: Shows each object's difference, with secrets hidden.
    support: full
"""

EXAMPLES = r"""
- name: Make the namespace, and allow its privileged pods
  ansible.builtin.command:
    cmd: kubectl apply --filename -
    stdin: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: gpu-operator
        labels:
          pod-security.kubernetes.io/enforce: privileged
  delegate_to: localhost
  register: applied
  changed_when: "'unchanged' not in applied.stdout"

- name: Deploy the GPU Operator without its driver
  gpufleet.nvidia.helm_release:
    name: gpu-operator
    namespace: gpu-operator
    chart: https://helm.ngc.nvidia.com/nvidia
    chart_version: v26.7.0
    values:
      driver:
        enabled: false
  delegate_to: localhost

- name: Pull every image from a mirror that needs a login
  gpufleet.nvidia.helm_release:
    name: gpu-operator
    namespace: gpu-operator
    chart: gpu-operator-v26.7.0.tgz
    registry_mirrors:
      nvcr.io: mirror.example/nvcr
      registry.k8s.io: mirror.example/k8s
    registries:
      mirror.example:
        username: robot
        password: "{{ vault_mirror_password }}"
    pull_secret: mirror-login
  delegate_to: localhost
"""

RETURN = r"""
chart_version:
  description: The version of the chart that was used.
  returned: success
  type: str
changes:
  description: What was, or would be, changed.
  returned: success
  type: list
  elements: str
  sample: ["update ClusterPolicy/cluster-policy (spec.driver.enabled)"]
"""

from pathlib import Path
from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.helm import release


def converge(module: ClusterModule) -> dict[str, Any]:
    target = release.Release(module.connect(), module.params, Path(module.tmpdir))
    done = target.converge(module.check_mode)
    for warning in done.warnings:
        module.warn(warning)  # type: ignore[no-untyped-call]
    result = {"changed": bool(done.changes), "changes": done.changes, "chart_version": target.chart.version}
    return result | ({"diff": {"prepared": done.diff()}} if module._diff else {})


def main() -> None:
    module = ClusterModule(release.OPTIONS)
    module.finish(lambda: converge(module))


if __name__ == "__main__":
    main()
