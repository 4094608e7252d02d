"""What a cordoned node waits for, and how, on the real API server with its own DaemonSet controller."""

import json
import threading
import time
import uuid

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api, node_named
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import readiness
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance import leases, node_gate, outages
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.node_service import NodeService
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes.operands import DEPLOY
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes.projection import UPGRADE_STATE
from lab import charts, cluster, rbac, virtual_nodes
from lab.paths import KUBECONFIG, RUN
from lab.processes import wait_for
from lab.watcher import is_ready
from support.controller import client
from support.draining import planned

NODES = ["a", "b", "c", "d"]
# From gpu-operator's assets, but the exporter never gets Ready and the plugin is slow to end.
FOR_EVER = {"command": ["sh", "-c"], "args": ["while true; do sleep 86400; done"]}
OPERANDS = {
    "operator-validator": (FOR_EVER, 30),
    "device-plugin": (FOR_EVER, 4),
    "dcgm-exporter": ({"readinessProbe": {"tcpSocket": {"port": 9400}, "initialDelaySeconds": 3600}}, 30),
}
RELEASE = {"app.kubernetes.io/instance": "op"}


def pods(api):
    return {pod["metadata"]["labels"]["app"]: pod for pod in api.items("/api/v1/pods?fieldSelector=spec.nodeName=a")}


def service(name):
    order = planned(survey.survey(client(), "op", "default", "plugin", "default"), name, "drain").actions
    return NodeService(client(), order, uuid.uuid4().hex, lambda: None)


def take(one, limit=1, seconds=0):
    one.claim(limit, outages.Fleet(NODES, RUN / f"census-{one.run}"), "driver 2", seconds, seconds)


def await_pods(seconds, needed_only):
    watched = readiness.Watched("default", "op", nodes_only=True, needed_only=needed_only)
    return readiness.wait(client(), watched, {"a": 1}, time.monotonic() + seconds, 0)


def requests_of(api, monkeypatch):
    made, request = [], api._client.request

    def note(method, path, **more):
        made.append((path, dict(more["query_params"])))
        return request(method, path, **more)

    monkeypatch.setattr(api._client, "request", note)
    return made


