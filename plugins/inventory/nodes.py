# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

# ruff: noqa: E402
# mypy: allow-untyped-calls
from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The group gpu_nodes, from a cluster's Nodes
version_added: 1.0.0
author: The gpufleet.nvidia maintainers (@gpufleet)
description:
  - Puts the Nodes that have an NVIDIA GPU into C(gpu_nodes), and into its children C(gpu_platform_NAME) and
    C(gpu_model_NAME). A host is named as its Node is, and gets C(ansible_host) and C(gpu_node_name).
  - The expressions of O(compose), O(groups) and O(keyed_groups) also see C(node), which has C(name), C(platform),
    C(model), C(ready), C(cordoned), C(addresses) and C(labels).
  - The cluster is found as the playbooks find it, so E(K8S_AUTH_HOST), E(K8S_AUTH_API_KEY) and the other
    C(K8S_AUTH_*) variables apply. The identity must be able to list Nodes.
  - The source is a file whose name ends in C(.yml) or C(.yaml).
requirements: [kubernetes, jmespath]
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as a source for this plugin.
    type: str
    required: true
    choices: [gpufleet.nvidia.nodes]
  kubeconfig:
    description:
      - Path of a kubeconfig. Falls back to E(K8S_AUTH_KUBECONFIG), E(KUBECONFIG), then C(~/.kube/config).
      - It also becomes C(gpu_kubeconfig) of C(gpu_nodes), so that the playbooks act on the same cluster.
    type: str
  context:
    description:
      - The kubeconfig's context. Falls back to E(K8S_AUTH_CONTEXT).
      - It also becomes C(gpu_kube_context) of C(gpu_nodes).
    type: str
  selector:
    description:
      - A label selector, as for C(kubectl get nodes -l). Exactly the Linux Nodes that match it are taken.
      - Without it, a Node is taken if its labels, taints or resources show an NVIDIA GPU. On a new cluster they
        often do not, as Node Feature Discovery comes only with the GPU Operator.
    type: str
  networks:
    description:
      - IPv4 and IPv6 ranges, the preferred one first. C(ansible_host) is a Node's address in the first that has one.
      - A Node with no such address is left out with a warning, or is an error with O(strict). OKD and OpenShift nodes
        stay, since nothing connects to them.
      - Without it, the Node's first internal address is taken, then an external one, then a name.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
---
# Each Node that shows a GPU, from the current context or the K8S_AUTH_* variables.
plugin: gpufleet.nvidia.nodes

---
# A new cluster, after: kubectl label node gpu-1 gpu-2 example.com/gpu=true
plugin: gpufleet.nvidia.nodes
selector: example.com/gpu=true
networks: [fd00:20::/64, 10.20.0.0/16]
strict: true

---
# Groups and variables of your own. The cluster is asked at most every five minutes.
plugin: gpufleet.nvidia.nodes
compose:
  ansible_user: "'ubuntu' if node.platform == 'ubuntu' else 'admin'"
groups:
  out_of_service: node.cordoned or not node.ready
keyed_groups:
  - key: node.labels['topology.kubernetes.io/zone']
    prefix: zone
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: ~/.cache/gpu-inventory
cache_timeout: 300
"""

from typing import Any, cast

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._kube.api.errors import ClusterError
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._model.findings import Blocked
from ..plugin_utils._workflows.inventory import addresses, hosts, members
from ..plugin_utils._workflows.inventory.source import Source

GROUP = "gpu_nodes"
HANDED_ON = {"kubeconfig": "gpu_kubeconfig", "context": "gpu_kube_context"}


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "gpufleet.nvidia.nodes"
    # No value can hold a template: see _workflows/inventory/hosts.py.
    # ansible-core 2.19 would list each as __ansible_unsafe.
    trusted_by_default = True

    def verify_file(self, path: str) -> bool:
        return path.endswith((".yml", ".yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        # A misspelt selector would otherwise widen the fleet.
        if unknown := [str(name) for name in self._read_config_data(path) if not self.has_option(name)]:
            raise AnsibleParserError(f"Unknown option {', '.join(unknown)}. See: ansible-doc -t inventory {self.NAME}")
        given = {name: plain(value) for name in HANDED_ON if (value := self.get_option(name))}
        selector = plain(self.get_option("selector") or "").strip()
        try:
            networks = addresses.parse_networks([str(entry) for entry in plain(self.get_option("networks") or [])])
            listing = self._listing(Source(given, selector), path, may_read_cache=cache)
            chosen = members.choose(listing, networks, selector, self.get_option("strict"))
        except (Blocked, ClusterError) as error:
            # Ansible would print the causes too, and a parser's quotes the kubeconfig.
            raise AnsibleParserError(str(error)) from None

        for warning in chosen.warnings:
            self.display.warning(warning)
        inventory.add_group(GROUP)
        for name, value in given.items():
            inventory.set_variable(GROUP, HANDED_ON[name], value)
        for host, variables in chosen.hosts:
            self._add(inventory, host, variables)

    def _listing(self, source: Source, path: str, may_read_cache: bool) -> hosts.Listing:
        if not self.get_option("cache"):
            return source.read()
        key = f"{self.get_cache_key(path)}_{source.fingerprint()}"
        if not (may_read_cache and self._cache.get(key)):
            self._cache[key] = source.read()
        return cast(hosts.Listing, plain(self._cache[key]))

    def _add(self, inventory: Any, host: hosts.Host, variables: dict[str, str]) -> None:
        name, strict = host["name"], self.get_option("strict")
        inventory.add_host(name, GROUP)
        for group in hosts.groups_of(host):
            inventory.add_child(GROUP, inventory.add_group(group))
            inventory.add_host(name, group)
        for variable, value in variables.items():
            inventory.set_variable(name, variable, value)
        # Not a host variable: a Node's labels would be copied into each of its tasks.
        visible = {**variables, "node": host}
        self._set_composite_vars(self.get_option("compose"), visible, name, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), visible, name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), visible, name, strict)
