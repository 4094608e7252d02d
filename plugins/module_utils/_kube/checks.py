"""Wait until objects in the cluster are as a component needs them."""

from __future__ import annotations

from dataclasses import dataclass

from .api.errors import ClusterError
from .api.libraries import jmespath
from .api.patient_api import PatientApi, Wait


@dataclass(frozen=True)
class Check:
    path: str
    # JMESPath, over the object at that path.
    condition: str
    # What is wrong while it does not hold.
    problem: str


def wait(api: PatientApi, checks: list[Check], timeout: int) -> None:
    waiting = Wait(api.say, timeout)
    while problems := [it.problem for it in checks if not jmespath.search(it.condition, api.get(it.path) or {})]:
        if not waiting.goes_on(f"waiting, as {'; '.join(problems)}"):
            message = f"After {timeout} seconds, {'; '.join(problems)}."
            raise ClusterError("not_ready", message, "Correct that and run again, or raise gpu_verify_timeout.")
