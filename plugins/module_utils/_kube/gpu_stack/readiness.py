"""Wait until the operator works on the given nodes and offers their GPUs."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass

from ..api.client import NODES, Api, Object, Selection, node_named
from ..api.errors import ClusterError
from ..api.patient_api import Wait
from ..nodes import operands, pod_trouble
from ..nodes.pod_trouble import Trouble
from ..nodes.projection import GPU, project_node
from . import installation, offers, slices, workloads
from .workloads import Workloads

POLL_SECONDS = 1
# A pod with a bad image lingers for a moment after its cause is corrected.
FINAL_SECONDS = 15
# For a DaemonSet to put its pod back. A taint or an affinity may also keep it away for good.
ARRIVAL_SECONDS = 10
# More are not read one by one.
FEW_NODES = 10
# A number of GPUs, or one for each of the node's GPU resources. None is at least one.
Expected = int | dict[str, int | None] | None  # pylint: disable=unsupported-binary-operation


@dataclass(frozen=True)
class Watched:
    namespace: str
    # The standalone device plugin's release, where there is no operator.
    plugin: str | None = None
    # While nodes are cordoned, the release's Deployments may have nowhere to run.
    nodes_only: bool = False
    # With that, only the pods that a GPU pod needs are waited for.
    needed_only: bool = False
    # More GPUs than expected will do.
    at_least: bool = False


@dataclass
class _Look:
    offered: dict[str, dict[str, int]]
    troubles: list[Trouble]
    # What must change next, where a watch can tell.
    awaited: Selection | None = None


def wait(
    api: Api, watched: Watched, expected: dict[str, Expected], deadline: float, stable: int
) -> dict[str, dict[str, int]]:
    """Each node's allocatable GPU resources, once all has been well for `stable` seconds."""
    name = "device plugin" if watched.plugin else "GPU Operator"
    values = "gpu_device_plugin_values" if watched.plugin else "gpu_operator_values"
    well_since = final_since = time.monotonic()
    waiting = Wait(patience=deadline - well_since)
    while True:
        is_late = time.monotonic() >= deadline
        look = _look(api, watched, expected, waiting.seconds < ARRIVAL_SECONDS and not is_late, is_late)
        troubles, now = look.troubles, time.monotonic()
        if not troubles and (now - well_since >= stable or is_late):
            return look.offered
        if troubles:
            well_since = now
        if not any(trouble.is_final for trouble in troubles):
            final_since = now
        if now - final_since > FINAL_SECONDS:
            fix = f"Push the image to that registry, or point {values} at one that exists."
            raise _failure("An image does not exist", [trouble for trouble in troubles if trouble.is_final], fix)
        if is_late:
            fix = "Correct the first cause and run again, or raise gpu_verify_timeout."
            raise _failure(f"The {name} was not ready in time", troubles, fix)
        if watched.nodes_only:
            waiting.goes_on("", api, look.awaited)
        else:
            time.sleep(POLL_SECONDS)


def _look(api: Api, watched: Watched, expected: dict[str, Expected], is_early: bool, is_late: bool) -> _Look:
    nodes, own = _nodes(api, set(expected)), Workloads(api, watched.namespace, watched.plugin)
    policy = None if watched.plugin else _policy(api)
    offered, unread = offers.read(api, policy, watched.namespace, list(nodes.values()))
    short = _node_troubles(nodes, offered, expected, watched.at_least, offers.is_dra(policy))
    short += [Trouble(unread)] if short and unread else []
    look = _Look({name: offered.get(name, {}) for name in expected}, [])
    if not watched.nodes_only:
        look.troubles = own.troubles(policy, set(expected), is_late) + short
        return look
    for name, node in nodes.items():
        pods = own.on_node(name)
        unready = [pod for pod in pods if not pod_trouble.is_ready(pod)]
        if watched.needed_only and not (short or any(map(workloads.is_needed, unready))):
            unready = []
        elif watched.needed_only:
            # A validator that fails is often why.
            unready = [pod for pod in unready if workloads.is_needed(pod) or operands.is_validator(pod)]
        # Without a reboot, the Node may still offer what it did before its device plugin was paused.
        absent = own.yet_to_come(node, pods) if is_early else []
        look.troubles += own.explain(unready, is_late)
        look.troubles += [Trouble(f"{found['metadata']['name']} has no pod on {name}") for found in absent]
        if absent or any(workloads.is_needed(pod) or not watched.needed_only for pod in unready):
            look.awaited = own.pods(name)
        elif short and not offers.is_dra(policy):
            look.awaited = node_named(name)
    look.troubles += short
    return look


def _nodes(api: Api, names: set[str]) -> dict[str, Object]:
    if len(names) > FEW_NODES:
        return {it["metadata"]["name"]: project_node(it) for it in api.each(NODES) if it["metadata"]["name"] in names}
    return {name: project_node(found) for name in names for found in node_named(name).read(api)}


def _policy(api: Api) -> Object:
    if not (policies := installation.policies(api)):
        message = "The cluster has no ClusterPolicy and no GPUCluster."
        raise ClusterError("not_ready", message, "Run site.yml to deploy the GPU Operator.")
    return policies[0]


def _failure(headline: str, troubles: list[Trouble], fix: str) -> ClusterError:
    return ClusterError("not_ready", "\n".join([f"{headline}:", *(f"- {trouble.text}" for trouble in troubles), fix]))


def is_met(allocatable: dict[str, int], expected: Expected, at_least: bool = False) -> bool:
    whole = slices.CLASSES["gpu"] if allocatable.keys() & slices.CLASSES.values() else GPU
    if whole != GPU and isinstance(expected, dict):
        # One DeviceClass stands for all MIG profiles.
        expected = sum(filter(None, expected.values())) if all(expected.values()) else None
    if at_least and isinstance(expected, int):
        return sum(allocatable.values()) >= expected
    if isinstance(expected, dict):
        return allocatable.keys() == expected.keys() and all(
            expected[name] in (None, allocatable[name]) for name in allocatable
        )
    return bool(allocatable) if expected is None else expected in (allocatable.get(whole, 0), sum(allocatable.values()))


def in_words(resources: Mapping[str, int | None]) -> str:
    return " and ".join(f"{count or 'some'} {name}" for name, count in sorted(resources.items())) or f"0 {GPU}"


def _node_troubles(
    nodes: dict[str, Object],
    offered: dict[str, dict[str, int]],
    expected: dict[str, Expected],
    at_least: bool,
    is_dra: bool,
) -> list[Trouble]:
    troubles = []
    for name, count in expected.items():
        if name not in nodes or not nodes[name]["ready"]:
            troubles.append(Trouble(f"node {name} is not Ready"))
        elif not is_met(allocatable := offered[name], count, at_least):
            hint = " (for shared GPUs, set gpu_verify_allocatable)" if allocatable else ""
            wanted = in_words(count) if isinstance(count, dict) else count or "some"
            has = "no GPU through a running DRA driver" if is_dra and not allocatable else in_words(allocatable)
            troubles.append(Trouble(f"node {name} offers {has}, not {wanted}{hint}"))
    return troubles
