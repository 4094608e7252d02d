"""Look at MachineConfigPools until there is news of their roll-out."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from ..api.client import Api
from ..api.errors import ClusterError
from ..api.outage import Outage
from ..nodes import pod_trouble
from ..nodes.projection import project_node
from . import machine_configs, pool_state
from .pool_state import Snapshot, Target

POLL_SECONDS = 1
# OpenShift's tokens are checked by pods, which start well after the API server.
OAUTH_SECONDS = 300
POOLS = f"{machine_configs.ROOT}/machineconfigpools"
BUILD_CONTAINER = "image-build"


@dataclass(frozen=True)
class Goal:
    # None stands for every pool but those in `stuck`.
    pool: str | None = None
    # None asks only that the pool has its configuration and image, so that nodes can join it.
    nodes: list[str] | None = None
    pinned: str | None = None
    mirrors: list[str] = field(default_factory=list)
    # The pool was degraded like this before the change, which may cure it.
    known_trouble: str | None = None
    stuck: list[str] = field(default_factory=list)


def rebuild_advice(pool: str) -> str:
    return f"oc annotate machineosconfig {pool} {pool_state.MCO}/rebuild="


def _build_failed(api: Api, state: Snapshot, name: str, build: str) -> ClusterError:
    pods = api.items(f"/api/v1/namespaces/{machine_configs.NAMESPACE}/pods", labelSelector=f"job-name=build-{build}")
    log = "".join(f"\n{pod_trouble.log_tail(api, pod, BUILD_CONTAINER)}\n" for pod in pods[-1:])
    message = f"The build {build} of pool {name}'s image failed: {state.build_failure}. No node was given it.{log}"
    fix = (
        f"See `oc logs -n {machine_configs.NAMESPACE} job/build-{build} -c {BUILD_CONTAINER}`. "
        f"Change a setting and run again, or build the same again with `{rebuild_advice(name)}`."
    )
    return ClusterError("layer_build_failed", message, fix)


def _require_health(api: Api, state: Snapshot, goal: Goal) -> None:
    name = state.pool["metadata"]["name"]
    if state.build and state.build_failure:
        raise _build_failed(api, state, name, state.build["metadata"]["name"])
    if state.pool["spec"].get("paused"):
        fix = "Set its spec.paused to false, and run again."
        raise ClusterError("pool_paused", f"The pool {name} was paused, so its nodes are not updated.", fix)
    # The message lists the nodes, and loses one as each recovers.
    if state.degraded and not all(part in (goal.known_trouble or "") for part in state.degraded.split(", Node ")):
        fix = (
            "It updates no further node meanwhile. Correct the cause, and run again. "
            f"`oc describe machineconfigpool {name}` says more."
        )
        raise ClusterError("pool_degraded", f"The pool {name} is degraded: {state.degraded}.", fix)


def awaited(api: Api, goal: Goal) -> str | None:
    """What is not done yet. Raises ClusterError if it never will be."""
    if goal.pool:
        pools = [api.call("GET", f"{POOLS}/{goal.pool}")]
    else:
        pools = [pool for pool in api.call("GET", POOLS)["items"] if pool["metadata"]["name"] not in goal.stuck]
    wanted = set(goal.nodes or [])
    nodes = [project_node(node) for node in api.items("/api/v1/nodes") if node["metadata"]["name"] in wanted]
    if lost := sorted(wanted - {node["name"] for node in nodes}):
        return f"the cluster has no Node {lost[0]}"
    news = []
    for state in (machine_configs.snapshot(api, pool) for pool in pools):
        _require_health(api, state, goal)
        target = state.target(goal.pinned, goal.mirrors)
        if isinstance(target, Target):
            left = None if goal.nodes is None else state.unfinished(target, nodes)
        else:
            left = target
        if left:
            earlier = f" (it was degraded before: {state.degraded})" if state.degraded else ""
            news.append(f"pool {state.pool['metadata']['name']}: {left}{earlier}")
    return "; ".join(news) or None


def next_news(
    api: Api, goal: Goal, last: str | None, seconds: float, after_outage: bool = False
) -> dict[str, str | None]:
    """Returns when the work is done, what is awaited differs from `last`, or the time is up."""
    deadline, outage = time.monotonic() + seconds, Outage(api, after_outage, OAUTH_SECONDS)
    while True:
        try:
            now = awaited(api, goal)
        except ClusterError as error:
            # A control-plane node may be rebooting, and an API server that is starting also says 404.
            if not (error.code.startswith("cluster_") and outage.explains(error, time.monotonic())):
                raise
            # A refusal is seen through here, as the next call would start to count anew.
            if time.monotonic() > deadline and not outage.is_timing_refusal:
                return {"awaited": last, "outage": error.message}
        else:
            outage.end()
            if now is None or now != last or time.monotonic() > deadline:
                return {"awaited": now, "outage": None}
        time.sleep(POLL_SECONDS)
