import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack.live_images import compare

JAMMY, NOBLE = "m.io:5000/driver:580-ubuntu22.04", "m.io:5000/driver:580-ubuntu24.04"
MANAGER, OPERATOR = "m.io:5000/manager@sha256:ab", "m.io:5000/operator:v1"
PLANNED = {JAMMY: ["a"], NOBLE: ["b", "c"], MANAGER: None, OPERATOR: None}
HELM = {"annotations": {"meta.helm.sh/release-name": "op"}}


def owned_by(uid, kind="DaemonSet", api_version="nvidia.com/v1"):
    return {"ownerReferences": [{"uid": uid, "kind": kind, "apiVersion": api_version}]}


def spec(images):
    return {"initContainers": [{"image": image} for image in images[:-1]], "containers": [{"image": images[-1]}]}


def workload(name, images, kind="DaemonSet", metadata=None):
    metadata = {"name": name, "uid": name} | (owned_by("policy", "ClusterPolicy") if metadata is None else metadata)
    return {"kind": kind, "metadata": metadata, "spec": {"template": {"spec": spec(images)}}}


def pod(owner, node, images, **metadata):
    placed = {"nodeName": node} if node else {}
    return {"metadata": {"name": f"{owner}-{node}"} | owned_by(owner) | metadata, "spec": spec(images) | placed}


def test_what_runs_as_planned_is_counted_once():
    workloads = [
        workload("driver", [MANAGER, JAMMY]),
        workload("operator", [OPERATOR], "Deployment", HELM),
        workload("new", [OPERATOR], "ReplicaSet", HELM | owned_by("operator", "Deployment")),
        workload("old", ["m.io:5000/operator:v0"], "ReplicaSet", HELM | owned_by("operator", "Deployment")),
    ]
    pods = [
        pod("driver", "a", [MANAGER, JAMMY]),
        pod("driver", "", [MANAGER, JAMMY]),
        pod("driver", "b", [MANAGER, JAMMY], deletionTimestamp="now"),
        pod("new", "z", [OPERATOR]),
    ]
    assert compare(workloads, pods, "op", PLANNED).lines() == ["Images are as planned. Pods compared: 3"]


@pytest.mark.parametrize("kind", ["ClusterPolicy", "NVIDIADriver", "GPUCluster"])
def test_an_unplanned_init_image_is_a_mismatch_even_without_pods(kind):
    driver = workload("driver", ["m.io:5000/manager:v0", JAMMY], metadata=owned_by("x", kind))
    assert compare([driver], [], "op", PLANNED).mismatches == [
        f"DaemonSet/driver has m.io:5000/manager:v0; planned: {MANAGER}"
    ]


@pytest.mark.parametrize(
    ("image", "planned"),
    [
        ("m.io:5000/driver:570", f"{JAMMY}, {NOBLE}"),
        ("nvcr.io/x/operator:v1", OPERATOR),
        ("a", "no image of that name"),
    ],
)
def test_a_mismatch_names_a_pod_and_what_was_planned(image, planned):
    found = compare([workload("w", [image])], [pod("w", "a", [image])], "op", PLANNED)
    assert found.lines() == [f"DaemonSet/w has {image}, in pod w-a on a; planned: {planned}"]
    assert (found.failure().code, found.lines()[0] in found.failure().message) == ("not_ready", True)


def test_a_planned_image_on_the_wrong_nodes_is_one_mismatch():
    pods = [pod("driver", node, [JAMMY]) for node in "abc"]
    assert compare([workload("driver", [JAMMY])], pods, "op", PLANNED).mismatches == [
        f"pod driver-b on b (and 1 more) runs {JAMMY}; planned for b: {NOBLE}"
    ]


def test_a_pod_that_differs_from_its_template_is_only_noted():
    found = compare([workload("driver", [NOBLE])], [pod("driver", "b", [JAMMY])], "op", PLANNED)
    (line,) = found.lines()
    assert found.mismatches == []
    assert line.startswith(f"pod driver-b on b runs {JAMMY}, which is not in the template of DaemonSet/driver")


@pytest.mark.parametrize(
    "metadata",
    [{}, {"annotations": {"meta.helm.sh/release-name": "other"}}, owned_by("x", "ClusterPolicy", "kyverno.io/v1")],
)
def test_other_peoples_workloads_are_ignored(metadata):
    found = compare([workload("theirs", ["x:1"], metadata=metadata)], [pod("theirs", "a", ["y:1"])], "op", PLANNED)
    assert found.lines() == ["Images are as planned. Pods compared: 0"]
