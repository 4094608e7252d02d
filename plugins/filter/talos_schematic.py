# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.module_utils.parsing.convert_bool import boolean

from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._schematics.schematic import SchematicError, identify, with_nvidia

DOCUMENTATION = r"""
name: talos_schematic
short_description: Put NVIDIA's system extensions into a Talos schematic
version_added: 1.0.0
description:
  - Keeps the other extensions and their order, the kernel arguments and the overlay.
  - Replaces NVIDIA extensions of another flavour or channel where they stand, and adds missing ones at the end.
    A schematic that already names the right ones keeps its id.
  - Contacts nothing. Post the result to an Image Factory before asking it for an image with that id.
author: The gpufleet.nvidia maintainers (@gpufleet)
positional: talos_version, kernel_module, channel, fabric_manager
options:
  _input:
    description: The node's schematic, as a mapping or as YAML text. It may be empty.
    type: raw
    required: true
  talos_version:
    description: The Talos version, 1.6 or later, in quotes. From 1.8 the names end in the channel.
    type: str
    required: true
  kernel_module:
    description: The flavour of the kernel modules.
    type: str
    choices: [open, proprietary]
    default: open
  channel:
    description: Which of that Talos version's two drivers to use. Before 1.8 there is only V(lts).
    type: str
    choices: [lts, production]
    default: lts
  fabric_manager:
    description: Add Fabric Manager, which NVSwitch hosts need. One already there stays, and follows the channel.
    type: bool
    default: false
seealso:
  - plugin: gpufleet.nvidia.talos_schematic_id
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Add the extensions to a schematic, and to an empty one
  ansible.builtin.set_fact:
    gpu: "{{ own | gpufleet.nvidia.talos_schematic('v1.13.9') }}"
    v100: "{{ {} | gpufleet.nvidia.talos_schematic('v1.13.9', kernel_module='proprietary') }}"
  vars:
    own:
      customization:
        systemExtensions:
          officialExtensions: [siderolabs/iscsi-tools]

- name: Name its installer
  ansible.builtin.set_fact:
    installer: factory.talos.dev/metal-installer/{{ gpu.id }}:v1.13.9
"""

RETURN = r"""
_value:
  description: The new C(schematic), as a mapping, and its C(id).
  type: dict
"""


def talos_schematic(
    schematic: Any,
    talos_version: Any = None,
    kernel_module: Any = "open",
    channel: Any = "lts",
    fabric_manager: Any = False,
) -> dict[str, Any]:
    version, flavour, channel, switch = plain([talos_version, kernel_module, channel, fabric_manager])
    try:
        wants_fabric_manager = boolean(switch)
    except TypeError:
        raise AnsibleFilterError(f"talos_schematic: fabric_manager is {switch!r}. It must be true or false.") from None
    try:
        result = with_nvidia(plain(schematic), version, flavour, channel, wants_fabric_manager)
    except SchematicError as error:
        raise AnsibleFilterError(f"talos_schematic: {error}") from None
    # A date among the overlay's options becomes text, so that the id fits the mapping however that is posted.
    result = plain(result)
    return {"schematic": result, "id": identify(result)}


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"talos_schematic": talos_schematic}
