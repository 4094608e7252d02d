# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFilterError

from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._schematics.schematic import SchematicError, identify

DOCUMENTATION = r"""
name: talos_schematic_id
short_description: The Image Factory's id for a Talos schematic
version_added: 1.0.0
description:
  - Computes the id offline, and fails on a key that the factory would refuse.
  - The order of keys and the layout do not change the id. The order of a list does.
  - An enterprise factory adds your user name as C(owner). Put that in the schematic to get its id.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  _input:
    description: The schematic, as a mapping or as YAML text. It may be empty.
    type: raw
    required: true
seealso:
  - plugin: gpufleet.nvidia.talos_schematic
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Identify the empty schematic, and one in a file
  ansible.builtin.set_fact:
    vanilla: "{{ {} | gpufleet.nvidia.talos_schematic_id }}"  # 376567988ad370138ad8b2698212367b...
    mine: "{{ lookup('ansible.builtin.file', 'schematic.yaml', rstrip=false) | gpufleet.nvidia.talos_schematic_id }}"
"""

RETURN = r"""
_value:
  description: 64 hexadecimal digits.
  type: str
"""


def talos_schematic_id(schematic: Any) -> str:
    try:
        return identify(plain(schematic))
    except SchematicError as error:
        raise AnsibleFilterError(f"talos_schematic_id: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"talos_schematic_id": talos_schematic_id}
