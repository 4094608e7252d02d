"""Take a Subscription to one release: approve that release's InstallPlan and no other, and wait for its CSV."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ..api.client import Api, Object
from ..api.errors import ClusterError
from . import catalog

POLL_SECONDS = 0.5
# OLM tries again, and a catalog's pod that restarts is enough to fail one resolution.
FAILING_SECONDS = 90
SUBSCRIPTION_FAILURES = ("ResolutionFailed", "BundleUnpackFailed")
RETRY = "Correct that and run again."


@dataclass(frozen=True)
class Obstacle:
    text: str
    is_failure: bool = False


def _said(status: Object, name: str) -> str:
    return ": ".join(str(part).rstrip(". ") for part in (name, status.get("reason"), status.get("message")) if part)


class Install:
    def __init__(self, api: Api, namespace: str, subscription: str, csv: str) -> None:
        self.api, self.namespace, self.csv = api, namespace, csv
        self.subscription = f"{catalog.collection(namespace, 'subscriptions')}/{subscription}"
        self.may_discard = True

    def wait(self, timeout: int) -> Object:
        """The CSV, once it has succeeded."""
        started = failing_since = time.monotonic()
        while True:
            csv = self.api.get(f"{catalog.collection(self.namespace, 'clusterserviceversions')}/{self.csv}")
            if csv and csv.get("status", {}).get("phase") == "Succeeded":
                return csv
            obstacle, now = self._advance(csv), time.monotonic()
            if not obstacle.is_failure:
                failing_since = now
            if now - started > timeout or now - failing_since > FAILING_SECONDS:
                fix = RETRY if obstacle.is_failure else "Run again, or raise gpu_verify_timeout."
                raise self._failure(obstacle.text, fix)
            time.sleep(POLL_SECONDS)

    def _failure(self, text: str, fix: str) -> ClusterError:
        return ClusterError("not_ready", f"OLM has not installed {self.csv} in {self.namespace}. {text}.", fix)

    def _advance(self, csv: Object | None) -> Obstacle:
        status = self.api.call("GET", self.subscription).get("status", {})
        name = status.get("installPlanRef", {}).get("name")
        path = f"{catalog.collection(self.namespace, 'installplans')}/{name}"
        plan = self.api.get(path) if name else None
        if csv:
            return self._installing(csv, plan)
        holding = [found for found in status.get("conditions", []) if found["status"] == "True"]
        # In any other state the reference is to the plan of the release that is installed.
        if name and status.get("state") in ("UpgradePending", "UpgradeFailed"):
            return self._pending(status, path, plan)
        if failed := [found for found in holding if found["type"] in SUBSCRIPTION_FAILURES]:
            return Obstacle(f"The Subscription has {_said(failed[0], failed[0]['type'])}", is_failure=True)
        said = "; ".join(_said(found, found["type"]) for found in holding)
        return Obstacle(f"The Subscription has no InstallPlan for it{said and f' ({said})'}")

    def _installing(self, csv: Object, plan: Object | None) -> Obstacle:
        # The plan goes on after it has created the CSV, which then only says what it lacks.
        if plan and self.csv in plan["spec"]["clusterServiceVersionNames"] and (why := _why_failed(plan)):
            raise self._failure(why, f"Correct that, delete the ClusterServiceVersion {self.csv}, and run again.")
        status = csv.get("status", {})
        return Obstacle(f"The CSV is {_said(status, status.get('phase', 'new'))}", status.get("phase") == "Failed")

    def _pending(self, status: Object, path: str, plan: Object | None) -> Obstacle:
        if plan and self._leads_there(plan):
            if not plan["spec"]["approved"]:
                self._approve(path, plan)
            return Obstacle(f"The InstallPlan {plan['metadata']['name']} is {_phase(plan)}")
        names = plan["spec"]["clusterServiceVersionNames"] if plan else []
        if self.may_discard:
            # Other operators in the namespace may be waiting for the same plan.
            self._discard(status, path if plan and len(names) == 1 else None)
            return Obstacle("The Subscription has no InstallPlan for it")
        if not plan or _phase(plan) == "Complete":
            return Obstacle("The Subscription waits for an InstallPlan that is gone or spent", is_failure=True)
        if why := _why_failed(plan):
            raise self._failure(why, RETRY)
        text = f"It offers {', '.join(names)} instead, which was not approved"
        raise self._failure(text, "Plan again, since the catalog may have changed, or set gpu_operator_version.")

    def _leads_there(self, plan: Object) -> bool:
        if _phase(plan) == "Complete":
            # Unless someone has deleted the CSV that it made.
            return catalog.newest_csv(self.api, self.namespace) is not None
        is_wanted = plan["spec"]["approved"] or self.csv in plan["spec"]["clusterServiceVersionNames"]
        return is_wanted and _phase(plan) != "Failed"

    def _approve(self, path: str, plan: Object) -> None:
        if others := [name for name in plan["spec"]["clusterServiceVersionNames"] if name != self.csv]:
            text = f"The InstallPlan {plan['metadata']['name']} would also install {', '.join(others)}"
            raise self._failure(text, "Approve it yourself if you want that, and run again.")
        self.api.patch(path, {"spec": {"approved": True}})
        self.may_discard = False

    def _discard(self, status: Object, plan: str | None) -> None:
        """Have OLM resolve again, once. It never does while a Subscription refers to a plan that is pending, even if
        that plan is deleted, has failed or is of another channel (nothingToUpdate in its catalog operator).
        """
        self.may_discard, installed = False, status.get("installedCSV")
        before = {"installPlanRef": None, "installplan": None, "currentCSV": installed}
        self.api.patch(f"{self.subscription}/status", {"status": before | {"state": installed and "AtLatestKnown"}})
        if plan:
            self.api.call("DELETE", plan)


def _phase(plan: Object) -> str:
    return str(plan.get("status", {}).get("phase") or "new")


def _why_failed(plan: Object) -> str | None:
    if _phase(plan) != "Failed":
        return None
    status = plan["status"]
    cause = next((found for found in status.get("conditions", []) if found.get("status") == "False"), status)
    return _said(cause, f"The InstallPlan {plan['metadata']['name']} failed")
