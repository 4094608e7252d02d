"""The Lease around the cluster's step. Runs take that step one at a time, so one that comes second finds it done."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import TypedDict

from ..api.errors import ClusterError
from ..api.patient_api import PatientApi, Wait
from . import leases


class Claim(TypedDict):
    # A digest of the desired charts and values, under the name that the Lease has for it.
    wish: str
    workflow: str | None
    # The Lease's `turn` when the plan was made.
    seen: str | None


def objection(notes: leases.Notes, claim: Claim) -> ClusterError | None:
    """`notes` are the last holder's. To apply other values over theirs would flip what they have just set."""
    if notes.get("wish") in (None, claim["wish"]):
        return None
    if claim["workflow"] and notes.get("workflow") == claim["workflow"]:
        message = "Another job of this workflow wants another chart version or other values, so the release is left."
        fix = "Run the slices after an unsliced plan job, in one workflow. That gives them all the same values."
        return ClusterError("release_contested", message, fix)
    if notes.get("turn") != claim["seen"]:
        message = "Since this plan was made, another run has given the release another chart version or other values."
        return ClusterError("release_contested", message, "Run again, to plan from what is there now.")
    return None


def take(api: PatientApi, run: str, claim: Claim, patience: int, keep_alive: Callable[[], None]) -> None:
    wait, watch = Wait(api.say, patience), leases.Watch()
    while True:
        keep_alive()
        lease = leases.read(api, leases.CLUSTER)
        if lease.holder == run:
            return
        if watch.is_live(lease, api.outages):
            if not wait.goes_on(f"waiting for run {lease.holder}, which is changing the release"):
                message = f"Run {lease.holder} has been changing the release for more than {patience} seconds."
                raise ClusterError("release_contested", message, "Run again when it has ended.")
        elif problem := objection(lease.notes, claim):
            raise problem
        else:
            leases.write(api, lease, run, wish=claim["wish"], workflow=claim["workflow"], turn=uuid.uuid4().hex)


def release(api: PatientApi, run: str) -> None:
    """With a new `turn`, as a plan that was made during the step has not seen its outcome."""
    leases.release(api, leases.CLUSTER, run, turn=uuid.uuid4().hex)
