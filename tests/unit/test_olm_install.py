"""Which InstallPlan is approved, and what is said when OLM gets nowhere. Here OLM never reacts."""

import itertools

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.olm import install as olm_install
from support.olm_cluster import NAMESPACE, PACKAGE, ROOT, csv

OLD, WANTED = f"{PACKAGE}.v26.3.3", f"{PACKAGE}.v26.7.0"
PENDING = {"state": "UpgradePending", "installedCSV": OLD, "installPlanRef": {"name": "install-1"}}
FAILED = {"conditions": [{"type": "Installed", "status": "False", "reason": "InstallComponentFailed"}]}
APPROVE, RESET, DELETE = (
    "PATCH installplans/install-1",
    "PATCH subscriptions/ours/status",
    "DELETE installplans/install-1",
)


class Frozen:
    def __init__(self, status, plan=None, installed=None):
        self.writes = []
        self.objects = {"subscriptions/ours": {"status": status}, "installplans/install-1": plan}
        self.objects[f"clusterserviceversions/{WANTED}"] = installed

    def get(self, path):
        return self.objects[path.removeprefix(f"{ROOT}/")]

    def items(self, _path):
        return []

    def call(self, method, path):
        return self.get(path) if method == "GET" else self.writes.append(f"{method} {path.removeprefix(f'{ROOT}/')}")

    def patch(self, path, body):
        self.call("PATCH", path)
        if "spec" in body:
            self.get(path)["spec"] |= body["spec"]


def plan(*names, phase="RequiresApproval", **status):
    spec = {"clusterServiceVersionNames": list(names), "approved": phase != "RequiresApproval"}
    return {"metadata": {"name": "install-1"}, "spec": spec, "status": {"phase": phase, **status}}


def condition(kind, message):
    return {"conditions": [{"type": kind, "status": "True", "message": message}]}


@pytest.mark.parametrize(
    ("cluster", "writes", "said", "waits_to_the_end"),
    [
        ((PENDING, plan(WANTED)), [APPROVE], "install-1 is RequiresApproval", True),
        ((PENDING, plan(f"{PACKAGE}.v26.7.1")), [RESET, DELETE], "v26.7.1 instead, which was not approved", False),
        ((PENDING, plan(WANTED, "nfd.v5")), [], "would also install nfd.v5", False),
        ((PENDING, plan(OLD, "nfd.v5")), [RESET], "instead", False),
        ((PENDING, plan(WANTED, phase="Failed", **FAILED)), [RESET, DELETE], "failed: InstallComponentFailed", False),
        ((PENDING, plan(WANTED, phase="Complete")), [RESET, DELETE], "gone or spent", False),
        ((PENDING, None), [RESET], "gone or spent", False),
        ((PENDING | {"state": "AtLatestKnown"}, plan(OLD, phase="Complete")), [], "has no InstallPlan for it", True),
        ((condition("BundleUnpacking", "Bundle image pull failed."),), [], "(BundleUnpacking: Bundle image", True),
        ((condition("BundleUnpackFailed", "DeadlineExceeded"),), [], "BundleUnpackFailed: DeadlineExceeded", False),
        (({}, None, csv("26.7.0", "Failed", reason="InstallCheckFailed")), [], "Failed: InstallCheckFailed", False),
        (({}, None, csv("26.7.0", "Pending", reason="RequirementsNotMet")), [], "Pending: RequirementsNotMet", True),
        ((PENDING, plan(WANTED, phase="Failed", **FAILED), csv("26.7.0", "Pending")), [], "delete the Clu", False),
    ],
)
def test_an_install_that_gets_nowhere(monkeypatch, cluster, writes, said, waits_to_the_end):
    clock = itertools.count(step=10)

    class Time:
        monotonic, sleep = staticmethod(clock.__next__), staticmethod(lambda _seconds: None)

    monkeypatch.setattr(olm_install, "time", Time)
    api = Frozen(*cluster)
    with pytest.raises(ClusterError) as failure:
        olm_install.Install(api, NAMESPACE, "ours", WANTED).wait(900)
    assert said in str(failure.value)
    assert (api.writes, next(clock) > 900) == (writes, waits_to_the_end)
