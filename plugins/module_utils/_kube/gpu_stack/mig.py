"""Ask the operator's MIG manager for a profile on one node, and wait for its answer.

The labels and their order are those of pkg/mig/reconfigure in NVIDIA/mig-parted.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from ..api.client import Api, Object
from ..api.errors import ClusterError
from ..api.outage import Outage
from ..nodes import pod_trouble

PROFILE, STATE = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
DISABLED, PAUSED = "all-disabled", "paused-for-mig-change"
MANAGER = "app=nvidia-mig-manager"
# On the Node from the request until the manager's success, so that a later run can still roll back.
RECORD, RECORD_FORMAT = "gpufleet.nvidia/mig-change", 1
POLL_SECONDS = 1.0
# The state does not say which profile it is about, and a manager that has just started first reports on the old one.
# So an answer must stand for a while, and for longer if the manager was never seen at work.
STANDS_SECONDS, STANDS_UNSEEN_SECONDS = 3, 15


def is_settled(labels: dict[str, str], annotations: dict[str, str], profile: str) -> bool:
    states = ("success", None) if profile == DISABLED else ("success",)
    return (labels.get(PROFILE) or DISABLED) == profile and labels.get(STATE) in states and RECORD not in annotations


@dataclass
class Change:
    api: Api
    node: str
    namespace: str
    profile: str
    timeout: int

    def read(self) -> tuple[dict[str, str], dict[str, str]]:
        metadata = self.api.call("GET", f"/api/v1/nodes/{self.node}")["metadata"]
        return metadata.get("labels", {}), metadata.get("annotations", {})

    def run(self, previous: str, may_reboot: bool) -> bool:
        """Whether the profile is in place. False asks for a reboot, which only `may_reboot` allows."""
        deadline = time.monotonic() + self.timeout
        self._await_first_report(deadline)
        self._ask(self._running_manager(deadline), previous)
        if self._answer(deadline) == "success":
            self._patch({"annotations": {RECORD: None}})
            return True
        if may_reboot:
            return False
        fix = "Stop what holds the GPUs, or correct gpu_sharing_mig_profile, and run again."
        raise ClusterError("mig_failed", f"The MIG manager could not apply {self._what}.{self._last_words()}", fix)

    @property
    def _what(self) -> str:
        return f"{self.profile} on {self.node}"

    def _patch(self, metadata: Object) -> None:
        self.api.patch(f"/api/v1/nodes/{self.node}", {"metadata": metadata})

    def _managers(self) -> list[Object]:
        query = {"labelSelector": MANAGER, "fieldSelector": f"spec.nodeName={self.node}"}
        pods = self.api.items(f"/api/v1/namespaces/{self.namespace}/pods", **query)
        return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]

    def _running_manager(self, deadline: float) -> Object:
        while not (pods := self._managers()) or not pod_trouble.is_ready(pods[0]):
            if time.monotonic() > deadline:
                found = pod_trouble.explain(self.api, pods[0]).text if pods else "it has no pod there"
                message = f"{self._what} was not asked for, because the MIG manager does not run: {found}."
                fix = "Check the node's labels nvidia.com/mig.capable and nvidia.com/gpu.deploy.mig-manager."
                raise ClusterError("mig_failed", message, fix)
            time.sleep(POLL_SECONDS)
        return pods[0]

    def _await_first_report(self, deadline: float) -> None:
        """A manager reports on the label that it finds. One that never has would not take the node back either."""
        while True:
            self._running_manager(deadline)
            labels, annotations = self.read()
            if not labels.get(PROFILE) or STATE in labels or RECORD in annotations:
                return
            if time.monotonic() > deadline:
                message = f"{self._what} was not asked for, because the MIG manager has never set {STATE}."
                raise ClusterError("mig_failed", message + self._last_words(), "See its log, and run again.")
            time.sleep(POLL_SECONDS)

    def _ask(self, manager: Object, previous: str) -> None:
        labels, _annotations = self.read()
        record = {"annotations": {RECORD: json.dumps({"format": RECORD_FORMAT, "previous": previous})}}
        is_asked = labels.get(PROFILE) == self.profile
        if is_asked and labels.get(STATE) in ("pending", "rebooting", "success"):
            self._patch(record)
            return
        # In one write, so that the last change's state is never seen beside this profile.
        self._patch(record | {"labels": {PROFILE: self.profile, STATE: None}})
        if is_asked:
            # It acts only when it starts and when the label changes.
            self.api.call("DELETE", f"/api/v1/namespaces/{self.namespace}/pods/{manager['metadata']['name']}")

    def _answer(self, deadline: float) -> str:
        labels: dict[str, str] = {}
        last, since, stands = None, time.monotonic(), STANDS_UNSEEN_SECONDS
        outage = Outage(self.api)
        while time.monotonic() <= deadline:
            try:
                labels, _annotations = self.read()
            except ClusterError as error:
                # The manager may stop the kubelet or reboot the node, which may also serve the API.
                if error.status == 404 or not outage.explains(error, time.monotonic()):
                    raise
            else:
                outage.end()
                if labels.get(PROFILE) != self.profile:
                    message = f"Someone else set {PROFILE}={labels.get(PROFILE)} in place of {self._what}."
                    raise ClusterError("mig_failed", message, "Stop that, or unset gpu_sharing_mig_profile.")
                state = labels.get(STATE)
                if state != last:
                    last, since = state, time.monotonic()
                if state in ("pending", "rebooting"):
                    stands = STANDS_SECONDS
                elif state in ("success", "failed") and time.monotonic() - since >= stands:
                    return state
            time.sleep(POLL_SECONDS)
        if last in ("success", "failed"):
            return last
        raise self._too_late(labels)

    def _too_late(self, labels: dict[str, str]) -> ClusterError:
        message = f"{self._what} is not in place after {self.timeout} seconds: {STATE} is {labels.get(STATE, 'unset')}."
        if paused := sorted(name for name, value in labels.items() if value == PAUSED):
            message += f" The node offers no GPU while these labels are {PAUSED}: {', '.join(paused)}."
        fix = (
            "A MIG manager that has given up waits for ever. Stop what holds the GPUs, restart it with `kubectl delete "
            f"pod -n {self.namespace} -l {MANAGER} --field-selector spec.nodeName={self.node}`, and run again. "
            "If it is only slow, raise gpu_verify_timeout."
        )
        return ClusterError("mig_failed", message + self._last_words(), fix)

    def _last_words(self) -> str:
        logs = (pod_trouble.log_tail(self.api, pod, pod["spec"]["containers"][0]["name"]) for pod in self._managers())
        return "".join(f"\n    {line}" for log in logs for line in log.splitlines()) + "\n"
