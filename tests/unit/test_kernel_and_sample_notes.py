"""What a plan says of the kernel that its reboot starts, and of a driver that the CUDA sample refuses."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.review import Review
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.reports import plan as report
from support.planning import document, named, preview_of

from tools.example_facts import KERNEL, bare_host, cluster, cluster_node, plan_host, read_settings

NEXT = "6.8.0-100-generic"
RTX_3090, RTX_4090, GTX_1080, A100, H100_NVL, L4, RTX_A6000 = "2204", "2684", "1b80", "20b0", "2321", "27b8", "2230"


@pytest.mark.parametrize(
    ("next_boot", "others", "is_named"), [(NEXT, ["nouveau"], True), (NEXT, [], False), (KERNEL, ["nouveau"], False)]
)
def test_the_plan_names_the_kernel_that_its_reboot_starts(next_boot, others, is_named):
    facts = bare_host("a", kernel={"next_boot": next_boot}, driver={"conflicting_modules": others})
    facts["gpus"][0]["bound_to"] = "nouveau" if others else None
    plan = document([plan_host(facts, read_settings(gpu_allow_reboot=True))])
    assert (f"from {KERNEL} to {NEXT}" in " ".join(report.render(plan).split())) == is_named
    # An approval pins the steps.
    assert not any(NEXT in step for step in plan["nodes"][0]["steps"])


def verdict(gpu, version, source="talos", found=None, handler="nvidia", **variables):
    node = NodePlan("a", "a", gpus=[gpu], steps=named("upgrade"), found_driver=found)
    node.driver |= {"source": source, "version": version}
    preview = preview_of([], "v25.3.4", {}) | {"runtime_class": handler, "driver_version": "550.127.08"}
    settings, seen = read_settings(**variables), cluster(cluster_node("a"))
    plan = document([node], settings, seen, operator.plan(settings, seen, [], {}), Review(preview=preview))
    return [kind for kind in ("blockers", "warnings") for found in plan[kind] if "gpu_verify_image" in found["fix"]]


@pytest.mark.parametrize("gpu", [RTX_3090, RTX_4090, GTX_1080])
def test_a_geforce_card_is_not_rebooted_into_a_driver_that_the_sample_refuses(gpu):
    assert verdict(gpu, "535.247.01") == ["blockers"]
    assert verdict(gpu, "535.247.01", gpu_registry_mirrors={"nvcr.io": "mirror.example/nv"}) == ["blockers"]
    assert verdict(gpu, "570.172.08") == []
    assert verdict(gpu, "535.247.01", gpu_verify_image="mirror.example/cuda-sample:vectoradd-cuda11.7.1") == []


@pytest.mark.parametrize("gpu", [A100, H100_NVL, L4, RTX_A6000])
def test_other_cards_pass_on_the_branches_that_the_image_lists(gpu):
    assert (verdict(gpu, "535.247.01"), verdict(gpu, "545.23.08")) == ([], ["blockers"])


def test_a_node_that_may_have_passed_until_now_gets_only_a_warning():
    assert verdict(RTX_3090, "535.247.01", found="535.129.03") == ["warnings"]
    assert verdict(RTX_3090, "535.247.01", "host", handler=None) == ["warnings"]
    assert verdict(RTX_3090, None, "operator") == ["warnings"]
