"""The record of a Node whose GPUs only its labels show, and the code that writes it."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import gpu_recording
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes.gpu_record import (
    ANNOTATION,
    COUNT,
    PRODUCT,
    Gpus,
)
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host import gpu_count
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import okd as okd_planning

from tools.example_facts import cluster, cluster_node, read_settings


def metadata(labelled=None, recorded=None, product="NVIDIA-A100"):
    labels = {COUNT: str(labelled), PRODUCT: product} if labelled else {}
    return {"name": "a", "labels": labels, "annotations": {ANNOTATION: Gpus(recorded).text()} if recorded else {}}


class Recorded:
    def __init__(self, found, refusal=None, check_mode=False, records=None, recount=()):
        self.found, self.refusal, self.patches = found, refusal, []
        result = gpu_recording.write(self, records or {}, list(recount), check_mode)
        self.changed, self.warnings = result["changed"], result["warnings"]

    def items(self, _path):
        return [{"metadata": self.found}]

    def patch(self, _path, body):
        if self.refusal:
            raise ClusterError("cluster_denied", "No.", status=self.refusal)
        text = body["metadata"]["annotations"][ANNOTATION]
        self.patches.append(text and json.loads(text)["count"])


@pytest.mark.parametrize(
    ("found", "patches"),
    [
        (metadata(4), [4]),
        (metadata(4, 4), []),
        (metadata(4, 2), [4]),
        (metadata(None, 4), []),
        (metadata(28, 4, "NVIDIA-A100-MIG-1g.5gb"), []),
    ],
)
def test_a_recount_records_whole_gpus(found, patches):
    recorded = Recorded(found, recount=["a", "deleted"])
    assert (recorded.patches, recorded.changed) == (patches, bool(patches))


def test_a_recount_fails_at_a_loss():
    with pytest.raises(ClusterError, match="a: The node has 3 of its 4 GPUs"):
        Recorded(metadata(3, 4), recount=["a"])


def test_a_record_is_deleted_except_in_check_mode():
    assert Recorded(metadata(4, 4), records={"a": None}).patches == [None]
    checked = Recorded(metadata(4, 4), check_mode=True, records={"a": None})
    assert (checked.patches, checked.changed) == ([], True)


def test_credentials_that_may_not_patch_nodes_get_a_warning():
    recorded = Recorded(metadata(), refusal=403, records={"a": Gpus(4).text()})
    assert (recorded.changed, len(recorded.warnings)) == (False, 1)
    with pytest.raises(ClusterError):
        Recorded(metadata(), refusal=401, records={"a": Gpus(4).text()})


def test_an_okd_node_is_held_to_its_record_until_the_count_is_confirmed():
    def plan(found, **variables):
        node = cluster_node("a", labels=found["labels"], annotations=found["annotations"])
        settings = read_settings(gpu_driver_source="preinstalled", **variables)
        return okd_planning.plan_host("a", settings, node, cluster(node))

    assert "has 3 of its 4 GPUs" in gpu_count.problems(plan(metadata(3, 4)))[0]
    confirmed = plan(metadata(3, 4), gpu_verify_count=3)
    assert (gpu_count.problems(confirmed), confirmed.gpu_count.node_record) == ([], Gpus(3).text())
    unseen = plan(metadata()).gpu_count
    assert (unseen.host_record, unseen.node_record, unseen.recount) == (None, None, True)
