#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _device_plugin
short_description: Private. Prepare the cluster for the standalone device plugin, or remove that plugin
description: Used by the role gpu_operator. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  state:
    description: V(present) creates the RuntimeClass. V(absent) removes the release, the RuntimeClass and the labels.
    type: str
    choices: [present, absent]
    required: true
  name:
    description: The plugin's Helm release.
    type: str
    required: true
  namespace:
    description: That release's namespace.
    type: str
    required: true
  binary_path:
    description: The helm program.
    type: path
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from pathlib import Path
from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.gpu_stack import device_plugin
from ..module_utils._kube.helm.program import Helm

HELM_SECONDS = 300


def converge(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    if options["state"] == "present":
        steps = device_plugin.preparation(api)
    else:
        helm = Helm(options["binary_path"], Path(module.tmpdir), HELM_SECONDS)
        steps = device_plugin.removal(api, helm, options["name"], options["namespace"])
    for _text, act in () if module.check_mode else steps:
        act()
    return {"changed": bool(steps), "diff": {"prepared": "".join(f"{text}\n" for text, _act in steps)}}


def main() -> None:
    required = {"type": "str", "required": True}
    module = ClusterModule(
        {
            "state": required | {"choices": ["present", "absent"]},
            "name": required,
            "namespace": required,
            "binary_path": required | {"type": "path"},
        }
    )
    module.finish(lambda: converge(module))


if __name__ == "__main__":
    main()
