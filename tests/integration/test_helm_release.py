"""helm_release against the real API server and registry, with both Helms."""

import base64
import json
import shutil
import subprocess
import time

import pytest
from lab import charts, cluster, registry, repositories
from lab.paths import API_SERVER, CHART, REGISTRY, RUN, STANDINS, WEB, WEB_ROOT
from lab.processes import LabError, run, wait_for
from support.ansible_runs import module

POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterpolicies.nvidia.com"
VALUES = {"driver": {"enabled": False}}
PASSWORD = registry.LOGIN["password"]
HOOK = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "never-ends", "annotations": {"helm.sh/hook": "pre-install,pre-upgrade"}},
    "spec": {
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": f"{REGISTRY}/a:1"}]}}
    },
}


class Release:
    count = 0

    def __init__(self, api, helm):
        Release.count += 1
        self.api, self.helm, self.namespace = api, helm, f"case-{Release.count}"
        self.chart = charts.package()
        api.call("DELETE", POLICY)
        api.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def __call__(self, **options):
        defaults = {"name": "op", "namespace": self.namespace, "chart": str(self.chart), "values": VALUES}
        return module("helm_release", **defaults | {"binary_path": self.helm} | options)

    def history(self):
        return [
            entry["status"] for entry in json.loads(run(self.helm, "history", "op", "-n", self.namespace, "-o", "json"))
        ]

    def abandon(self):
        """Kill Helm while it waits for a hook, as a lost controller would."""
        (RUN / "hook.json").write_text(json.dumps({"extraObjects": [HOOK]}))
        command = [self.helm, "upgrade", "--install", "op", self.chart, "-n", self.namespace, "-f", RUN / "hook.json"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as helm:
            wait_for("the hook", lambda: self.api.get(f"/apis/batch/v1/namespaces/{self.namespace}/jobs/never-ends"))
            helm.kill()


@pytest.fixture(params=["helm3", "helm"], ids=["helm3", "helm4"])
def release(request, api):
    return Release(api, request.param)


@pytest.fixture
def helm4_release(api):
    return Release(api, "helm")


def test_check_mode_then_install_repeat_and_change(release, api):
    api.call("DELETE", CRD)
    wait_for("the CRD to go", lambda: not api.get(CRD))
    checked = release(check=True)
    assert checked["changed"]
    assert "+kind: ClusterPolicy" in checked["diff"]["prepared"]
    assert not api.get(CRD)
    assert not api.items(f"/api/v1/namespaces/{release.namespace}/secrets")

    assert release()["changed"]
    assert api.get(POLICY)["spec"]["driver"]["enabled"] is False
    repeat = release()
    assert (repeat["changed"], repeat["changes"], repeat["diff"]["prepared"]) == (False, [], "")
    assert release.history() == ["deployed"]

    values = VALUES | {"nfd": {"enabled": False}, "toolkit": {"version": "v9"}}
    changed = release(values=values)
    assert "delete DaemonSet/op-node-feature-discovery-worker" in changed["changes"]
    assert "-    version: v1.20.0\n+    version: v9\n" in changed["diff"]["prepared"]
    assert api.get(POLICY)["spec"]["toolkit"]["version"] == "v9"
    assert not release(values=values)["changed"]


def test_edits_by_hand_are_noticed_and_undone(release, api):
    release()
    wanted = api.get(POLICY)["spec"]
    deployment = f"/apis/apps/v1/namespaces/{release.namespace}/deployments/gpu-operator"
    api.patch(POLICY, {"spec": {"driver": {"enabled": True, "kernelModuleType": "open"}}})
    api.patch(deployment, {"spec": {"replicas": 0}})
    assert release(check=True)["changes"] == [
        "update ClusterPolicy/cluster-policy (spec.driver.enabled, spec.driver.kernelModuleType)",
        "update Deployment/gpu-operator (spec.replicas)",
    ]
    assert release()["changed"]
    assert (api.get(POLICY)["spec"], api.get(deployment)["spec"]["replicas"]) == (wanted, 1)

    api.call("DELETE", POLICY)
    assert release()["changes"] == ["create ClusterPolicy/cluster-policy"]
    assert not release()["changed"]


def test_an_old_crd_is_updated_before_it_can_drop_a_field(release, api):
    release()
    crd = api.get(CRD)
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["driver"][
        "properties"
    ]["kernelModuleType"]
    api.call("PUT", CRD, crd)
    result = release(values={"driver": {"kernelModuleType": "open"}}, chart=str(charts.package("v26.7.1")))
    assert "move gpu-operator from v26.7.0 to v26.7.1" in result["changes"]
    assert api.get(POLICY)["spec"]["driver"]["kernelModuleType"] == "open"


def test_abandoned_and_failed_releases_are_recovered(release, api):
    release.abandon()
    assert release.history() == ["pending-install"]
    assert "recover the release from pending-install" in release(pending_timeout=0)["changes"]
    assert release.history()[-1] == "deployed"
    api.call("DELETE", f"/apis/batch/v1/namespaces/{release.namespace}/jobs/never-ends?propagationPolicy=Background")

    started = time.monotonic()
    release.abandon()
    assert release.history()[-1] == "pending-upgrade"
    assert release(pending_timeout=12)["changes"][0] == "recover the release from pending-upgrade"
    assert time.monotonic() - started > 11, "a release that may still be at work must be waited for"

    failure = release(values={"extraObjects": [HOOK]}, timeout=1)
    assert failure["failed"]
    assert "pre-upgrade hooks failed" in failure["msg"]
    assert release()["changes"][0] == "recover the release from failed"
    assert release.history()[-1] == "deployed"


@pytest.mark.parametrize("first", ["helm3", "helm"])
def test_a_release_made_by_hand_with_either_helm_is_taken_over_by_the_other(first, api):
    release = Release(api, {"helm3": "helm", "helm": "helm3"}[first])
    run(first, "install", "op", release.chart, "-n", release.namespace, "--set", "driver.enabled=false")
    assert not release()["changed"]
    api.patch(POLICY, {"spec": {"toolkit": {"version": "patched"}}})
    assert release(binary_path="helm", values={"toolkit": {"version": "v9"}})["changed"]
    assert api.get(POLICY)["spec"]["toolkit"]["version"] == "v9"


def test_helm_4_installs_a_chart_that_renders_a_null(helm4_release, api):
    package = str(charts.package("v25.3.4"))
    assert helm4_release(chart=package).get("msg") is None
    assert "plugin" not in api.get(POLICY)["spec"]["validator"]
    assert not helm4_release(chart=package)["changed"]

    api.call("DELETE", POLICY)
    with pytest.raises(LabError, match=r"spec\.validator\.plugin"):
        run("helm", "upgrade", "op", package, "-n", helm4_release.namespace, "--server-side=true")


def mirrored(password=PASSWORD):
    logins = {"mirror.test": password, "samples.test": "sample-s3cret", "charts.test": "chart-s3cret"}
    return {
        "registry_mirrors": {REGISTRY: "mirror.test/lab"},
        "registries": {host: {"username": "robot", "password": secret} for host, secret in logins.items()},
        "pull_secret": "pull",
        "pull_secret_images": ["samples.test/cuda:1"],
    }


def test_a_pull_secret_is_made_kept_and_removed(helm4_release, api):
    release, path = helm4_release, f"/api/v1/namespaces/{helm4_release.namespace}/secrets/pull"
    described = "Secret/pull (logins for mirror.test, samples.test)"

    def stored():
        config = json.loads(base64.b64decode(api.get(path)["data"][".dockerconfigjson"]))
        return {host: base64.b64decode(login["auth"]).decode() for host, login in config["auths"].items()}

    checked = release(check=True, **mirrored())
    assert f"create {described}\n" in checked["diff"]["prepared"]
    assert not api.get(path)

    installed = release(**mirrored())
    assert stored() == {"mirror.test": f"robot:{PASSWORD}", "samples.test": "robot:sample-s3cret"}
    workloads = f"/apis/apps/v1/namespaces/{release.namespace}"
    for name in ("deployments/gpu-operator", "daemonsets/op-node-feature-discovery-worker"):
        pod = api.get(f"{workloads}/{name}")["spec"]["template"]["spec"]
        assert pod["imagePullSecrets"] == [{"name": "pull"}]
        assert pod["containers"][0]["image"].startswith("mirror.test/lab/")
    assert api.get(POLICY)["spec"]["validator"]["imagePullSecrets"] == ["pull"]
    assert not release(**mirrored())["changed"]

    rotated = release(**mirrored("new-s3cret"))
    assert (rotated["changes"], stored()["mirror.test"]) == ([f"update {described}"], "robot:new-s3cret")
    seen = json.dumps([checked, installed, rotated]) + run("helm", "get", "all", "op", "-n", release.namespace)
    for secret in ("s3cret", api.get(path)["data"][".dockerconfigjson"], base64.b64encode(b"robot:").decode()):
        assert secret not in seen
    api.call("DELETE", path)
    assert release(**mirrored())["changes"] == [f"create {described}"]
    assert release.history() == ["deployed"]

    assert "delete Secret/pull" in release()["changes"]
    assert not api.get(path)
    assert "imagePullSecrets" not in api.get(POLICY)["spec"]["validator"]


def test_someone_elses_secret_is_neither_overwritten_nor_deleted(helm4_release, api):
    secrets = f"/api/v1/namespaces/{helm4_release.namespace}/secrets"
    theirs = api.call("POST", secrets, {"metadata": {"name": "pull"}, "stringData": {"a": "b"}})
    assert "/pull exists, and was not made for the release op" in helm4_release(**mirrored())["msg"]
    assert helm4_release(pull_secret="pull")["changed"]
    assert api.get(f"{secrets}/pull") == theirs


@pytest.fixture(scope="module")
def chart_servers(api):
    package = charts.package()
    run("helm", "push", "--plain-http", package, f"oci://{REGISTRY}/charts")
    (RUN / "htpasswd").write_text(registry.HTPASSWD)
    shutil.copy(cluster.CERTIFICATE, RUN / "registry.crt")
    registry.start("private-registry", "127.0.0.1:5443", (cluster.CERTIFICATE, cluster.PRIVATE_KEY), RUN / "htpasswd")
    repositories.start()
    (WEB_ROOT / "charts").mkdir()
    for file in (package, charts.package("v26.7.1")):
        shutil.copy(file, WEB_ROOT / "charts")
    run("helm", "repo", "index", WEB_ROOT / "charts")


LOGIN = {"username": "robot", "password": PASSWORD, "ca_file": str(RUN / "registry.crt")}
SOURCES = {
    "repository": (f"{WEB}/charts/", {}),
    "oci": (f"oci://{REGISTRY}/charts/gpu-operator", {REGISTRY: {"plain_http": True}}),
    "oci with tls and login": ("oci://127.0.0.1:5443/charts/gpu-operator", {"127.0.0.1:5443": LOGIN}),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_kind_of_chart_source(release, chart_servers, source):
    chart, registries = SOURCES[source]
    result = release(chart=chart, registries=registries, chart_version="v26.7.0")
    assert (result.get("msg"), result["chart_version"], release.history()) == (None, "v26.7.0", ["deployed"])
    assert PASSWORD not in json.dumps(result)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"values": {"cdi": {"nriPluginEnabled": True}, "toolkit": {"enabled": False}}},
            "NRI needs the operator's own",
        ),
        ({"values": {"driver": {"version": 580}}}, "spec.driver.version must be of type string"),
        ({"chart": f"{WEB}/charts", "chart_version": "v1.2.3"}, "v1.2.3"),
        ({"chart": f"{WEB}/nothing"}, "404"),
        ({"chart": str(STANDINS / "chart")}, "a chart's source folder"),
        ({"chart": str(STANDINS / "cuda-sample")}, "not a chart package"),
        ({"chart_version": "v25.3.4"}, "holds v26.7.0"),
        ({"registry_mirrors": {REGISTRY: "https://mirror.test"}}, "'https://mirror.test' is not host[:port][/path]"),
        ({"pull_secret": "My Secret"}, "cannot be the name of a Secret"),
    ],
)
def test_what_cannot_work_fails_in_check_mode_too(release, chart_servers, options, cause):
    assert cause in release(check=True, **options)["msg"]


