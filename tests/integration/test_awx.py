"""The shipped templates through ansible-runner, as the service accounts of awx/rbac. The tests build on each other."""

import base64
import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import yaml
from lab import cluster, rbac
from lab.busy_fleet import driver_of
from lab.hosts import Host
from lab.packages import DRIVER_VERSIONS
from lab.paths import API_SERVER, PROJECT, REGISTRY, RUN
from lab.processes import run, wait_for
from lab.watcher import Watcher
from support import awx_jobs, controller
from support.awx_jobs import DEFINITIONS, TEMPLATES

HOSTS = {name: Host(name, containerd="1.7", nouveau=True) for name in ("awx-a", "awx-b")}
OLD, NEW = DRIVER_VERSIONS[:2]
ACCOUNTS = {"read": "reader", "provision": "provisioner"}
WORKFLOW = DEFINITIONS["workflow"]
NODES = {node["identifier"]: node for node in DEFINITIONS["workflow_nodes"]}
FIRST_ANSWERS = {"gpu_driver_version": OLD, "gpu_allow_reboot": "true", "gpu_max_unavailable": "1"}
PASSWORD = "a-password-{{ 1 }}"
SECRETS = "/api/v1/namespaces/gpu-operator/secrets"
# As in the published chart, they grant what the provisioner does not have itself.
ROLES = [
    {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "operator"}} | fields
    for kind in ("Role", "ClusterRole")
    for fields in (
        {"kind": kind, "rules": [{"apiGroups": [""], "resources": ["services"], "verbs": ["create"]}]},
        {
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": "operator"},
        },
    )
]
job_ids = itertools.count(1)


@pytest.fixture(scope="module", autouse=True)
def started(api, lab_hosts):
    run("kubectl", "apply", *(f"--filename={rbac.FOLDER}/{name}.yml" for name in ACCOUNTS))
    lab_hosts(*HOSTS.values(), join=True)
    wait_for("the tokens", lambda: all(map(token, ACCOUNTS)))


def token(rights):
    secret = cluster.api().get(f"/api/v1/namespaces/gpufleet/secrets/{ACCOUNTS[rights]}")
    return base64.b64decode(secret.get("data", {}).get("token", "")).decode()


def inventory_variables(folder):
    """The lab's, without those that credentials and surveys must supply."""
    lab = yaml.safe_load((PROJECT / "inventories/lab/group_vars/all.yml").read_text())
    supplied = ("gpu_kube", "gpu_registries", "gpu_allow_reboot")
    kept = {name: value for name, value in lab.items() if not name.startswith(supplied)}
    return kept | {"gpu_report_dir": folder, "gpu_operator_values": {"extraObjects": ROLES}}


def launch(name, variables, rights=None, has_ca=True, limit=None, part=(1, 1)):
    template, job_id = TEMPLATES[name], next(job_ids)
    folder = RUN / f"awx-job-{job_id}"
    (folder / "env").mkdir(parents=True)
    bearer = token(rights or template["rights"])
    ca = cluster.CERTIFICATE.read_text() if has_ca else None
    env = awx_jobs.kubernetes_environment(folder / "env", API_SERVER, bearer, ca)
    login = {"host": REGISTRY, "username": "robot", "password": PASSWORD, "plain_http": True}
    variables = variables | awx_jobs.injected(folder / "env", "gpufleet registry", **login) | {"awx_job_id": job_id}
    hosts = awx_jobs.inventory(HOSTS, inventory_variables(str(folder)), *part)
    job = awx_jobs.run(folder, template, hosts, env, variables, limit)
    assert [secret for secret in (bearer, PASSWORD) if secret in job.events + job.output] == []
    return job


def alone(name, rights=None, has_ca=True, limit=None, **answers):
    return launch(name, awx_jobs.answered(TEMPLATES[name], **answers), rights, has_ca, limit)


def in_workflow(identifier, answers, artifacts=None, **options):
    node = NODES[identifier]
    variables = (artifacts or {}) | WORKFLOW["extra_vars"] | awx_jobs.answered(WORKFLOW, **answers)
    variables |= {"awx_workflow_job_id": 1000, "awx_job_launch_type": "workflow"}
    return launch(node["unified_job_template"], variables, node.get("rights"), **options)


def revisions():
    return len(cluster.api().items(f"{SECRETS}?labelSelector=owner%3Dhelm"))


def assert_untouched():
    assert revisions() == 0
    assert not any((host.root / "var/lib/gpufleet").exists() for host in HOSTS.values())


@pytest.fixture(scope="module")
def first_plan():
    return in_workflow("plan", FIRST_ANSWERS).passed()


