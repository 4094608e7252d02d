"""What an approval covers: what a plan will do, without times, warnings, reasons, and the pods that happen to run.

Every setting, step and call is covered unless it is exempted. plan.json has this under `substance`.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ....module_utils._kube.helm import drift
from ....module_utils._shared.steps import Step, step
from ..._components.release_spec import ReleaseSpec
from ..._host import concerns
from ..._model.chart_values import ChartValues
from ..._model.document import Document
from ..._model.node_plan import NodePlan
from ..._settings.settings import Settings
from ..._settings.values import Values
from .. import health
from ..fleet import FleetPlan, PlannedRelease

FORMAT = 2
EXEMPT = {
    # What they lead to is covered: versions, values, digests, steps and disruption.
    *(f"gpu_driver_{name}" for name in ("branch", "device_ids", "kernel_module", "source", "version")),
    *(f"gpu_operator_{name}" for name in ("chart", "namespace", "release", "values", "version")),
    *(f"gpu_device_plugin_{name}" for name in ("chart", "namespace", "release", "values", "version")),
    *(f"gpu_nic_operator_{name}" for name in ("chart", "namespace", "release", "values", "version")),
    *("gpu_nic_operator_plugin_image", "gpu_nic_operator_selectors"),
    *(f"gpu_talos_{name}" for name in ("channel", "factory", "installer", "schematic")),
    *(f"gpu_mirror_{name}" for name in ("lock_file", "registry", "repository")),
    *("gpu_allow_reboot", "gpu_cluster_enabled", "gpu_node_name", "gpu_registry_mirrors", "gpu_toolkit_version"),
    *("gpu_allocation", "gpu_allocation_confirm", "gpu_toolkit_source"),
    # The job that plans may have other credentials and programs.
    *("gpu_helm_binary", "gpu_kube_context", "gpu_kubeconfig", "gpu_registries"),
    *(f"gpu_talos_{name}" for name in ("binary", "config", "context", "endpoints")),
    # They only check, or wait.
    *("gpu_driver_require_way_back", "gpu_image_check", "gpu_verify_allocatable"),
    *(f"gpu_{name}_timeout" for name in ("drain", "drain_wait", "okd", "reboot", "runtime", "verify")),
    "gpu_burn_in_timeout",
    # They are among the `images` wherever they run with privileges.
    *("gpu_verify_image", "gpu_burn_in_dcgm_image", "gpu_burn_in_nccl_image", "gpu_burn_in_rdma_image"),
    # The first is the `action`, and each hook's content is a step.
    *("gpu_maintain_action", "gpu_hooks"),
    # They change no node in such a run.
    *("gpu_plan_fail_on_drift", "gpu_rollout_partial_ok"),
    *("gpu_audit_advisories", "gpu_doctor_file", "gpu_own_variables", "gpu_remove_confirm", "gpu_report_dir"),
    *(f"gpu_plan_{name}" for name in ("approved", "nodes_file", "require_approval")),
    *(f"gpu_mirror_{name}" for name in ("action", "allow_moved_tags", "bundle", "checksum", "packages", "parallel")),
    *("gpu_mirror_burn_in", "gpu_mirror_repository_dir"),
}
# The beginnings of those that are listed once, and not for each node.
OF_FLEET = (
    "gpu_max_unavailable",
    "gpu_operator_mode",
    "gpu_network_ca_files",
    "gpu_nic_operator_",
    "gpu_okd_",
    "gpu_olm_",
    "gpu_repair_",
    "gpu_rollout_max_waiting",
)


class NodeScope(TypedDict):
    role: str
    # These must be equal. A setting at its default is left out, so that a new one voids no approval.
    targets: Values
    # These may only shrink.
    steps: list[str]
    calls: list[str]
    disruption: str


class NodeGroup(NodeScope):
    names: list[str]


class Unfit(TypedDict, total=False):
    # The hosts that the plan passed by, and has no steps for.
    unfit: list[str]


class Scope(Unfit):
    format: int
    fleet_size: int
    targets: Values
    chart_values: dict[str, str]
    images: dict[str, str | None]
    steps: list[str]
    release_steps: dict[str, list[str]]
    nodes: list[NodeGroup]


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digests(values: ChartValues, prefix: str = "") -> Iterator[tuple[str, str]]:
    """By each value's path. A value can be a whole ConfigMap."""
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from digests(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", digest(value)[-32:]


def by_name(groups: list[NodeGroup]) -> dict[str, NodeGroup]:
    return {name: group for group in groups for name in group["names"]}


@dataclass
class Proposal:
    """A plan that is to be approved, or to be held to an approval."""

    plan: FleetPlan
    document: Document
    settings: Settings
    # The public settings of each host in the run, and the defaults.
    hosts: Mapping[str, Values]
    defaults: Values
    fleet_size: int
    # What to call each step in a message, by the name that the scope has for it.
    texts: dict[str, str] = field(default_factory=dict)

    def scope(self) -> Scope:
        plan, document, about = self.plan, self.document, self.document["cluster"]
        release = plan.gpu and plan.gpu.desired.release
        given = self.settings.public() | {"gpu_network_ca_files": sorted(self.settings.network.certificates)}
        targets = {
            "action": plan.action,
            "cluster": plan.cluster["server"] if plan.cluster else None,
            "release": f"{document['component']} as {release.namespace}/{release.name}" if release else None,
            "chart version": about["chart_version"] if about else None,
            "chart's SHA-256": about["chart_sha256"] if about else None,
        }
        further = {
            f"release of {it['component']}": [it["release"], it["chart_version"], it["chart_sha256"]]
            for it in document["releases"]
        }
        values = document["values"] | {f"({it['component']})": it["values"] for it in document["releases"]}
        values |= {drift.name_of(found): found["spec"] for it in document["releases"] for found in it["resources"]}
        steps = [found for release in plan.releases for found in _beside_chart(release.desired)]
        images = {image["ref"]: image["digest"] for image in document["images"]}
        unfit: Unfit = {"unfit": sorted(plan.unfit)} if plan.unfit else {}
        return {
            **unfit,
            "format": FORMAT,
            "fleet_size": self.fleet_size,
            "targets": targets | further | self._chosen(given, of_fleet=True),
            "chart_values": dict(digests(values)),
            "images": images | {ref: images.get(ref) for ref in self.health_images()},
            "steps": self._named(steps + plan.okd.steps),
            "release_steps": {self._key(found): self._named(found.review.steps) for found in plan.releases},
            "nodes": _grouped({node.name: self._node(node) for node in plan.all_nodes()}),
        }

    def name(self, found: Step) -> str | None:
        return found.identity

    def calls(self, node: NodePlan) -> list[str]:
        """So that nothing runs on a host without approval, even with no step of its own."""
        # Whatever finishes a driver that was cut off belongs to its approved change.
        if node.work["driver"].actions.get("unverified"):
            return []
        planned = concerns.calls(node, self.settings)
        return sorted({f"{call.module} for the {name}" for name, calls in planned.items() for call in calls})

    def health_images(self) -> list[str]:
        """The pod that reads a node's GPUs is privileged, and a plan without a release checks no image for it."""
        return [self.settings.verify_image] if any(map(health.needs_pod, self.plan.nodes)) else []

    def _key(self, release: PlannedRelease) -> str:
        return "gpu" if release is self.plan.gpu else release.desired.component

    def _named(self, steps: Iterable[Step]) -> list[str]:
        named = [(name, found.text) for found in steps if found.needs_approval and (name := self.name(found))]
        self.texts.update(named)
        return [name for name, _text in named]

    def _chosen(self, given: Values, of_fleet: bool) -> Values:
        covered = (name for name in given if name not in EXEMPT and name.startswith(OF_FLEET) == of_fleet)
        return {name: given[name] for name in covered if given[name] != self.defaults[name]}

    def _node(self, node: NodePlan) -> NodeScope | None:
        specs = (release.desired for release in self.plan.releases)
        labels = (it.get(f"nodes/{node.name}", {}) for spec in specs for it in (spec.labels, spec.labels_after))
        labelling = [
            step("label_node", "label it {label}", label=label) for found in labels for label in _labels(found)
        ]
        steps = self._named(node.steps + labelling)
        if node.role == "stranger" and not steps:
            return None
        targets = Values({f"driver {key}": value for key, value in node.driver.items()})
        targets |= {f"toolkit {key}": value for key, value in node.toolkit.items()}
        targets |= {"RDMA": node.rdma_label} if node.rdma_label else {}
        if node.role == "planned":
            targets["schematic"] = (node.talos or {}).get("schematic")
            targets |= self._chosen(self.hosts[node.host], of_fleet=False)
        calls = self.calls(node)
        return {"role": node.role, "targets": targets, "steps": steps, "calls": calls, "disruption": node.disruption}


def _beside_chart(desired: ReleaseSpec) -> Iterator[Step]:
    for target, labels in desired.labels.items():
        for label in () if target.startswith("nodes/") else _labels(labels):
            yield step("label_object", "label {target} {label}", target=target, label=label)
    yield from desired.steps


def _labels(labels: Mapping[str, str | None]) -> list[str]:
    return [f"{key}-" if value is None else f"{key}={value}" for key, value in labels.items()]


def _grouped(nodes: dict[str, NodeScope | None]) -> list[NodeGroup]:
    """A fleet has few kinds of node, and this travels as a variable of every host."""
    groups: dict[str, NodeGroup] = {}
    for name in sorted(nodes):
        if node := nodes[name]:
            groups.setdefault(digest(node), {"names": [], **node})["names"].append(name)
    return list(groups.values())
