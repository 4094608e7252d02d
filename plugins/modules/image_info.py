#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: image_info
short_description: Ask registries whether images can be pulled, and list a repository's tags
version_added: 0.1.0
description:
  - Checks tags and digests, and their architectures. Only C(file) downloads layers. Run it on the controller.
  - An image that is not present does not fail the task. A malformed reference or a bad option does.
  - It uses the proxies in E(HTTPS_PROXY), E(HTTP_PROXY) and E(NO_PROXY), and trusts the system's CAs.
  - A login goes to its registry and to the token server that the registry names, and never follows a redirect or a link
    to another host, port or scheme. A token server without TLS gets it only if the registry is C(plain_http).
author: The gpufleet.nvidia maintainers (@gpufleet)
requirements:
  - urllib3
options:
  images:
    description:
      - Each is a reference, or a mapping with the reference as C(ref) and its own C(architectures).
      - A mapping's C(file) is the absolute path of a text file to read, for each of its architectures.
      - As for a runtime, a name without a host is on Docker Hub, no tag means C(latest), and a digest wins over a tag.
    type: list
    elements: raw
  architectures:
    description:
      - Those that the images must offer for Linux, such as V(amd64) and V(arm64), or V(x86_64) and V(aarch64).
      - With none, a C(HEAD) request is enough, which Docker Hub does not count as a pull.
    type: list
    elements: str
    default: []
  repository:
    description: A name without a tag, whose tags are returned as RV(tags). The task fails if they cannot be listed.
    type: str
  registries:
    description:
      - For each C(host) or C(host:port), its C(username), C(password), C(ca_file) and C(plain_http).
      - The CA is trusted in addition to the system's. For nvcr.io, the username is C($oauthtoken).
    type: dict
    default: {}
  docker_config:
    description:
      - A file with logins for the hosts that have none in O(registries). Its credential helpers are run too.
      - By default E(REGISTRY_AUTH_FILE), then C(config.json) in E(DOCKER_CONFIG) or C(~/.docker), where they exist.
    type: path
  use_docker_config:
    description: Set it to V(false) to read no such file, and so see what a node without one would.
    type: bool
    default: true
  timeout:
    description: Seconds to wait for a connection or for data. A silent server is given up on for all its images.
    type: float
    default: 10
  retries:
    description:
      - Further tries after HTTP 408, 429, 500, 502, 503 or 504, a broken connection, or an anonymous token's refusal.
      - A timeout gets at most one. An unknown host, a refused connection and a bad certificate get none.
      - C(Retry-After) is honoured up to 30 seconds for each request. A longer wait is V(rate_limited) at once.
    type: int
    default: 3
  workers:
    description: Requests under way at once, up to 64.
    type: int
    default: 32
attributes:
  check_mode:
    description: It only reads.
    support: full
  diff_mode:
    description: It changes nothing.
    support: none
"""

EXAMPLES = r"""
- name: Check a driver image for both kinds of node
  gpufleet.nvidia.image_info:
    images:
      - nvcr.io/nvidia/driver:580.178.04-ubuntu24.04
    architectures: [amd64, arm64]
  delegate_to: localhost
  register: driver
  failed_when: driver.images | rejectattr('status', 'eq', 'present') | list | length > 0

- name: List the driver tags of a private mirror
  gpufleet.nvidia.image_info:
    repository: mirror.example:5000/nvidia/driver
    registries:
      mirror.example:5000:
        username: robot
        password: "{{ mirror_password }}"
        ca_file: /etc/pki/mirror-ca.pem
  delegate_to: localhost
"""

RETURN = r"""
images:
  description: One entry for each of O(images), in the same order.
  returned: success
  type: list
  elements: dict
  contains:
    ref:
      description: The reference as it was given.
      type: str
    status:
      description:
        - V(missing) means that the registry said so. V(denied) covers private repositories and, on most registries,
          those that do not exist. V(rate_limited) and V(unreachable) say nothing about the image.
      type: str
      choices: [present, missing, wrong_platform, denied, rate_limited, unreachable]
    digest:
      description: That of the index or manifest, or null.
      type: str
    architectures:
      description: Those offered for Linux. Null if none were asked for, or if the image could not be read.
      type: list
      elements: str
    missing_architectures:
      description: Those asked for and not offered.
      type: list
      elements: str
    nearest_tags:
      description:
        - For a missing image, up to six tags that exist. First come other versions with the same suffix, then the same
          version with other suffixes, then the most similar. For a digest alone they are the newest.
      type: list
      elements: str
    file:
      description:
        - For a present image with a C(file), its text by architecture. Otherwise null.
        - A text is null unless the file has up to 64 KiB and lies in the last four layers, with no layer of over 16 MiB
          or in zstd format on the way.
      type: dict
    message:
      description: The cause. It leaves the reference out, so images with one cause have one message.
      type: str
tags:
  description: The tags of O(repository) without signatures and the like. Words come first, then versions, oldest first.
  returned: when O(repository) is given
  type: list
  elements: str
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from ..module_utils._registry import libraries, options
from ..module_utils._registry.client import Client
from ..module_utils._registry.errors import BadOption, Unavailable
from ..module_utils._registry.transport import Limits
from ..module_utils._shared import secrets

OPTIONS = {
    "images": {"type": "list", "elements": "raw"},
    "architectures": {"type": "list", "elements": "str", "default": []},
    "repository": {"type": "str"},
    "registries": {"type": "dict", "default": {}},
    "docker_config": {"type": "path"},
    "use_docker_config": {"type": "bool", "default": True},
    "timeout": {"type": "float", "default": Limits.timeout},
    "retries": {"type": "int", "default": Limits.retries},
    "workers": {"type": "int", "default": Limits.workers},
}


class DiscreetModule(AnsibleModule):
    """Hides passwords without no_log, which would also mask a short one wherever it occurs in a reference."""

    def log(self, msg: Any, log_args: Any = None) -> None:
        """Ansible would log the arguments."""

    def _return_formatted(self, kwargs: dict[str, Any]) -> None:
        # Every exit passes here, those from Ansible's own check of the arguments too.
        shown = {name: value for name, value in self.params.items() if name in OPTIONS}
        kwargs["invocation"] = {"module_args": secrets.hide(shown | {"registries": secrets.HIDDEN})}
        super()._return_formatted(kwargs)  # type: ignore[no-untyped-call]


def inspect(module: AnsibleModule) -> dict[str, Any]:
    given = module.params
    images = options.images(given["images"] or [], given["architectures"] or [])
    repository = None if given["repository"] is None else options.repository(given["repository"])
    configs = options.docker_configs(given["docker_config"], module.warn) if given["use_docker_config"] else []
    client = Client(options.registries(given["registries"] or {}), configs, options.limits(given))
    result: dict[str, Any] = {"changed": False, "images": [asdict(verdict) for verdict in client.check(images)]}
    if repository:
        try:
            result["tags"] = client.tags(repository)
        except Unavailable as error:
            message = f"Cannot list the tags of {repository.name}. {error.message}"
            module.fail_json(msg=message, status=error.status, **result)  # type: ignore[no-untyped-call]
    return result


def main() -> None:
    module = DiscreetModule(  # type: ignore[no-untyped-call]
        argument_spec=OPTIONS, required_one_of=[("images", "repository")], supports_check_mode=True
    )
    if libraries.urllib3 is None:
        module.fail_json(msg=missing_required_lib("urllib3"))  # type: ignore[no-untyped-call]
    try:
        module.exit_json(**inspect(module))  # type: ignore[no-untyped-call]
    except BadOption as error:
        module.fail_json(msg=str(error))  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
