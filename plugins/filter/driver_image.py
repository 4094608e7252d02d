# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils._ansible import filter_arguments
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._images import prediction
from ..plugin_utils._images.uses import Refused

DOCUMENTATION = r"""
name: driver_image
short_description: The driver image that a GPU Operator release asks for on a node
version_added: 0.1.0
description:
  - Follows that release's rules for the OS suffix, precompiled kernels, digests and full paths. It asks no registry.
  - Returns even a malformed reference, if the operator would hand it to the node.
  - Fails, naming the cause, where the operator would report an error instead.
author: The gpufleet.nvidia maintainers (@gpufleet)
positional: operator_version, driver
options:
  _input:
    description: The Node's labels, with those of Node Feature Discovery.
    type: dict
    required: true
  operator_version:
    description: A release from v23.9.0 on, with or without the C(v). One newer than v26.7.0 gets that release's rules.
    type: str
    required: true
  driver:
    description:
      - The chart's C(driver) values. The chart's defaults are not filled in.
      - C(repository), C(image), C(version), C(usePrecompiled) and C(nvidiaDriverCRD.enabled) count.
    type: dict
    required: true
seealso:
  - plugin: gpufleet.nvidia.operator_images
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Name the image for Rocky Linux 9.5
  ansible.builtin.set_fact:
    image: "{{ labels | gpufleet.nvidia.driver_image('v26.7.0', driver) }}"  # nvcr.io/nvidia/driver:595.91.07-rocky9
  vars:
    driver: {repository: nvcr.io/nvidia, image: driver, version: 595.91.07}
    labels:
      feature.node.kubernetes.io/system-os_release.ID: rocky
      feature.node.kubernetes.io/system-os_release.VERSION_ID: "9.5"
"""

RETURN = r"""
_value:
  description: The image reference.
  type: str
"""


def driver_image(node_labels: Any, operator_version: Any = None, driver: Any = None) -> str:
    labels, values = plain(node_labels), plain(driver)
    if not isinstance(labels, dict):
        raise AnsibleFilterError("driver_image takes a Node's labels, as a dictionary")
    if isinstance(labels.get("metadata"), dict):
        raise AnsibleFilterError("driver_image takes a Node's labels, not the Node: pass its metadata.labels")
    if not isinstance(values, dict):
        raise AnsibleFilterError("driver_image needs the operator's version, then the chart's driver values")
    try:
        return prediction.driver_image(labels, filter_arguments.operator_version(operator_version), values)
    except Refused as error:
        raise AnsibleFilterError(f"driver_image: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"driver_image": driver_image}
