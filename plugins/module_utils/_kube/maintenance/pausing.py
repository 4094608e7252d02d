"""Take NVIDIA's own pods off a claimed node, and let them back."""

from __future__ import annotations

from ..._shared.steps import some
from ..api.client import Object
from ..api.errors import ClusterError, Tolerating
from ..api.patient_api import Wait
from ..nodes import drain_rules, operands, pod_trouble, progress, projection
from ..nodes.progress import Progress
from .claimed_node import ClaimedNode
from .keep_off import Patch

Stages = tuple[tuple[str, ...], ...]
# The DRA driver's head start. It may never come, or only after the operator's driver, and verification judges that.
PLUGIN_SECONDS = 60
# Enough for its preStop hook, which deletes the files that the other pods take for its word.
VALIDATOR_GRACE_SECONDS = 2


def require_paused(node: ClaimedNode, timeout: int, stages: Stages = ()) -> None:
    if lingering := pause(node, timeout, stages):
        message = f"On {node.name}, {some(lingering)} did not end within {timeout} seconds."
        raise ClusterError("drain_timeout", message, "See why, or raise gpu_drain_timeout.")


def pause(node: ClaimedNode, timeout: int, stages: Stages = ()) -> list[str]:
    """Returns the pods that would not end. Only one that is gone has closed the GPUs."""
    wait = Wait(node.api.say, timeout)
    for stage in stages or (operands.STAGES if node.order["pause"] else ()):
        set_labels(node, tuple(label for label in stage if label not in node.order["keep"]))
        while lingering := _paused_pods(node):
            if not wait.goes_on(f"waiting for {some(lingering)} to end", node.api, drain_rules.pods_of(node.name)):
                return lingering
    return []


def set_labels(node: ClaimedNode, stage: tuple[str, ...]) -> None:
    def edit(found: Object, record: Progress) -> Patch:
        labels = operands.to_pause(found["metadata"].get("labels", {}), stage)
        if labels:
            _hurry_validators(node, labels.keys() & operands.VALIDATORS)
            record.paused, record.operands = record.paused | labels, sorted({*record.operands, *node.order["operands"]})
        return {"labels": {name: operands.paused_value(name) for name in labels}}

    node.edit(edit)


def _hurry_validators(node: ClaimedNode, labels: set[str]) -> None:
    """Before their DaemonSet deletes them, as a kubelet does not shorten a grace period that has begun.

    The DaemonSet makes no new pod until the old one is gone, so the old one's hook cannot undo the new one's work.
    """
    for pod in drain_rules.on_node(node.api, node.name) if labels else ():
        if drain_rules.is_fixed(pod) and operands.selected_labels(pod) & labels:
            options = {"gracePeriodSeconds": VALIDATOR_GRACE_SECONDS, "preconditions": {"uid": pod["metadata"]["uid"]}}
            # Without the right, it takes its time.
            with Tolerating(403, 404, 409):
                node.api.call("DELETE", "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"]), options)


def _paused_pods(node: ClaimedNode) -> list[str]:
    node.require_claim()
    found = node.read()
    record, labels = progress.of(found), found["metadata"].get("labels", {})
    # Without a kubelet no pod ever ends.
    if not record or not record.paused or not projection.project_node(found)["ready"]:
        return []
    paused = operands.to_restore(labels, record.paused).keys()
    return [
        drain_rules.pod_name(pod)
        for pod in drain_rules.on_node(node.api, node.name)
        if (drain_rules.is_fixed(pod) and operands.selected_labels(pod) & paused)
        or (labels.get(operands.DRA_PLUGIN) == "true" and drain_rules.is_giving_back_claims(pod))
    ]


def resume(node: ClaimedNode) -> None:
    _resume_dra_plugin(node)

    def edit(found: Object, record: Progress) -> Patch:
        labels = operands.to_restore(found["metadata"].get("labels", {}), record.paused)
        record.phase, record.paused = "resumed", {}
        return {"labels": {**labels}}

    node.edit(edit)


def _resume_dra_plugin(node: ClaimedNode) -> None:
    """First, as its old slices would draw pods whose claims nothing prepares."""
    record = progress.of(node.read())
    if not record or operands.DRA_PLUGIN not in record.paused:
        return

    def edit(found: Object, record: Progress) -> Patch:
        own = {operands.DRA_PLUGIN: record.paused.pop(operands.DRA_PLUGIN, "true")}
        return {"labels": {**operands.to_restore(found["metadata"].get("labels", {}), own)}}

    is_wanted = node.edit(edit)["metadata"]["labels"].get(operands.DRA_PLUGIN) == "true"
    wait, pods = Wait(node.api.say, PLUGIN_SECONDS), drain_rules.pods_of(node.name)
    while (
        is_wanted and not _has_dra_plugin(node) and wait.goes_on("waiting for the DRA driver to start", node.api, pods)
    ):
        node.require_claim()


def _has_dra_plugin(node: ClaimedNode) -> bool:
    pods = filter(pod_trouble.is_serving, drain_rules.on_node(node.api, node.name))
    return any(operands.DRA_PLUGIN in operands.selected_labels(pod) for pod in pods)
