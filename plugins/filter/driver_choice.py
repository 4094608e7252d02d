# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._model import hardware

DOCUMENTATION = r"""
name: driver_choice
short_description: The driver branch and module flavour for a host's GPUs
version_added: 0.1.0
description: Fails, naming the GPU, when no one driver serves them all.
author: The gpufleet.nvidia maintainers (@gpufleet)
positional: branch
options:
  _input:
    description: PCI device ids, as sysfs or lspci spell them.
    type: list
    elements: str
    required: true
  branch:
    description: A branch to use instead of the default.
    type: str
"""

EXAMPLES = r"""
- name: Choose the driver for a V100
  ansible.builtin.set_fact:
    v100: "{{ ['1db1'] | gpufleet.nvidia.driver_choice }}"  # {"branch": "580", "kernel_module": "proprietary"}
"""

RETURN = r"""
_value:
  description: The C(branch) and the C(kernel_module).
  type: dict
"""


def driver_choice(pci_device_ids: Any, branch: Any = None) -> dict[str, str]:
    device_ids, branch = plain(pci_device_ids), plain(branch)
    if not isinstance(device_ids, list):
        raise AnsibleFilterError("driver_choice takes a list of PCI device ids")
    if branch is not None and not str(branch).isdecimal():
        raise AnsibleFilterError(f'driver_choice: {branch!r} is not a branch such as "580"')
    try:
        return asdict(hardware.choose(device_ids, branch and str(branch)))
    except hardware.NoDriver as error:
        raise AnsibleFilterError(f"driver_choice: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"driver_choice": driver_choice}