@pytest.fixture(scope="module", autouse=True)
def nodes(api):
    for name in NODES:
        labels = {DEPLOY + operand: "true" for operand in OPERANDS if name == "a"}
        virtual_nodes.add(name, wait=False, driver=True, handler=True, labels=labels)
    for name, (more, grace) in OPERANDS.items():
        pod = {
            "nodeSelector": {DEPLOY + name: "true"},
            "terminationGracePeriodSeconds": grace,
            "containers": [{"name": "main", "image": charts.CUDA_SAMPLE} | more],
        }
        template = {"metadata": {"labels": {"app": name} | RELEASE}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        daemon_set = {"metadata": {"name": name, "labels": RELEASE}, "spec": spec}
        api.call("POST", "/apis/apps/v1/namespaces/default/daemonsets", daemon_set)
    virtual_nodes.wait_until_schedulable(*NODES)
    wait_for("the pods", lambda: sum(map(is_ready, pods(api).values())) == 2)
    yield
    virtual_nodes.stop()


def test_every_operand_is_gone_after_the_pause_long_before_the_validators_own_grace_period(api):
    one = service("a")
    take(one)
    one.drain(15, 0)
    assert pods(api) == {}
    one.give_back()


def test_an_exporter_that_is_not_ready_keeps_no_node_cordoned_and_is_found_afterwards():
    assert await_pods(20, needed_only=True) == {"a": {"nvidia.com/gpu": 1}}
    with pytest.raises(ClusterError, match=r"pod dcgm-exporter-\w+ on a"):
        await_pods(1, needed_only=False)


def test_gpus_that_a_node_still_offers_do_not_count_before_its_device_plugin_is_back(api, monkeypatch):
    """Here the scheduler stands in for a DaemonSet controller that is slow."""
    path, gate = "/apis/apps/v1/namespaces/default/daemonsets/device-plugin", [{"name": "example.com/late"}]
    # As a kubelet's last report does.
    monkeypatch.setattr(readiness.offers, "read", lambda *_: ({"a": {"nvidia.com/gpu": 1}}, ""))
    api.patch(path, {"spec": {"template": {"spec": {"schedulingGates": gate}}}})
    wait_for("the plugin to go", lambda: "device-plugin" not in pods(api))
    threading.Timer(1, api.patch, (path, {"spec": {"template": {"spec": {"schedulingGates": None}}}})).start()
    await_pods(20, needed_only=True)
    assert is_ready(pods(api)["device-plugin"])


def test_a_watch_ends_with_the_first_change_since_the_listing_or_with_its_time(api):
    own, unused = client(), node_named("unused")
    unused.read(own)
    began = time.monotonic()
    assert own.watch(unused, 1)
    assert time.monotonic() - began >= 1
    # Before the watch begins.
    api.call("POST", "/api/v1/nodes", {"metadata": {"name": "unused"}})
    api.call("DELETE", "/api/v1/nodes/unused")
    assert own.watch(unused, 60)
    assert time.monotonic() - began < 30


@pytest.mark.parametrize(("user", "may_watch"), [("provisioner", True), ("no-rights", False)])
def test_a_wait_polls_with_credentials_that_may_not_watch(api, monkeypatch, user, may_watch):
    rbac.grant(api, "lab-nobody", ["read"])
    own = Api(dict.fromkeys(CONNECTION) | {"kubeconfig": str(KUBECONFIG), "context": user})
    made, boot_id = requests_of(own, monkeypatch), f"boot-{user}"
    threading.Timer(2, virtual_nodes.update, ["b"], {"boot_id": boot_id}).start()
    node_gate.wait_until_ready(own, "b", 20, None, boot_id)
    assert (sum("watch" in query for _path, query in made) > 1) == may_watch


def test_a_large_cluster_is_listed_once_and_what_goes_out_afterwards_still_counts(api, monkeypatch):
    monkeypatch.setattr(outages, "FEW_NODES", 2)
    own, fleet, other = client(), outages.Fleet(NODES, RUN / "census"), service("a")
    virtual_nodes.update("d", ready=False)
    wait_for("d to go down", lambda: not is_ready(api.get("/api/v1/nodes/d")))
    api.patch("/api/v1/nodes/b", {"spec": {"unschedulable": True}})
    made = requests_of(own, monkeypatch)
    assert fleet.out_of_service(own) == {"b": "cordoned", "d": "not Ready"}
    api.patch("/api/v1/nodes/b", {"spec": {"unschedulable": None}})
    api.patch("/api/v1/nodes/c", {"metadata": {"labels": {UPGRADE_STATE: "upgrade-failed"}}})
    take(other, limit=4)
    assert sorted(fleet.out_of_service(own)) == ["a", "c", "d"]
    assert [query for _path, query in made].count({"limit": 500}) == 1

    other.give_back()
    api.patch("/api/v1/nodes/c", {"metadata": {"labels": {UPGRADE_STATE: None}}})
    virtual_nodes.update("d", ready=True)
    monkeypatch.setattr(outages, "CENSUS_SECONDS", 0)
    wait_for("d to count again", lambda: not fleet.out_of_service(own))


def test_an_idle_lease_is_not_read_and_a_claim_of_the_first_release_on_it_is(api):
    name = leases.name_for("a")
    assert (name in leases.read_all(client()), leases.HELD.read(client())) == (True, [])
    notes = {leases.KEY: json.dumps({"format": 1, "node": "a"})}
    claim = {"metadata": {"labels": {leases.KEY: "true"}, "annotations": notes}, "spec": {"holderIdentity": "old"}}
    cluster.api().patch(f"{leases.COLLECTION}/{name}", claim)
    with pytest.raises(ClusterError, match=r"waited for a \(run old\)"):
        take(service("b"))
