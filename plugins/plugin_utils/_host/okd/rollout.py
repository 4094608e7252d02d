"""The stages in which gpu_okd gives a pool its layer. Each applies objects, then waits.

Nodes join only when the pool has its image. So they reboot once, and a failed build leaves them where they are.
"""

from __future__ import annotations

from typing import Any

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.openshift.machine_configs import RECORD
from ....module_utils._shared.steps import step
from ..._model.work import PlatformWork
from ..._settings.settings import Settings
from . import layers, pools
from .layers import Layer
from .placement import Placement, names
from .recipe import FORMAT


def _pool_object(place: Placement, settings: Settings) -> Object | None:
    """The master pool keeps its own limit, as etcd can spare only one member."""
    limit = settings.max_unavailable
    if place.name == pools.MASTER or place.pool["max_unavailable"] == limit:
        return None
    spec: Object = {"maxUnavailable": limit if limit.endswith("%") else int(limit)}
    if not place.is_new and not place.pool["record"]:
        return layers.manifest("MachineConfigPool", place.name, spec)
    spec |= {"nodeSelector": place.pool["node_selector"], "machineConfigSelector": place.pool["config_selector"]}
    # KubeletConfigs and the like choose their pools by this label.
    labels = {f"pools.operator.machineconfiguration.openshift.io/{place.name}": ""}
    annotations = {RECORD: f'{{"format": {FORMAT}}}'}
    return layers.manifest("MachineConfigPool", place.name, spec, labels=labels, annotations=annotations)


def _stage(name: str, objects: list[Object], idle_nodes: list[str], goal: Object | None) -> dict[str, Any]:
    return {"name": name, "objects": objects, "idle_nodes": idle_nodes, "goal": goal}


def plan(place: Placement, layer: Layer, settings: Settings) -> PlatformWork:
    work, pool, joining = PlatformWork(), _pool_object(place, settings), names(place.joining)
    about = {"pool": place.name, "limit": settings.max_unavailable}
    if pool and place.is_new:
        work.do(step("create_pool", "make the pool {pool}, with maxUnavailable {limit}", **about))
    elif pool:
        work.do(step("limit_pool", "give pool {pool} maxUnavailable {limit}", **about))
    old = pools.our_layer(place.openshift, place.pool) or {}
    is_same = not layer.image_changes and old.get("record") == layer.record.text()
    if layer.image_changes:
        work.do(layer.step)
    elif not is_same:
        work.do(step("update_layer_record", "update the record of {name}", name=old["name"]))
    objects = [*filter(None, [pool]), *([] if is_same else [layer.manifest])]
    drained = names(place.present) if layer.image_changes else []

    goal = {"pool": place.name, "pinned": layer.pinned, "known_trouble": place.pool["degraded"]}
    roll_out, members = f"update the nodes of pool {place.name}", {"nodes": names(place.members)}
    if joining:
        labels = (place.pool["node_selector"] or {}).get("matchLabels", {})
        nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}} for name in joining]
        work.do(step("join_pool", "label {nodes:6} into pool {pool}, and wait for it", nodes=joining, pool=place.name))
        stages = [
            _stage(f"prepare the image of pool {place.name}", objects, drained, goal),
            _stage(roll_out, nodes, joining, goal | members),
        ]
    elif layer.image_changes or place.behind:
        work.do(step("await_pool", "wait for pool {pool}", pool=place.name))
        stages = [_stage(roll_out, objects, drained, goal | members)]
    else:
        stages = [_stage(f"configure pool {place.name}", objects, [], None)] if objects else []
    work.actions["stages"] = stages
    return work