def test_secrets_reach_the_cluster_and_no_output_or_command_line(helm4_release, api):
    spy = RUN / "spying-helm"
    spy.write_text(f'#!/bin/sh\necho "$@" >> {RUN}/helm-arguments\nexec helm "$@"\n')
    spy.chmod(0o755)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "first-s3cret"}}
    env = [{"name": "API_TOKEN", "value": "second-s3cret"}, {"name": "NOTE", "value": "{{ a }} $(b), é 🙂"}]
    values = {"extraObjects": [secret], "driver": {"env": env}}
    token = cluster.credentials()["token"]
    awx = {"K8S_AUTH_HOST": API_SERVER, "K8S_AUTH_API_KEY": token, "K8S_AUTH_SSL_CA_CERT": str(cluster.CERTIFICATE)}
    result = helm4_release(values=values, binary_path=str(spy), env=awx | {"KUBECONFIG": "/nonexistent"})
    seen = json.dumps(result) + (RUN / "helm-arguments").read_text()
    assert result["changed"]
    assert "s3cret" not in seen
    assert token not in seen
    assert api.get(POLICY)["spec"]["driver"]["env"] == env
    stored = api.get(f"/api/v1/namespaces/{helm4_release.namespace}/secrets/s")["data"]["key"]
    assert base64.b64decode(stored) == b"first-s3cret"
    assert not helm4_release(values=values)["changed"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"context": "no-rights"}, 'User "lab-nobody" cannot list'),
        ({"context": "absent"}, "absent"),
        ({"host": "https://127.0.0.1:1"}, "Cannot reach the cluster at https://127.0.0.1:1"),
        ({"api_key": "wrong"}, "Unauthorized"),
        ({"kubeconfig": str(CHART)}, "is not a kubeconfig file"),
        ({"host": API_SERVER, "api_key": "wrong", "validate_certs": False}, "Unauthorized"),
        ({"host": API_SERVER, "api_key": "wrong"}, "certificate verify failed"),
    ],
)
def test_bad_credentials_are_named(helm4_release, options, cause):
    assert cause in helm4_release(**options)["msg"]
