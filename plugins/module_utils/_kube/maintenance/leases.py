"""The Leases that coordinate runs: for each node that was ever taken, the cluster's step, and the latest failure.

They outlive a run, since another that planned earlier must still learn what has happened meanwhile.
"""

from __future__ import annotations

import hashlib
import json
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ..api.client import FIELD_MANAGER, Api, Object, Selection
from ..api.errors import ClusterError, Tolerating
from ..nodes import progress

NAMESPACE = "kube-system"
COLLECTION = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
# The label that marks them, and the annotation with their notes.
KEY = "gpufleet.nvidia/rolling"
# The label's value is `idle` without a holder. Release 1.0 writes `true` in either case, and selects any value.
HELD = Selection(COLLECTION, labels=f"{KEY}=true")
FAILURE = "gpufleet-failure"
CLUSTER = "gpufleet-cluster"
DURATION_SECONDS = 40
# What a plan keeps of a node that someone was working on.
AT_WORK = "at work"
# docs/formats.md has their keys.
Notes = dict[str, Any]


@dataclass
class Lease:
    name: str
    version: str | None
    holder: str | None
    duration: int
    notes: Notes

    @classmethod
    def of(cls, found: Object) -> Lease:
        metadata, spec = found["metadata"], found.get("spec", {})
        name = metadata["name"]
        remedy = f"While no run is at work, run: kubectl -n {NAMESPACE} delete lease {name}"
        notes = progress.decode(metadata.get("annotations", {}).get(KEY, ""), f"The Lease {name}", remedy)
        duration = spec.get("leaseDurationSeconds", DURATION_SECONDS)
        return cls(name, metadata["resourceVersion"], spec.get("holderIdentity") or None, duration, notes)

    @classmethod
    def blank(cls, name: str) -> Lease:
        return cls(name, None, None, DURATION_SECONDS, {})


@dataclass
class Watch:
    """Tells a live holder by how long its Lease has been seen unchanged, as client-go does it."""

    # Each Lease's version, and when by this clock it first showed.
    _seen: dict[str, tuple[object, float]] = field(default_factory=dict)

    def is_live(self, lease: Lease, outages: int) -> bool:
        """No one could renew it during an outage of the API, so each one starts the time again."""
        state, now = (lease.version, outages), time.monotonic()
        if lease.name not in self._seen or self._seen[lease.name][0] != state:
            self._seen[lease.name] = state, now
        return bool(lease.holder and now < self._seen[lease.name][1] + lease.duration)


def name_for(node: str) -> str:
    """A Node's name may itself be as long as names get."""
    return f"gpufleet-node-{node if len(node) < 200 else hashlib.sha256(node.encode()).hexdigest()}"


def read(api: Api, name: str) -> Lease:
    found = api.get(f"{COLLECTION}/{name}")
    return Lease.of(found) if found else Lease.blank(name)


def read_all(api: Api) -> dict[str, Lease]:
    return {lease.name: lease for lease in map(Lease.of, api.items(COLLECTION, labelSelector=KEY))}


def held(api: Api) -> list[Lease]:
    """Without reading the idle ones, of which there may be one for each node."""
    return [lease for lease in map(Lease.of, HELD.read(api)) if lease.holder]


def write(api: Api, lease: Lease, holder: str | None, **notes: Any) -> bool:
    """False if it has changed since it was read. The time is for people: no run compares it with its own clock."""
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    text = json.dumps(lease.notes | notes | {"format": progress.FORMAT}, sort_keys=True)
    metadata = {"name": lease.name, "labels": {KEY: "true" if holder else "idle"}, "annotations": {KEY: text}}
    spec = {"holderIdentity": holder, "leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
    try:
        if lease.version:
            metadata["resourceVersion"] = lease.version
            api.patch(f"{COLLECTION}/{lease.name}", {"metadata": metadata, "spec": spec})
        else:
            api.call("POST", COLLECTION, {"metadata": metadata, "spec": spec}, fieldManager=FIELD_MANAGER)
    except ClusterError as error:
        if error.status == 409 or (error.status == 404 and lease.version):
            return False
        raise
    return True


def release(api: Api, name: str, run: str, **notes: Any) -> bool:
    """Whether the run held it."""
    was_held = False
    while (lease := read(api, name)).holder == run:
        was_held = True
        if write(api, lease, None, **notes):
            break
    return was_held


def idle(api: Api) -> list[Lease]:
    """The note of a failure stays while any run is at work, as that run may not have seen it yet."""
    found = read_all(api).values()
    is_quiet = not any(lease.holder for lease in found)
    return [lease for lease in found if not lease.holder and (is_quiet or lease.name != FAILURE)]


def delete(api: Api, lease: Lease) -> None:
    with Tolerating(404, 409):
        api.call("DELETE", f"{COLLECTION}/{lease.name}", {"preconditions": {"resourceVersion": lease.version}})
