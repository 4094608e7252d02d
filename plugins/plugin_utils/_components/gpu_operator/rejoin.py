"""Let a node that `remove` took out of a release back in."""

from __future__ import annotations

from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.helm import origin
from ....module_utils._kube.nodes.node_labels import DEPLOY, REMOVED
from ....module_utils._shared.steps import routine
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding
from ..._model.node_marks import DEPLOY_LABELS
from ..._model.node_plan import NodePlan
from ..release_spec import GpuRelease


def plan(result: GpuRelease, cluster: Cluster, joined: list[NodePlan]) -> None:
    names = [node.name for node in joined if REMOVED in cluster["nodes"][node.name]["labels"]]
    for name in names:
        try:
            result.labels[f"nodes/{name}"] = _changes(cluster["nodes"][name]) | result.labels.get(f"nodes/{name}", {})
        except ClusterError as error:
            result.blockers.append(Finding(error.code, error.message, error.fix, [name]))
    if names:
        result.steps.append(routine("rejoin", "let the release back onto {nodes:6}", nodes=names))


def _changes(node: ClusterNode) -> dict[str, str | None]:
    """The operator sets the deleted labels anew. Those of the driver and the toolkit are planned like any node's."""
    opt_outs = origin.read({"metadata": node}, origin.BEFORE_REMOVAL).get("labels", {})
    names = {name for name in (*node["labels"], *opt_outs) if name.startswith(DEPLOY)} - {*DEPLOY_LABELS.values()}
    return {name: "false" if name in opt_outs else None for name in (REMOVED, *sorted(names))}
