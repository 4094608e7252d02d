"""The Driver Toolkit's kernel and OpenShift's mirror rules, on the real registry and API server."""

import os
from collections import defaultdict

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift import mirror_rules
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import images as image_checking
from lab import charts, okd, registry
from lab.paths import KUBECONFIG, REGISTRY
from lab.processes import wait_for
from support.ansible_runs import module, plan_saved
from support.openshift import DIGEST, DIGESTS, POLICY, TAGS, cluster_of, rule, stream, version
from support.saved_nodes import node
from support.shared_data import shared

from tools.example_facts import read_settings

NODE = node("a", "rhcos4.17")


@pytest.fixture(scope="module", autouse=True)
def _registry():
    registry.start()


def test_a_file_is_read_only_where_that_is_cheap_and_certain():
    old = {"etc/x": "old"}
    cases = {
        "top": ([old, {"./etc/x": "new"}], "new"),
        "below": ([old, {"var/y": "y"}], "old"),
        "deleted": ([old, {"etc/.wh.x": ""}], None),
        "hidden": ([old, {"etc/.wh..wh..opq": ""}], None),
        "deep": ([old, *({f"y{number}": ""} for number in range(4))], None),
        "covered": ([old, {"large": os.urandom(17 << 20)}], None),
        "absent": ([], None),
    }
    images = []
    for name, (layers, _text) in cases.items():
        registry.push(f"{REGISTRY}/files:{name}", architecture="amd64", layers=layers)
        images.append({"ref": f"{REGISTRY}/files:{name}", "architectures": ["amd64"], "file": "/etc/x"})
    registry.push_index(f"{REGISTRY}/files:index")
    images.append({"ref": f"{REGISTRY}/files:index", "architectures": ["amd64", "arm64"], "file": "/entrypoint"})
    result = module("image_info", images=images, registries={REGISTRY: {"plain_http": True}}, use_docker_config=False)
    *singles, index = (image["file"] for image in result["images"])
    assert singles == [{"amd64": text} for _layers, text in cases.values()]
    assert index == {"amd64": "#!/bin/sh\n", "arm64": "#!/bin/sh\n"}


def test_a_stale_toolkit_is_found_through_the_clusters_own_rule():
    package = charts.package()
    charts.push_images(package)
    registry.push(charts.CUDA_SAMPLE)
    digest = registry.push_driver_toolkit(f"{REGISTRY}/site/content:toolkit", "5.14.0-1.el9.x86_64", "amd64")
    source = f"{REGISTRY}/upstream"
    objects = [NODE, version(), stream("417.94.202410090854-0", image=f"{source}/content@{digest}")]
    objects.append(rule(POLICY, source, f"{REGISTRY}/empty", f"{REGISTRY}/site"))
    result = plan_saved(objects, gpu_operator_chart=str(package), gpu_driver_source="operator")
    assert "holds the kernel 5.14.0-1.el9.x86_64" in result.blocker("driver_toolkit_mismatch")["message"]
    (toolkit,) = (image for image in result.plan["images"] if image["components"] == ["driver-toolkit"])
    assert (toolkit["status"], toolkit["pulled_from"]) == ("present", f"{REGISTRY}/site/content@{digest}")


def fresh_client():
    """The product's, which remembers the kinds that it has seen."""
    return Api(defaultdict(lambda: None, kubeconfig=str(KUBECONFIG)))


def test_the_real_crds_keep_every_field_and_a_second_plan_is_empty(api):
    shared("crds")
    settings = read_settings(gpu_registry_mirrors={"r.example": "m.example:5000/r"}, gpu_allow_reboot=True)

    def serve(kind):
        group_version, plural, _kind, _since = next(row for row in okd.KINDS if row[2] == kind)
        definition = okd._definition(group_version, plural, kind)
        api.apply(
            f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{definition['metadata']['name']}", definition
        )
        wait_for(kind, lambda: kind in mirror_rules.read(fresh_client())["served"])

    def plan(*refs):
        live = {"mirror_rules": mirror_rules.read(fresh_client())}
        cluster = cluster_of([NODE, version()]) | live
        work = image_checking.plan_mirrors(settings, cluster, [], [{"ref": ref} for ref in refs])
        assert work.blockers == []
        return work.actions.get("mirror_sets", [])

    def apply(objects):
        for found in objects:
            kept = api.apply(fresh_client().path_of(found, ""), found)
            assert kept["spec"] == found["spec"]
        return sorted(found["kind"] for found in objects)

    serve(POLICY)
    assert apply(plan(f"r.example/old@{DIGEST}")) == [POLICY]
    serve(DIGESTS)
    serve(TAGS)
    apply([rule(DIGESTS, "*.example", "site.test", never=True)])
    refs = ["r.example/gpu/driver:1", f"r.example/content@{DIGEST}", f"r.example/old@{DIGEST}"]
    made = plan(*refs)
    assert "NeverContactSource" in str(made)
    assert apply(made) == [DIGESTS, TAGS]
    assert plan(*refs) == []