def test_the_plan_names_the_cluster_and_the_identity(first_plan):
    identity = "system:serviceaccount:gpufleet:provisioner"
    assert first_plan.plan["connection"] == {"server": API_SERVER, "identity": identity, "verified": True}
    assert f"Using {API_SERVER} as {identity}" in first_plan.output


def test_a_plan_that_is_not_the_approved_one_is_refused(first_plan):
    job = in_workflow("apply", FIRST_ANSWERS | {"gpu_driver_version": NEW}, first_plan.artifacts)
    job.failed("plan_changed", f'is "{NEW}", and was approved as "{OLD}"', "Nothing was changed")
    assert job.artifacts["gpufleet_plan"]["blockers"] == ["plan_changed"]
    assert_untouched()


def test_the_reader_is_told_what_it_lacks_before_any_change():
    job = alone("gpufleet provision", "read", **FIRST_ANSWERS).failed("Nothing was changed")
    for right in ("patch nodes", "create leases", "create secrets in gpu-operator", "create clusterpolicies"):
        assert right in job.blocker("cluster_denied")["message"]
    assert_untouched()


def test_two_slices_share_the_limit_and_install_once(api, first_plan):
    def apply(number):
        return in_workflow("apply", FIRST_ANSWERS, first_plan.artifacts, part=(number, 2))

    with Watcher() as watcher, ThreadPoolExecutor() as pool:
        jobs = list(pool.map(apply, (1, 2)))
    for job, name in zip(jobs, HOSTS, strict=True):
        assert f"{name}: 1 allocatable; CUDA sample passed" in job.passed().output
        assert job.artifacts["gpufleet_summary"]["ok"]
    assert (watcher.most_out, watcher.reboots) == (1, dict.fromkeys(HOSTS, 1))
    assert revisions() == 1
    logins = json.loads(base64.b64decode(api.get(f"{SECRETS}/gpufleet-registries")["data"][".dockerconfigjson"]))
    assert base64.b64decode(logins["auths"][REGISTRY]["auth"]).decode() == f"robot:{PASSWORD}"


def test_the_reader_plans_without_a_ca_and_finds_nothing_to_do():
    job = alone("gpufleet plan", has_ca=False, gpu_allow_reboot="false").passed()
    assert job.plan["connection"]["identity"] == "system:serviceaccount:gpufleet:reader"
    assert "certificate is not verified" in job.output
    assert [job.plan["cluster"]["steps"], *map(job.steps, HOSTS)] == [[], [], []]


def test_the_reader_foresees_the_same_steps_without_dry_runs(api):
    values = json.loads(run("helm", "get", "values", "gpu-operator", "--namespace=gpu-operator", "--output=json"))
    del values["driver"]["enabled"]
    values["driver"]["env"] = [{"name": "A", "value": "1"}]
    values["operator"] = values.get("operator", {}) | {"version": "another"}

    def steps(rights):
        env = awx_jobs.kubernetes_environment(RUN, API_SERVER, token(rights), cluster.CERTIFICATE.read_text())
        with mock.patch.dict(os.environ, env):
            preview = controller.preview("gpu-operator", values, gpu_kubeconfig="")
        return [step.text for step in preview["steps"]], preview["driver_changes"]

    foreseen = steps("read")
    assert foreseen == steps("provision")
    assert all(any(kind in step for step in foreseen[0]) for kind in ("ClusterPolicy/", "Deployment/"))


def test_the_whole_workflow_changes_the_driver_and_the_release_without_a_ca(api):
    api.call("DELETE", "/apis/nvidia.com/v1/clusterpolicies/cluster-policy")
    answers = {"gpu_driver_version": NEW, "gpu_allow_reboot": "true", "gpu_max_unavailable": "2"}
    plan = in_workflow("plan", answers, has_ca=False).passed()
    job = in_workflow("apply", answers, plan.artifacts, has_ca=False).passed()
    assert job.artifacts["gpufleet_plan"]["fingerprint"] == plan.artifacts["gpufleet_plan"]["fingerprint"]
    assert [driver_of(host) for host in HOSTS.values()] == [NEW, NEW]
    assert revisions() == 2


def test_rollback_verify_and_doctor():
    alone("gpufleet rollback", limit="awx-a", gpu_allow_reboot="true").passed()
    assert [driver_of(host) for host in HOSTS.values()] == [OLD, NEW]
    verify = alone("gpufleet verify", gpu_verify_timeout=120).passed()
    assert verify.artifacts["gpufleet_verify"]["verified"] == list(HOSTS)
    doctor = alone("gpufleet doctor", gpu_operator_namespace="gpu-operator").passed()
    assert doctor.artifacts["gpufleet_doctor"]["ok"]
    assert "forbidden" not in doctor.output
