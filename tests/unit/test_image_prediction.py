"""Rules read from the operator's source that no recorded case shows, most on both sides of their release."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images import releases
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images.prediction import predict
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images.uses import Use

NFD = "feature.node.kubernetes.io/"
RELEASE = f"{NFD}system-os_release."
DEPLOY = "nvidia.com/gpu.deploy."
DIGEST = "sha256:" + "a" * 64
ON = {"enabled": True}
OFF = {"enabled": False}
SECTIONS = (
    "driver toolkit validator devicePlugin dcgm dcgmExporter gfd migManager nodeStatusExporter gds gdrcopy vgpuManager "
    "vgpuDeviceManager vfioManager sandboxDevicePlugin kataSandboxDevicePlugin kataManager ccManager"
)


def image(name, **more):
    return {"repository": "r.test", "image": name.lower(), "version": "1"} | more


def node(name="a", system="ubuntu", version="22.04", kernel="5.15", labels=None, gpu=True, runtime="containerd"):
    found = {f"{RELEASE}ID": system, f"{RELEASE}VERSION_ID": version, f"{NFD}kernel-version.full": kernel}
    found |= {f"{NFD}pci-10de.present": "true" if gpu else None} | (labels or {})
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {key: value for key, value in found.items() if value is not None}},
        "status": {"nodeInfo": {"containerRuntimeVersion": f"{runtime}://1"}},
    }


def policy(**changes):
    spec = {name: image(name) for name in SECTIONS.split()} | {"operator": {"initContainer": image("cuda")}}
    spec["driver"]["manager"] = spec["vgpuManager"]["driverManager"] = image("manager")
    spec["vfioManager"]["driverManager"] = image("manager")
    for name, values in changes.items():
        spec[name] = None if values is None else spec.get(name, {}) | values
    return {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "spec": spec}


POOLS = policy(driver={"useNvidiaDriverCRD": True})


def pool(name="default", **spec):
    spec = image("driver", manager=image("manager")) | spec
    return {"kind": "NVIDIADriver", "metadata": {"name": name}, "spec": spec}


def operator(**env):
    variables = [{"name": name, "value": value} for name, value in env.items()]
    pod = {"containers": [{"name": "gpu-operator", "image": "r.test/operator:1", "env": variables}]}
    return {"kind": "Deployment", "metadata": {"name": "gpu-operator"}, "spec": {"template": {"spec": pod}}}


def openshift(*builds, state="Completed"):
    tags = [{"name": build, "from": {"name": f"r.test/dtk:{build}"}} for build in ("latest", *builds)]
    return [
        {"kind": "ClusterVersion", "metadata": {"name": "version"}, "status": {"history": [{"state": state}]}},
        {
            "kind": "ImageStream",
            "metadata": {"name": "driver-toolkit", "namespace": "openshift"},
            "spec": {"tags": tags},
        },
    ]


def rhcos(name="a", build="417.1", labels=None):
    return node(name, "rhcos", "4.17", labels={f"{RELEASE}OSTREE_VERSION": build} | (labels or {}))


def pulls(prediction, component):
    return {use.ref: "".join(use.nodes) for use in prediction.uses if use.component == component}


def components(prediction):
    return {use.component: "".join(use.nodes) for use in prediction.uses}


def problems(prediction):
    return [(problem.code, "".join(problem.nodes), problem.deploys_nothing) for problem in prediction.problems]


@pytest.mark.parametrize(
    ("text", "release"),
    [
        ("v25.10.1", (25, 10, 1)),
        ("26.7", (26, 7, 0)),
        ("v26.7.0-rc.1", (26, 7, 0)),
        ("devel-ubi8", None),
        ("v26.7.0.1", None),
        ("", None),
    ],
)
def test_versions(text, release):
    assert releases.parse(text) == release


@pytest.mark.parametrize(
    ("system", "version", "tags"),
    [
        ("rhel", "9.4", ["rhel9.4", "rhel9.4", "rhel9.4", "rhel9"]),
        ("rhel", "10.0", ["rhel10.0", "rhel10", "rhel10", "rhel10"]),
        ("rhel", "next", ["rhelnext", None, None, "rhelnext"]),
        ("rocky", "10.1", ["rocky10.1", "rocky10", "rocky10", "rocky10"]),
        ("ol", "10.0", ["ol10.0", "ol10.0", "ol10.0", "ol10"]),
        ("talos", "v1.6.1", ["talosv1.6.1", None, "talosv1.6.1", "talosv1.6.1"]),
        ("arch", "rolling", ["archrolling", None, "archrolling", "archrolling"]),
        ("arch", "", ["arch", None, "arch", "arch"]),
        ("arch", None, ["", None, None, None]),
    ],
)
def test_os_tags_by_release(system, version, tags):
    labels = node(system=system, version=version)["metadata"]["labels"]
    asked = [(25, 10, 1), (26, 3, 0), (26, 3, 1), (27, 1, 0)]
    assert [releases.os_tag(labels, release) for release in asked] == tags


@pytest.mark.parametrize("version", ["v23.6.2", "main-latest"])
def test_a_release_outside_the_rules_is_not_guessed_at(version):
    prediction = predict([operator(), policy(), node()], version)
    assert problems(prediction) == [("operator_incompatible", "", True)]
    assert components(prediction) == {"Deployment/gpu-operator": "a"}


def test_any_gpu_nodes_tag_can_reach_every_driver_pod():
    opted_out = node("b", "rhel", "9.4", labels={f"{DEPLOY}driver": "false"})
    prediction = predict([policy(), node(), opted_out, node("c", "debian", "12", gpu=False)], "v26.7.0")
    assert [use for use in prediction.uses if use.component == "driver"] == [
        Use("r.test/driver:1-rhel9", "driver", "driver", ("a",), "rhel9"),
        Use("r.test/driver:1-ubuntu22.04", "driver", "driver", ("a",), "ubuntu22.04"),
    ]
    assert prediction.problems == []


def test_a_use_says_what_was_appended():
    def appended(version, *objects):
        return [(use.os_tag, use.kernel) for use in predict(list(objects), version).uses if use.component == "driver"]

    assert appended("v25.10.1", policy(), node(version=None)) == [("", None)]
    assert appended("v26.7.0", policy(driver={"version": DIGEST}), node()) == [(None, None)]
    assert appended("v26.7.0", policy(driver={"usePrecompiled": True}), node()) == [("ubuntu22.04", "5.15")]


def test_one_unlabelled_node_among_others_stops_only_some_passes():
    prediction = predict([policy(), node(), node("b", "arch", None)], "v26.3.0")
    assert problems(prediction) == [("os_label_missing", "b", False)]
    assert pulls(prediction, "driver") == {"r.test/driver:1-ubuntu22.04": "ab"}


@pytest.mark.parametrize(
    ("version", "driver", "refused"),
    [
        ("v25.10.1", {}, True),
        ("v25.10.1", {"version": DIGEST}, True),
        ("v25.10.1", OFF, False),
        ("v26.3.0", {}, False),
        ("v26.7.0", {"usePrecompiled": True}, True),
    ],
)
def test_a_missing_kernel_label(version, driver, refused):
    prediction = predict([policy(driver=driver), node(kernel=None)], version)
    assert problems(prediction) == [("os_label_missing", "a", True)] * refused


def test_only_nfd_makes_a_gpu_node():
    prediction = predict([policy(), node(gpu=False, labels={"nvidia.com/gpu.present": "true"})], "v26.7.0")
    assert (prediction.uses, prediction.problems) == ([], [])


@pytest.mark.parametrize(("version", "drivers"), [("v26.3.3", "a"), ("v26.7.0", "ad")])
def test_opt_out_labels(version, drivers):
    nodes = [
        node(),
        node("b", labels={f"{DEPLOY}driver": "pre-installed"}),
        node("c", labels={f"{DEPLOY}operands": "false"}),
        node("d", labels={f"{DEPLOY}driver": ""}),
    ]
    found = components(predict([policy(), *nodes], version))
    assert (found["driver"], found["driver.manager"], found["toolkit"]) == (drivers, drivers, "abd")


def test_the_mig_manager_may_reach_any_node_not_known_to_lack_mig():
    nodes = [node(), *(node(name, labels={"nvidia.com/mig.capable": v}) for name, v in (("b", "true"), ("c", "false")))]
    assert components(predict([policy(), *nodes], "v25.3.4"))["migManager"] == "ab"


@pytest.mark.parametrize(
    ("version", "mode", "expected"),
    [
        ("v25.10.1", "kata", {"sandboxDevicePlugin": "bc", "kataManager": "b", "ccManager": "bc"}),
        ("v26.3.0", None, {"sandboxDevicePlugin": "bc", "kataManager": "b"}),
        ("v26.3.3", "kata", {"kataSandboxDevicePlugin": "b", "kataManager": "b", "ccManager": "bc"}),
        ("v26.7.0", "kata", {"kataSandboxDevicePlugin": "b", "ccManager": "bc"}),
    ],
)
def test_sandbox_workloads(version, mode, expected):
    by_mode = ("sandboxDevicePlugin", "kataSandboxDevicePlugin", "kataManager", "ccManager")
    sections = dict.fromkeys((*by_mode, "vfioManager", "vgpuManager", "vgpuDeviceManager"), ON)
    workload = "nvidia.com/gpu.workload.config"
    nodes = [node(labels={workload: "container"}), node("b"), node("c", labels={workload: "vm-vgpu"})]
    sandbox = ON | {"defaultWorkload": "vm-passthrough", "mode": mode}

    prediction = predict([policy(sandboxWorkloads=sandbox, **sections), *nodes], version)
    found = components(prediction)
    assert {name: found[name] for name in by_mode if name in found} == expected
    assert pulls(prediction, "vgpuManager") == {"r.test/vgpumanager:1-ubuntu22.04": "c"}
    others = ("driver", "validator", "vfioManager", "vfioManager.driverManager", "vgpuDeviceManager")
    assert [found[name] for name in others] == ["a", "abc", "b", "b", "c"]

    without = components(predict([policy(**sections), *nodes], version))
    assert (without["driver"], set(without) & set(sections)) == ("abc", set())


@pytest.mark.parametrize(("version", "kept"), [("v23.9.2", True), ("v24.3.0", False)])
def test_pools_replace_the_vgpu_manager(version, kept):
    spec = policy(driver={"useNvidiaDriverCRD": True}, sandboxWorkloads=ON, vgpuManager=ON)
    assert ("vgpuManager" in components(predict([spec, node()], version))) == kept


def test_an_error_keeps_the_operands_before_it():
    prediction = predict([policy(dcgmExporter={"version": None}), node()], "v26.7.0")
    assert problems(prediction) == [("image_malformed", "", False)]
    assert "dcgmExporter.version" in prediction.problems[0].message
    assert set(components(prediction)) == {"driver", "driver.manager", "toolkit", "validator", "devicePlugin", "dcgm"}


def test_an_empty_section_falls_back_to_the_operators_variable():
    objects = [policy(toolkit=None), node()]
    named = predict([operator(CONTAINER_TOOLKIT_IMAGE="r.test/env:2"), *objects], "v24.9.2")
    assert pulls(named, "toolkit") == {"r.test/env:2": "a"}
    assert problems(predict([operator(), *objects], "v24.9.2")) == [("image_malformed", "", False)]


def test_feature_discovery_borrows_the_device_plugins_image_for_a_config():
    assert "devicePlugin" not in components(predict([policy(devicePlugin=OFF), node()], "v25.3.0"))
    configured = policy(devicePlugin=OFF | {"config": {"name": "sharing"}})
    assert components(predict([configured, node()], "v25.3.0"))["devicePlugin"] == "a"


@pytest.mark.parametrize(("version", "listed"), [("v23.9.2", False), ("v24.3.0", True)])
def test_gdrcopy_arrived_in_v24_3(version, listed):
    assert ("gdrcopy" in components(predict([policy(gdrcopy=ON), node()], version))) == listed


@pytest.mark.parametrize(
    ("version", "gds", "driver", "by_policy", "by_pool"),
    [
        ("v23.9.0", "2.17.5", {}, False, False),
        ("v23.9.1", "2.17.5", {}, True, True),
        ("v24.9.2", "2.20", {"kernelModuleType": "open"}, True, True),
        ("v24.9.2", DIGEST, {}, True, True),
        ("v24.9.2", "2.16.1", {}, False, False),
        ("v24.9.2", "2.17.5-rc1", {}, False, False),
        ("v24.9.2", "latest", {}, False, False),
        ("v24.9.2", "2.20.5", {"useOpenKernelModules": True}, False, False),
        ("v25.3.0", "2.20.5", {"useOpenKernelModules": True}, False, True),
        ("v25.3.0", "2.20.5", {"kernelModuleType": "open"}, False, False),
        ("v25.3.0", "2.16.1", {"usePrecompiled": True}, True, True),
    ],
)
def test_when_gds_is_refused(version, gds, driver, by_policy, by_pool):
    values = image("gds", version=gds) | ON
    from_policy = predict([policy(gds=values, driver=driver), node()], version)
    assert problems(from_policy) == [("values_invalid", "", True)] * by_policy
    from_pool = predict([POOLS, pool(gds=values, **driver), node()], version)
    assert problems(from_pool) == [("values_invalid", "", False)] * by_pool


@pytest.mark.parametrize(("version", "ref"), [("v23.9.1", "r.test/gds:1"), ("v23.9.2", "r.test/gds:1-ubuntu22.04")])
def test_a_pools_gds_image_had_no_os_tag_at_first(version, ref):
    assert pulls(predict([POOLS, pool(gds=image("gds") | ON), node()], version), "gds") == {ref: "a"}


def test_nri_needs_the_toolkit():
    objects = [policy(cdi={"nriPluginEnabled": True}, toolkit=OFF), node()]
    assert problems(predict(objects, "v26.3.0")) == [("values_invalid", "", True)]


def test_the_default_driver_takes_the_nodes_left_over():
    special = pool("new", version="2", usePrecompiled=True, nodeSelector={"pool": "new"})
    nodes = [node(), *(node(name, kernel=f"6.{name}", labels={"pool": "new"}) for name in "bc")]
    uses = predict([POOLS, pool(default=True), special, *nodes], "v26.7.0").uses
    assert [(use.ref, use.setting, use.nodes) for use in uses if use.component.startswith("driver")] == [
        ("r.test/driver:1-ubuntu22.04", "driver", ("a",)),
        ("r.test/manager:1", "driver.manager", ("a",)),
        ("r.test/driver:2-6.b-ubuntu22.04", "NVIDIADriver/new", ("b",)),
        ("r.test/manager:1", "NVIDIADriver/new", ("b", "c")),
        ("r.test/driver:2-6.c-ubuntu22.04", "NVIDIADriver/new", ("c",)),
    ]


@pytest.mark.parametrize(
    ("version", "objects", "problem"),
    [
        ("v26.7.0", [pool(default=True), pool("b", default=True)], ("mixed_operator_drivers", "", False)),
        ("v26.7.0", [pool(default=True, nodeSelector={"x": "y"})], ("values_invalid", "", True)),
        ("v26.7.0", [pool(nodeSelector={"nvidia.com/gpu-operator.driver.owner": "b"})], ("values_invalid", "", False)),
        ("v26.7.0", [pool(version=580)], ("values_invalid", "", True)),
        ("v26.3.3", [pool(version=None)], ("image_malformed", "", False)),
        ("v25.10.1", [pool(nodeSelector={"x": "y"})], ("values_invalid", "", False)),
        ("v23.9.2", [pool(driverType="vgpu-host-manager")], ("operator_incompatible", "", False)),
        (
            "v26.7.0",
            [pool(nodeSelector={}), pool("b", nodeSelector={"x": "y"}), node("c", gpu=False, labels={"x": "y"})],
            ("mixed_operator_drivers", "c", False),
        ),
    ],
)
def test_refused_pools(version, objects, problem):
    prediction = predict([POOLS, node(), *objects], version)
    assert problems(prediction) == [problem]
    assert pulls(prediction, "driver") == {}


def test_a_pool_without_nodes_is_no_error_since_v26_3():
    assert predict([POOLS, pool(nodeSelector={"x": "y"}), node()], "v26.3.0").problems == []


@pytest.mark.parametrize(("version", "ignored"), [("v25.10.1", False), ("v26.3.0", True)])
def test_a_driver_resource_that_the_policy_does_not_ask_for(version, ignored):
    prediction = predict([policy(driver=OFF), pool(), node()], version)
    assert problems(prediction) == [("values_invalid", "", False)] * ignored
    assert ("driver" in components(prediction)) != ignored


def test_a_node_that_no_pool_takes_matters_only_if_it_wants_a_driver():
    nodes = [node(), node("b", "arch", None), node("c", "arch", None, labels={f"{DEPLOY}driver": "false"})]
    assert problems(predict([POOLS, pool(), *nodes], "v25.3.4")) == [("os_label_missing", "b", False)]


@pytest.mark.parametrize(("version", "shadowed"), [("v25.10.1", False), ("v26.3.3", True), ("v26.7.0", False)])
def test_two_minor_versions_under_one_tag(version, shadowed):
    prediction = predict([POOLS, pool(), node("a", "rocky", "9.4"), node("b", "rocky", "9.5")], version)
    assert problems(prediction) == [("mixed_operator_drivers", "ab", False)] * shadowed


@pytest.mark.parametrize(
    ("version", "system", "runtime", "broken"),
    [
        ("v23.9.0", "rhel", "containerd", True),
        ("v23.9.1", "rhel", "cri-o", False),
        ("v23.9.1", "sles", "cri-o", True),
        ("v23.9.2", "rhel", "containerd", False),
    ],
)
def test_early_pools_cannot_mount_a_subscription(version, system, runtime, broken):
    prediction = predict([POOLS, pool(), node(system=system, runtime=runtime)], version)
    assert problems(prediction) == [("operator_incompatible", "a", False)] * broken
    assert ("driver" in components(prediction)) != broken


def test_a_missing_toolkit_tag_names_the_build_and_those_that_exist():
    nodes = [rhcos(), rhcos("b", "417.2"), rhcos("c", "417.3", {f"{DEPLOY}driver": "false"}), rhcos("d", None)]
    prediction = predict([policy(), *openshift("417.0", "417.1"), *nodes], "v26.7.0")
    assert pulls(prediction, "driver-toolkit") == {"r.test/dtk:417.1": "a"}
    assert components(prediction)["driver"] == "ab"
    assert problems(prediction) == [("driver_toolkit_missing", "b", False), ("driver_toolkit_missing", "d", False)]
    assert "no tag for the build 417.2; it has 417.0, 417.1." in prediction.problems[0].message


def test_only_a_cluster_policy_can_turn_the_toolkit_off():
    cluster, off = [*openshift("417.1"), rhcos()], {"use_ocp_driver_toolkit": False}
    assert "driver-toolkit" not in components(predict([policy(operator=off), *cluster], "v26.7.0"))
    pooled = policy(operator=off, driver={"useNvidiaDriverCRD": True})
    assert "driver-toolkit" in components(predict([pooled, pool(), *cluster], "v26.7.0"))


def test_the_vgpu_manager_has_the_toolkit_too():
    spec = policy(driver=OFF, sandboxWorkloads=ON | {"defaultWorkload": "vm-vgpu"}, vgpuManager=ON)
    assert components(predict([spec, *openshift("417.1"), rhcos()], "v25.3.4"))["driver-toolkit"] == "a"


@pytest.mark.parametrize(("version", "listed"), [("v25.3.4", False), ("v25.10.0", True), ("v26.3.0", False)])
def test_the_cuda_init_container_on_fedora_coreos(version, listed):
    prediction = predict([policy(), *openshift(), node(system="fedora", version="38")], version)
    assert ("operator.initContainer" in components(prediction)) == listed


def test_an_unfinished_openshift_stops_the_operator():
    prediction = predict([policy(), *openshift("417.1", state="Partial"), rhcos()], "v24.6.1")
    assert problems(prediction) == [("operator_incompatible", "", True)]


def test_a_gpu_cluster():
    def cluster(**spec):
        return {"kind": "GPUCluster", "spec": {"draDriver": image("dra"), "dcgm": image("dcgm")} | spec}

    rest = [operator(VALIDATOR_IMAGE="r.test/env:2"), node(labels={f"{DEPLOY}operands": "false"}), node("b", gpu=False)]
    expected = {"Deployment/gpu-operator": "ab", "draDriver": "a", "validator": "a"}
    assert components(predict([cluster(), *rest], "v26.7.0")) == expected

    full = cluster(draDriver=image("dra", computeDomains={}), dcgm=ON, dcgmExporter=image("exporter"))
    prediction = predict([full, *rest], "v26.7.0")
    assert components(prediction) == expected | {"draDriver": "ab", "dcgmExporter": "a"}
    assert problems(prediction) == [("image_malformed", "", False)]
    assert problems(predict([cluster(), policy(), *rest], "v26.7.0")) == [("values_invalid", "", True)]


@pytest.mark.parametrize(("version", "expected"), [("v26.7.0", {}), ("v27.3.0", {"r.test/new:1": "a"})])
def test_a_newer_release_may_bring_new_operands(version, expected):
    spec = policy(novel=image("new") | ON, dormant=image("dormant"), vfioManager=ON)
    prediction = predict([spec, node()], version)
    assert pulls(prediction, "novel") == expected
    assert not {"dormant", "vfioManager"} & set(components(prediction))


def test_chart_workloads_land_on_matching_linux_nodes():
    pod = {"nodeSelector": {"x": "y"}, "initContainers": [{"image": "init"}], "containers": [{"image": "main"}]}
    job = {"spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}}
    windows = node("c", labels={"x": "y", "kubernetes.io/os": "windows"})
    objects = [job | {"kind": "CronJob", "metadata": {"name": "gc"}}, node(labels={"x": "y"}), node("b"), windows]
    assert predict(objects, "v26.7.0").uses == [Use(ref, "CronJob/gc", "", ("a",)) for ref in ("init", "main")]


def test_wrappers_blanks_and_strangers_change_nothing():
    bare_node = {key: value for key, value in node().items() if key != "kind"}
    untidy = [
        None,
        {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "spec": {"rules": []}},
        {"kind": "List", "items": [policy(), {"kind": "NodeList", "items": [bare_node]}]},
        {"kind": "Job", "metadata": None, "spec": {"template": {"spec": {"containers": None}}}},
        {},
    ]
    assert predict(untidy, "v26.7.0") == predict([policy(), node()], "v26.7.0")
