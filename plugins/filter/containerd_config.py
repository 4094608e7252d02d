# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.module_utils.parsing.convert_bool import boolean

from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._host.runtime.containerd_config import with_nvidia

DOCUMENTATION = r"""
name: containerd_config
short_description: Add the nvidia handler and CDI to containerd's configuration
version_added: 0.1.0
description: Keeps every other setting and comment. containerd before 1.7 has no CDI, and gets only the handler.
author: The gpufleet.nvidia maintainers (@gpufleet)
requirements: [tomlkit]
positional: containerd_version, systemd_cgroup
options:
  _input:
    description: The text of the main configuration file, which may be empty.
    type: str
    required: true
  containerd_version:
    description: The version of the containerd that reads it.
    type: str
    required: true
  systemd_cgroup:
    description: The handler's C(SystemdCgroup). By default, that of the default runtime.
    type: bool
"""

EXAMPLES = r"""
- name: Add the handler to a configuration
  ansible.builtin.set_fact:
    config: "{{ 'version = 2' | gpufleet.nvidia.containerd_config('1.7.24', systemd_cgroup=true) }}"
"""

RETURN = r"""
_value:
  description: The new text.
  type: str
"""


def containerd_config(config_text: Any, containerd_version: Any, systemd_cgroup: Any = None) -> str:
    text, version, cgroup = plain([config_text, containerd_version, systemd_cgroup])
    if not isinstance(text, str) or not isinstance(version, str):
        raise AnsibleFilterError('containerd_config takes the file\'s text, and a quoted version such as "1.7.24"')
    try:
        return with_nvidia(text, version, None if cgroup is None else boolean(cgroup))
    except (ValueError, TypeError) as error:
        raise AnsibleFilterError(f"containerd_config: {error}") from None


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"containerd_config": containerd_config}
