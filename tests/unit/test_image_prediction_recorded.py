"""The prediction and both filters against what the real operator did."""

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.nvidia.plugins.filter.driver_image import driver_image
from ansible_collections.gpufleet.nvidia.plugins.filter.operator_images import operator_images
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images.prediction import predict
from support.operator_cases import cases

CASES = cases()


def each(wanted):
    return pytest.mark.parametrize("case", [pytest.param(case, id=case["id"]) for case in CASES if wanted(case)])


def of_kind(case, kind):
    return [item for item in case["objects"] if item["kind"] == kind]


def workloads(case):
    return [*case["observed"].get("daemonsets", {}).values(), *case["observed"].get("deployments", {}).values()]


def images_of(workload):
    return {*workload.get("init", {}).values(), *workload["containers"].values()}


def failed(case):
    return bool(case["observed"].get("errors") or case["observed"].get("api_rejected"))


def deployed_nothing(case):
    return failed(case) and not workloads(case)


def left_to_chance(case):
    """Images that another run could have shown."""
    if "OPENSHIFT_VERSION" in str(of_kind(case, "Node")) and "operator_host_os_release" in case:
        cuda = of_kind(case, "ClusterPolicy")[0]["spec"]["operator"]["initContainer"]
        return {"{repository}/{image}:{version}".format(**cuda)}
    if case["id"] == "v23.9.1/crd-mixed-os":
        # The pool that ran was made before the operator saw the RHEL nodes, as these two could have been.
        return {f"nvcr.io/nvidia/driver:535.129.03-{tag}" for tag in ("ubuntu24.04", "rocky9.5")}
    return set()


@each(lambda case: not deployed_nothing(case))
def test_no_image_is_missed_or_invented(case):
    ran = set().union(*map(images_of, workloads(case)))
    ran |= {case["observed"]["chart_workloads"]["Deployment/gpu-operator"] for _ in of_kind(case, "Deployment")}
    listed = set(operator_images(case["objects"], case["operator_version"]))
    assert ran - listed == set()
    if not case.get("sample_only"):
        assert listed - ran <= left_to_chance(case)


@each(deployed_nothing)
def test_the_filter_fails_where_nothing_was_deployed(case):
    with pytest.raises(AnsibleFilterError):
        operator_images(case["objects"], case["operator_version"])


@each(lambda case: True)
def test_problems_match_errors_and_nodes_cover_pods(case):
    prediction = predict(case["objects"], case["operator_version"])
    codes = {problem.code for problem in prediction.problems}
    assert bool(codes - {"driver_toolkit_missing"}) == failed(case)
    for workload in workloads(case):
        for ref in images_of(workload):
            nodes = {node for use in prediction.uses if use.ref == ref for node in use.nodes}
            assert nodes >= set(workload.get("pods_on", []))


def driver_pods(case):
    return [workload for workload in workloads(case) if "nvidia-driver-ctr" in workload["containers"]]


@each(lambda case: of_kind(case, "ClusterVersion") and driver_pods(case))
def test_a_driver_built_without_the_toolkit_is_a_problem(case):
    precompiled = case["values"].get("driver", {}).get("usePrecompiled")
    entitled = {
        node
        for workload in driver_pods(case)
        if not precompiled and len(set(workload["containers"].values())) == 1
        for node in workload["pods_on"]
    }
    problems = predict(case["objects"], case["operator_version"]).problems
    assert {node for problem in problems for node in problem.nodes} == entitled


@each(
    lambda case: (
        driver_pods(case)
        and not case.get("sample_only")
        and "operator_env" not in case
        and all(driver["metadata"]["name"] == "default" for driver in of_kind(case, "NVIDIADriver"))
    )
)
def test_driver_image_names_what_each_node_ran(case):
    labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in of_kind(case, "Node")}
    pools = [driver["spec"] | {"nvidiaDriverCRD": {"enabled": True}} for driver in of_kind(case, "NVIDIADriver")]
    values = pools[0] if pools else of_kind(case, "ClusterPolicy")[0]["spec"]["driver"]
    ran = {node: each["containers"]["nvidia-driver-ctr"] for each in driver_pods(case) for node in each["pods_on"]}
    named = {node: driver_image(labels[node], case["operator_version"], values) for node in ran}
    assert named == ran
