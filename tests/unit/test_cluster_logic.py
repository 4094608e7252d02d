import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import cuda_sample
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import schema
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared import secrets
from support.shared_data import shared


def test_secrets_are_hidden_and_references_to_them_are_not():
    values = {
        "env": [{"name": "NGC_API_KEY", "value": "a"}, {"name": "HTTPS_PROXY", "value": "http://me:b@proxy:3128"}],
        "auth": {"password": 1234, "clientToken": "c", "secretName": "licence", "automountServiceAccountToken": True},
        "imagePullSecrets": ["pull"],
        "extraObjects": [{"kind": "Secret", "stringData": {"any": "d"}}],
    }
    assert set(secrets.find(values)) == {"a", "me:b", "1234", "c", "d"}
    hidden = secrets.hide(values)
    assert set(secrets.find(hidden)) == {secrets.HIDDEN}
    assert (hidden["auth"]["secretName"], hidden["imagePullSecrets"]) == ("licence", ["pull"])


def test_a_node_that_has_reported_nothing_and_one_that_offers_zero_gpus():
    new = survey.project_node({"metadata": {"name": "a"}})
    expected = {"name": "a", "labels": {}, "taints": [], "addresses": [], "ready": False, "boot_id": None}
    assert new.items() >= (expected | {"architecture": "", "runtime": "", "allocatable": 0}).items()
    status = {"allocatable": {"nvidia.com/gpu": "0"}, "conditions": [{"type": "Ready", "status": "Unknown"}]}
    assert survey.project_node({"metadata": {"name": "a"}, "status": status}) == new


@pytest.mark.parametrize(
    ("cdi", "version", "expected"),
    [(True, "v25.10.0", None), (True, "v25.3.4", "nvidia"), (False, "v26.7.0", "nvidia")],
)
def test_the_sample_asks_for_the_handler_only_without_native_cdi(cdi, version, expected):
    assert cuda_sample.runtime_class({"spec": {"cdi": {"enabled": cdi}}}, version) == expected


def test_the_real_crd_schema():
    crd = yaml.safe_load(shared("crds/nvidia.com_clusterpolicies.yaml").read_text())
    spec = {
        "driver": {"enabled": False, "version": 580, "kernelModuleType": "closed", "verison": "x"},
        "daemonsets": {"labels": {"any": "thing"}},
        "toolkit": {"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}},
    }
    faults = schema.faults({"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "spec": spec}, [crd])
    assert [("rejected" if fault.expected else "dropped", fault.text.split()[1]) for fault in faults] == [
        ("rejected", "spec.driver.version"),
        ("rejected", "spec.driver.kernelModuleType"),
        ("dropped", "spec.driver.verison"),
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://me:p@ss@proxy/a", "http://********@proxy/a"),
        # A path with an @ cannot be told from a password with a slash.
        ("http://me:p@ss@proxy/a@b", "http://********@b"),
        ("me:pass@proxy:3128", "********@proxy:3128"),
        ("apiVersion: v1\nkind: Secret\nstringData: {a: b}", "********"),
        ("v1.2:tag@sha256:abc", "v1.2:tag@sha256:abc"),
        ("team@example.com", "team@example.com"),
    ],
)
def test_secrets_inside_text(text, shown):
    assert secrets.hide({"extraObjects": [text]}) == {"extraObjects": [shown]}
