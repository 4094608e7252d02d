"""A moving node's deploy labels change in its own maintenance, and never in the cluster's stage."""

from __future__ import annotations

from ..._components import move_record
from ..._components.release_spec import ReleaseSpec, labelling
from ..._model.facts import Cluster
from ..._model.node_marks import DEPLOY_LABELS, is_opted_out
from ..._model.node_plan import NodePlan


def hold_back(desired: ReleaseSpec, cluster: Cluster, in_run: list[NodePlan]) -> None:
    """Called after the images have been predicted, for which the labels must be those at the end of the run."""
    held = {name: [*DEPLOY_LABELS] for name, node in cluster["nodes"].items() if move_record.is_moving(node)}
    waiting = {}
    for node in in_run:
        if node.moves_to("host"):
            held[node.name] = [*DEPLOY_LABELS]
        elif (move := node.moves_to("operator")) and node.name not in held:
            held[node.name] = waiting[node.name] = move.parts
    if not held:
        return
    for name, parts in held.items():
        desired.opt_outs.pop(name, None)
        labels = desired.labels.setdefault(f"nodes/{name}", {})
        for part in parts:
            labels.pop(DEPLOY_LABELS[part], None)
            if name in waiting and not is_opted_out(cluster["nodes"][name], part):
                labels[DEPLOY_LABELS[part]] = "false"
    desired.labels = {target: labels for target, labels in desired.labels.items() if labels}
    _sum_up_again(desired)


def _sum_up_again(desired: ReleaseSpec) -> None:
    for label in DEPLOY_LABELS.values():
        desired.steps = [it for it in desired.steps if (it.kind, it.parameters.get("label")) != ("set_label", label)]
        for value in ("false", "true"):
            names = [target.split("/")[1] for target, labels in desired.labels.items() if labels.get(label) == value]
            desired.steps += [labelling(label, value, names)] if names else []
