"""Empty a cordoned node of the pods that its change would harm."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..api.client import Object
from ..api.errors import ClusterError
from ..api.patient_api import PatientApi, Wait
from ..nodes import controller_place, tenants
from ..nodes.tenants import Rules, Tenant, some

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

    def _pods(self) -> list[tuple[Object, Tenant]]:
        self.check()
        return list(tenants.describe(self.api, tenants.on_node(self.api, self.name)))

    def arrivals(self, with_ending: bool) -> list[str]:
        """The pods that keep a drained node from counting as empty."""
        return [
            pod["name"]
            for found, pod in self._pods()
            if tenants.must_go(pod, self.rules)
            and not tenants.may_stay(pod, self.rules)
            # One that a broken driver keeps from ending must not keep that driver from being replaced.
            and not tenants.is_probe(found)
            and (with_ending or not found["metadata"].get("deletionTimestamp"))
            # It would come back after every eviction.
            and (pod["uses_gpu"] or not tenants.tolerates_cordon(found))
        ]

    def refuse_obstacles(self) -> None:
        """A long run outlives its plan."""
        self._refuse([pod for _found, pod in self._pods() if not tenants.is_awaited(pod, self.rules)])

    def _refuse(self, pods: list[Tenant]) -> None:
        needed = [pod for pod in pods if tenants.must_go(pod, self.rules) and not tenants.may_stay(pod, self.rules)]
        if found := tenants.obstacles(needed, self.rules):
            codes, messages, fixes = zip(*found, strict=True)
            raise ClusterError(codes[0], f"{self.name} cannot be drained. {' '.join(messages)}", " ".join(fixes))

    def await_jobs(self, timeout: int) -> None:
        wait = Wait(self.api.say, timeout)
        while jobs := [pod["name"] for _found, pod in self._pods() if tenants.is_awaited(pod, self.rules)]:
            if not wait.goes_on(f"waiting for {some(jobs)} to finish"):
                message = f"On {self.name}, {some(jobs)} did not finish within {timeout} seconds."
                raise ClusterError("drain_timeout", message, "Run again later, or raise gpu_drain_wait_timeout.")

    def evict(self, timeout: int) -> list[str]:
        """Returns the names of the evicted pods once they are gone."""
        wait, evicted, spared = Wait(self.api.say, timeout), dict[str, str](), set[str]()
        while True:
            pods = [(found, pod) for found, pod in self._pods() if tenants.must_go(pod, self.rules)]
            if not evicted:
                self._refuse([pod for _found, pod in pods])
            left, is_needed = [], False
            for found, pod in pods:
                uid, may_stay = found["metadata"]["uid"], tenants.may_stay(pod, self.rules)
                if uid in spared:
                    continue
                refusal = None if found["metadata"].get("deletionTimestamp") else self._evict(found, pod)
                # A budget that only needs time gets it.
                if refusal and may_stay and (pod["obstacles"] or not pod["budgets"]):
                    spared.add(uid)
                    continue
                if not refusal:
                    evicted[uid] = pod["name"]
                ending = tenants.with_finalizers(pod) if pod["finalizers"] else f"{pod['name']} (ending)"
                left.append(refusal or ending)
                is_needed = is_needed or not may_stay
            if left and wait.goes_on(f"evicting {some(left)}"):
                continue
            if not is_needed:
                return sorted(set(evicted.values()))
            message = f"{self.name} was not drained within {timeout} seconds. Still there: {some(left)}."
            fix = "See to it that the budgets can spare these pods and that they end, or raise gpu_drain_timeout."
            is_held = any(pod["finalizers"] for _found, pod in pods)
            raise ClusterError("drain_timeout", message, f"{FINALIZER_FIX} {fix}" if is_held else fix)

    def _evict(self, found: Object, pod: Tenant) -> str | None:
        """Why it stays for now. A budget can look hopeless while an evicted pod's successor is yet to be made."""
        if unwaived := [
            code for code in pod["obstacles"] if code in STAYS_BECAUSE and code not in self.rules["waived"]
        ]:
            return f"{pod['name']} ({STAYS_BECAUSE[unwaived[0]]})"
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
            if error.code != "cluster_error" and "being terminated" not in error.message:
                raise
            is_budget = pod["budgets"] and error.status in (429, 500)
            said = error.message.partition(" failed: ")[2].rstrip(".") or "its namespace is being deleted"
            return tenants.with_budgets(pod) if is_budget else f"{pod['name']} ({said})"
        return None
