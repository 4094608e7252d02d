"""Empty a cordoned node of the pods that its change would harm."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..._shared.steps import some
from ..api.client import Object
from ..api.errors import ClusterError
from ..api.patient_api import PatientApi, Wait
from ..nodes import controller_place, drain_rules
from ..nodes.drain_rules import PodSummary, Rules

STAYS_BECAUSE = {
    "drain_bare_pod": "has no controller",
    "drain_emptydir": "has emptyDir data",
    controller_place.CODE: "runs this playbook",
}
FINALIZER_FIX = "See why the controller that set the finalizer does not remove it."


@dataclass
class Drain:
    api: PatientApi
    name: str
    rules: Rules
    # Raises once the run may no longer work on the node.
    check: Callable[[], None]

    def _pods(self) -> list[tuple[Object, PodSummary]]:
        self.check()
        return list(drain_rules.describe(self.api, drain_rules.on_node(self.api, self.name)))

    def _goes_on(self, wait: Wait, news: str) -> bool:
        return wait.goes_on(news, self.api, drain_rules.pods_of(self.name))

    def arrivals(self, with_ending: bool) -> list[str]:
        """The pods that keep a drained node from counting as empty."""
        return [
            pod["name"]
            for found, pod in self._pods()
            if drain_rules.blocks_drain(pod, self.rules)
            # One that a broken driver keeps from ending must not keep that driver from being replaced.
            and not drain_rules.is_probe(found)
            and (with_ending or not found["metadata"].get("deletionTimestamp"))
            # It would come back after every eviction.
            and (pod["uses_gpu"] or not drain_rules.tolerates_cordon(found))
        ]

    def refuse_obstacles(self) -> None:
        """A long run outlives its plan."""
        self._refuse([pod for _found, pod in self._pods() if not drain_rules.is_awaited(pod, self.rules)])

    def _refuse(self, pods: list[PodSummary]) -> None:
        needed = [pod for pod in pods if drain_rules.blocks_drain(pod, self.rules)]
        if found := drain_rules.obstacles(needed, self.rules):
            codes, messages, fixes = zip(*found, strict=True)
            raise ClusterError(codes[0], f"{self.name} cannot be drained. {' '.join(messages)}", " ".join(fixes))

    def await_jobs(self, timeout: int) -> None:
        wait = Wait(self.api.say, timeout)
        while jobs := [pod["name"] for _found, pod in self._pods() if drain_rules.is_awaited(pod, self.rules)]:
            if not self._goes_on(wait, f"waiting for {some(jobs)} to finish"):
                message = f"On {self.name}, {some(jobs)} did not finish within {timeout} seconds."
                raise ClusterError("drain_timeout", message, "Run again later, or raise gpu_drain_wait_timeout.")

    def evict(self, timeout: int) -> list[str]:
        """Returns the names of the evicted pods once they are gone."""
        wait, evicted, spared = Wait(self.api.say, timeout), dict[str, str](), set[str]()
        while True:
            pods = [(found, pod) for found, pod in self._pods() if drain_rules.must_go(pod, self.rules)]
            if not evicted:
                self._refuse([pod for _found, pod in pods])
            left, is_needed = [], False
            for found, pod in pods:
                uid, may_stay = found["metadata"]["uid"], drain_rules.may_stay(pod, self.rules)
                if uid in spared:
                    continue
                refusal = None if found["metadata"].get("deletionTimestamp") else self._evict(found, pod)
                # A budget that only needs time gets it.
                if refusal and may_stay and (pod["obstacles"] or not pod["budgets"]):
                    spared.add(uid)
                    continue
                if not refusal:
                    evicted[uid] = pod["name"]
                ending = drain_rules.with_finalizers(pod) if pod["finalizers"] else f"{pod['name']} (ending)"
                left.append(refusal or ending)
                is_needed = is_needed or not may_stay
            if left and self._goes_on(wait, f"evicting {some(left)}"):
                continue
            if not is_needed:
                return sorted(set(evicted.values()))
            message = f"{self.name} was not drained within {timeout} seconds. Still there: {some(left)}."
            fix = "See to it that the budgets can spare these pods and that they end, or raise gpu_drain_timeout."
            is_held = any(pod["finalizers"] for _found, pod in pods)
            raise ClusterError("drain_timeout", message, f"{FINALIZER_FIX} {fix}" if is_held else fix)

    def _evict(self, found: Object, pod: PodSummary) -> str | None:
        """Why it stays for now. A budget can look hopeless while an evicted pod's successor is yet to be made."""
        for code in pod["obstacles"]:
            if code in STAYS_BECAUSE and code not in self.rules["waived"]:
                return f"{pod['name']} ({STAYS_BECAUSE[code]})"
        metadata = {key: found["metadata"][key] for key in ("name", "namespace")}
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": metadata,
            # A StatefulSet's next pod has the same name, on another node.
            "deleteOptions": {"preconditions": {"uid": found["metadata"]["uid"]}},
        }
        try:
            self.api.call("POST", "/api/v1/namespaces/{namespace}/pods/{name}/eviction".format(**metadata), body)
        except ClusterError as error:
            if error.status == 404:
                return None
            if "NamespaceTerminating" in error.causes:
                return f"{pod['name']} (its namespace is being deleted)"
            if error.code != "cluster_error":
                raise
            is_budget = pod["budgets"] and error.status in (429, 500)
            return drain_rules.with_budgets(pod) if is_budget else f"{pod['name']} ({error.said.rstrip('.')})"
        return None
