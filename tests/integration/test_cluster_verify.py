"""Verification compares live images with the plan, on workloads that the real controllers run."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack.readiness import Watched
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack.verification import Verification
from lab import charts
from lab.hosts import Host
from lab.paths import REGISTRY
from support.ansible_runs import module
from support.controller import client

RELEASE = {"name": "op", "namespace": "default"}
OPERATOR, NFD = f"{REGISTRY}/nvidia/gpu-operator:v26.7.0", f"{REGISTRY}/nfd/node-feature-discovery:v0.19.0"


def verify(planned, strict=True, timeout=90):
    watched = Watched("default", None)
    return Verification("op", watched, {}, charts.CUDA_SAMPLE, timeout, False, planned, strict).run(client(), True)


def test_live_images_are_compared_with_the_plan(api, lab_hosts):
    lab_hosts(Host("plain", gpus=()), join=True)
    assert module("helm_release", chart=str(charts.package()), **RELEASE)["changed"]
    theirs = {"metadata": {"name": "theirs"}, "spec": {"containers": [{"name": "a", "image": charts.CUDA_SAMPLE}]}}
    api.call("POST", "/api/v1/namespaces/default/pods", theirs)
    assert verify({OPERATOR: None, NFD: ["plain"]}) == ["Images are as planned. Pods compared: 2"]
    assert verify(None) == []

    wrong = {f"{OPERATOR}-next": None, NFD: ["elsewhere"]}
    misplaced, unplanned = verify(wrong, strict=False)
    assert f"on plain runs {NFD}; planned for plain: no image of that name" in misplaced
    assert unplanned.startswith(f"Deployment/gpu-operator has {OPERATOR}, in pod gpu-operator-")
    assert unplanned.endswith(f"on plain; planned: {OPERATOR}-next")
    with pytest.raises(ClusterError) as failure:
        verify(wrong, timeout=1)
    assert f"differ from the plan:\n- {misplaced}\n- {unplanned}\n" in failure.value.message + "\n"
