"""Whom the cluster takes a run for, which rights its steps need, and planning without the right to dry runs."""

import base64
import json
import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api import credentials, identity
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import overlay, schema
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import PlatformWork
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import access
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.fleet import FleetPlan, PlannedRelease
from support.planning import gpu_release

ACCOUNT = "system:serviceaccount:gpufleet:reader"
CLUSTER = {"is_saved": False, "namespace_labels": None, "nodes": {"a": {"gpu_pods": ["team/job"]}}}


def jwt(claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def configuration(**options):
    return credentials.load(dict.fromkeys(CONNECTION) | {"host": "https://127.0.0.1:1", "api_key": "x"} | options)


@pytest.mark.parametrize(
    ("version", "status", "asked", "found"),
    [
        ("v1.34.3+k3s1", 201, ["v1"], "reviewed"),
        ("v1.27.9", 201, ["v1beta1"], "reviewed"),
        ("v1.26.0", 201, [], ACCOUNT),
        ("v1.30.0", 403, ["v1"], ACCOUNT),
    ],
)
def test_the_server_is_asked_once_if_it_can_be(version, status, asked, found):
    versions = []

    def call(_method, path, _body):
        versions.append(path.split("/")[3])
        if status != 201:
            raise ClusterError("cluster_denied", "No.", status=status)
        return {"status": {"userInfo": {"username": "reviewed"}}}

    api = SimpleNamespace(call=call, configuration=configuration(api_key=jwt({"sub": ACCOUNT})))
    assert (identity.of(api, version), versions) == (found, asked)


@pytest.mark.parametrize("token", ["", "sha256~opaque", "a.b.c", jwt({"sub": "1234"}), jwt({}), jwt([])])
def test_only_a_service_accounts_token_names_its_user(token):
    assert identity.claimed({"token": token}) is None


def test_a_certificate_names_its_user(tmp_path):
    files = "-keyout", tmp_path / "key", "-out", tmp_path / "pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /O=ops/CN=jo"
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    assert identity.claimed({"client-certificate": tmp_path / "pem", "token": jwt({"sub": ACCOUNT})}) == "jo"


def test_a_blank_ca_and_a_pasted_token_mean_what_they_say(tmp_path):
    (tmp_path / "ca").touch()
    loaded = configuration(api_key="token\n", ca_cert=str(tmp_path / "ca"), validate_certs=True)
    assert (loaded.ssl_ca_cert, loaded.verify_ssl) == (None, True)
    assert credentials.as_kubeconfig(loaded)["users"][0]["user"] == {"token": "token"}


def needs(nodes=(), desired=None, **actions):
    releases = [PlannedRelease(desired)] if desired else []
    return access.needs(FleetPlan(nodes=list(nodes), releases=releases, okd=PlatformWork(actions=actions)), CLUSTER)


def test_a_converged_fleet_needs_no_right():
    assert needs([NodePlan("a", "a")], gpu_release()) == []


def test_a_drain_needs_evictions_where_the_gpu_pods_are():
    def of(is_draining):
        return needs([NodePlan("a", "a", disruption="reboot", drain={"enabled": is_draining})])

    assert ["create", "coordination.k8s.io", "leases", "kube-system"] in of(False)
    assert [right for right in of(True) if right not in of(False)] == [["create", "", "pods/eviction", "team"]]


def test_labels_and_okd_objects_need_their_own_rights():
    policy = {"apiVersion": "operator.openshift.io/v1alpha1", "kind": "ImageContentSourcePolicy", "metadata": {}}
    desired = gpu_release(labels={"namespaces/x": {}, "nodes/a": {}}, creates_namespace=True)
    assert needs(desired=desired, mirror_sets=[policy]) == [
        ["patch", "operator.openshift.io", "imagecontentsourcepolicies", ""],
        ["create", "", "namespaces", ""],
        ["patch", "", "nodes", ""],
    ]


def test_a_missing_escalate_only_warns():
    escalate = ["escalate", "rbac.authorization.k8s.io", "clusterroles", ""]
    doubtful, denied = access.verdict([escalate]), access.verdict([escalate, ["create", "", "secrets", "x"]])
    assert (doubtful.blockers, len(doubtful.warnings)) == ([], 1)
    assert denied.blockers[0].message.endswith("lack: create secrets in x.")
    assert access.verdict([]).warnings == []


def test_the_servers_own_spelling_is_no_difference():
    mine = {"name": "a", "env": [{"name": "E", "value": ""}], "resources": {"limits": {"cpu": 0.5}}}
    stored = {
        "name": "a",
        "env": [{"name": "E"}],
        "resources": {"limits": {"cpu": "500m"}},
        "imagePullPolicy": "Always",
    }
    live = {"spec": {"containers": [{"name": "sidecar"}, stored]}, "data": {"key": "dmFsdWU="}}
    manifest = {"spec": {"containers": [mine], "hostNetwork": False}, "stringData": {"key": "value"}}
    assert overlay.applied(live, manifest) == live


def test_a_changed_field_is_one():
    live = {"spec": {"replicas": 1, "args": ["a", "b"], "limits": {"cpu": "1"}, "kept": 1}}
    wanted = {"replicas": 0, "args": ["a"], "limits": {"cpu": "2"}, "added": True}
    assert overlay.applied(live, {"spec": wanted}) == {"spec": wanted | {"kept": 1}}


def test_a_custom_resource_is_defaulted_and_pruned():
    inner = {"properties": {"on": {"type": "boolean", "default": True}}}
    fields = {"one": inner, "absent": inner, "many": {"items": inner}, "free": {"additionalProperties": True}}
    given = {"one": {"on": None, "unknown": 1}, "many": [{"on": False}], "free": {"any": {"thing": 1}}}
    assert schema.as_stored(given, {"properties": fields}) == given | {"one": {"on": True}}
