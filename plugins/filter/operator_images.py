# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils._ansible import filter_arguments
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._images.prediction import predict
from ..plugin_utils._images.uses import describe

DOCUMENTATION = r"""
name: operator_images
short_description: Every image that a rendered GPU Operator chart can pull on a cluster
version_added: 0.1.0
description:
  - Lists the chart's own workloads and hooks, and what the operator would deploy for its ClusterPolicy, NVIDIADrivers
    or GPUCluster, with init containers and sidecars. It asks no registry.
  - An image counts even if no node runs it yet, or if it depends on which node the operator happens to read.
  - Fails, naming the cause, where the operator would deploy nothing and report an error, or where the API server would
    reject an NVIDIADriver. After any other error it lists what is deployed all the same.
author: The gpufleet.nvidia maintainers (@gpufleet)
positional: operator_version
options:
  _input:
    description:
      - The rendered chart's objects, and the Nodes with the labels of Node Feature Discovery.
      - On OpenShift and OKD, also the ClusterVersion and the ImageStream C(openshift/driver-toolkit).
      - Lists such as C(kubectl) prints are unwrapped. Other kinds and empty documents are ignored.
    type: list
    elements: dict
    required: true
  operator_version:
    description: A release from v23.9.0 on, with or without the C(v). One newer than v26.7.0 gets that release's rules.
    type: str
    required: true
seealso:
  - plugin: gpufleet.nvidia.driver_image
    plugin_type: filter
"""

EXAMPLES = r"""
- name: List the images, given the output of helm template and of kubectl get nodes -o yaml
  ansible.builtin.set_fact:
    images: "{{ (chart + [nodes]) | gpufleet.nvidia.operator_images('v26.7.0') }}"
  vars:
    chart: "{{ lookup('ansible.builtin.file', 'chart.yaml') | from_yaml_all | list }}"
    nodes: "{{ lookup('ansible.builtin.file', 'nodes.yaml') | from_yaml }}"
"""

RETURN = r"""
_value:
  description: The image references, sorted, each once.
  type: list
  elements: str
"""


def operator_images(objects: Any, operator_version: Any = None) -> list[str]:
    items = plain(list(objects) if isinstance(objects, Iterator) else objects)
    if not isinstance(items, list) or not all(item is None or isinstance(item, dict) for item in items):
        raise AnsibleFilterError("operator_images takes a list of Kubernetes objects, each a dictionary")
    prediction = predict(items, filter_arguments.operator_version(operator_version))
    if fatal := [problem for problem in prediction.problems if problem.deploys_nothing]:
        raise AnsibleFilterError(f"operator_images: {describe(*fatal)}")
    return sorted({use.ref for use in prediction.uses})


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"operator_images": operator_images}
