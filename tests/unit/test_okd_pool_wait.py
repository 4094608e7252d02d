import base64
import contextlib
import gzip
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift import (
    machine_configs,
    pool_wait,
    rpm_versions,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_state import (
    MCO,
    REGISTRIES_CONF,
    SUPERSEDED,
    marked,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_wait import Goal
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.results import Failed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import okd
from support.okd_clusters import node

GOAL = Goal("gpu", ["a"])


def condition(kind, message=""):
    return {"type": kind, "status": "True", "message": message}


class Finished:
    """The API of a cluster whose pool has rolled a built image out. Updated=True stays, whatever a test changes."""

    def __init__(self):
        counts = dict.fromkeys(("machineCount", "updatedMachineCount", "readyMachineCount"), 1)
        status = {"observedGeneration": 2, "configuration": {"name": "r1"}, "conditions": [condition("Updated")]}
        self.pool = {
            "metadata": {"name": "gpu", "generation": 2},
            "spec": {"configuration": {"name": "r1"}},
            "status": status | counts,
        }
        self.rendered = {"metadata": {"name": "r1"}, "spec": {"osImageURL": "base"}}
        self.os_config = {
            "metadata": {"name": "gpu", "generation": 1, "annotations": {f"{MCO}/current-machine-os-build": "b1"}},
            "spec": {"machineConfigPool": {"name": "gpu"}},
            "status": {"observedGeneration": 1, "currentImagePullSpec": "built"},
        }
        self.build = {
            "metadata": {"name": "b1"},
            "spec": {"machineConfig": {"name": "r1"}},
            "status": {"conditions": [condition("Succeeded")], "digestedImagePushSpec": "built"},
        }
        self.node = node("a")
        self.notes = self.node["metadata"]["annotations"]
        self.notes |= {f"{MCO}/currentConfig": "r1", f"{MCO}/currentImage": "built"}
        self.outages = []

    def edit(self):
        """As applying.apply changes the Containerfile."""
        about = marked({"metadata": {}}, self.os_config, is_edit=True)["metadata"]
        self.os_config["metadata"]["annotations"] |= about["annotations"]
        self.os_config["metadata"]["generation"] += 1

    def name_build(self, name):
        self.os_config["metadata"]["annotations"][f"{MCO}/current-machine-os-build"] = name
        self.build["metadata"]["name"] = name

    def call(self, _method, path):
        if self.outages:
            raise ClusterError(self.outages.pop(), "Away.")
        return {"items": [self.pool]} if path == pool_wait.POOLS else self.pool

    def get(self, path):
        return self.build if "machineosbuilds" in path else self.rendered

    def items(self, path, **_query):
        pod = {"metadata": {"name": "build-b1-x", "namespace": machine_configs.NAMESPACE}}
        return [{"nodes": self.node, "machineosconfigs": self.os_config, "pods": pod}[path.rsplit("/", 1)[1]]]

    def text(self, *_words, **_query):
        return "No package kernel-devel available."


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(pool_wait, "POLL_SECONDS", 0)
    return Finished()


def test_a_finished_pool_is_not_awaited(api):
    assert pool_wait.awaited(api, GOAL) is None


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda api: api.pool["spec"].pop("configuration"), "not rendered"),
        (Finished.edit, "has not started"),
        (lambda api: api.rendered["metadata"].update(name="r2"), "has not started"),
        (lambda api: api.build["status"].update(conditions=[condition("Building")]), "being built"),
        (lambda api: api.os_config["status"].update(currentImagePullSpec="older"), "being built"),
        (lambda api: api.notes.update({f"{MCO}/currentImage": "older"}), "0 of 1"),
        (lambda api: api.notes.update({f"{MCO}/currentConfig": "rendered-worker"}), "0 of 1"),
        (lambda api: api.notes.update({f"{MCO}/state": "Rebooting"}), "a is Rebooting"),
        (lambda api: api.node["status"].pop("conditions"), "a is not Ready"),
        (lambda api: api.node["metadata"].update(name="b"), "no Node a"),
        (lambda api: api.pool["status"].update(machineCount=2), "of 2"),
        (
            lambda api: api.pool["status"].update(machineCount=0, updatedMachineCount=0, readyMachineCount=0),
            "caught up",
        ),
        (lambda api: api.pool["metadata"].update(generation=3), "caught up"),
    ],
)
def test_updated_true_is_not_believed(api, change, said):
    change(api)
    assert said in pool_wait.awaited(api, GOAL)


def test_an_edited_pin_is_awaited_in_the_rendered_config(api):
    assert "not rendered" in pool_wait.awaited(api, Goal("gpu", ["a"], pinned="new"))


@pytest.mark.parametrize(
    "contents",
    [
        {"source": "data:,location%20%3D%20%22m.example%2Fa%22"},
        {"source": "data:;base64," + base64.b64encode(gzip.compress(b'"m.example/a"')).decode(), "compression": "gzip"},
    ],
)
def test_mirrors_are_awaited_in_the_rendered_config(api, contents):
    assert "mirror rules" in pool_wait.awaited(api, Goal(nodes=[], mirrors=["m.example/a"]))
    api.rendered["spec"]["config"] = {"storage": {"files": [{"path": REGISTRIES_CONF, "contents": contents}]}}
    assert pool_wait.awaited(api, Goal(nodes=[], mirrors=["m.example/a"])) is None
    assert "mirror rules" in pool_wait.awaited(api, Goal(nodes=[], mirrors=["m.example"]))


def test_only_the_current_builds_failure_counts_and_its_log_is_quoted(api):
    api.build["status"]["conditions"] = [condition("Failed", "Build Failed")]
    with pytest.raises(ClusterError, match="No package kernel-devel"):
        pool_wait.awaited(api, GOAL)
    api.edit()
    assert "has not started" in pool_wait.awaited(api, GOAL)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_failure_shows_where_only_a_new_image_sets_observed_generation(api, is_first):
    """As in 4.19 and 4.20."""
    if is_first:
        del api.os_config["status"]
    else:
        api.edit()
    api.name_build("b2")
    api.build["status"] = {"conditions": [condition("Building")]}
    assert "being built by b2" in pool_wait.awaited(api, GOAL)
    api.build["status"] = {"conditions": [condition("Failed", "Build Failed")]}
    with pytest.raises(ClusterError, match=r"build b2 .* failed"):
        pool_wait.awaited(api, GOAL)


def test_going_back_to_the_image_that_the_nodes_have_ends_the_wait(api):
    """4.19 and 4.20 then name the old build again, and leave the status alone."""
    api.edit()
    api.name_build("b2")
    api.edit()
    assert "has not started" in pool_wait.awaited(api, GOAL)
    api.name_build("b1")
    assert pool_wait.awaited(api, GOAL) is None


def test_the_superseded_build_outlasts_a_change_that_builds_nothing(api):
    api.edit()
    api.name_build("b2")
    assert marked({"metadata": {}}, api.os_config, is_edit=False)["metadata"]["annotations"] == {SUPERSEDED: "b1"}


@pytest.mark.parametrize(("kind", "refuses"), [("NodeDegraded", True), ("ImageBuildDegraded", False)])
def test_only_a_failed_build_leaves_a_degraded_pool_able_to_build(api, kind, refuses):
    api.pool["status"]["conditions"].append(condition(kind))
    assert machine_configs.project_pool(machine_configs.snapshot(api, api.pool))["refuses_builds"] is refuses


def test_only_new_trouble_ends_the_wait(api):
    api.notes[f"{MCO}/state"] = "Degraded"
    api.pool["status"]["conditions"].append(condition("NodeDegraded", "Node a: x, Node c: z"))
    assert "degraded before" in pool_wait.awaited(
        api, Goal("gpu", ["a"], known_trouble="Node a: x, Node b: y, Node c: z")
    )
    with pytest.raises(ClusterError, match="degraded: Node a: x"):
        pool_wait.awaited(api, Goal("gpu", ["a"], known_trouble="Node a: x"))


def test_mirrors_do_not_wait_for_a_cordoned_node_or_a_pool_that_was_stuck(api):
    api.pool["status"]["readyMachineCount"] = 0
    assert pool_wait.awaited(api, Goal(nodes=[])) is None
    assert "0 ready" in pool_wait.awaited(api, GOAL)
    api.pool["status"]["conditions"].append(condition("RenderDegraded", "bad"))
    assert pool_wait.awaited(api, Goal(nodes=[], stuck=["gpu"], mirrors=["m.example"])) is None


def test_a_pause_ends_the_wait(api):
    api.pool["spec"]["paused"] = True
    with pytest.raises(ClusterError, match="was paused"):
        pool_wait.next_news(api, GOAL, "", 5)


def test_the_wait_outlasts_the_api_server(api):
    api.outages = ["cluster_denied", "cluster_error", "cluster_unreachable", "cluster_unreachable"]
    assert pool_wait.next_news(api, GOAL, "", 0) == {"awaited": "", "outage": "Away."}
    assert pool_wait.next_news(api, GOAL, "", 5) == {"awaited": None, "outage": None}


def wait_through(monkeypatch, *answers):
    """Each answer takes 40 seconds, of a limit of 100. Returns the lines that were shown."""
    left, clock, shown = list(answers), [0], []

    def next_news(*_arguments):
        clock[0] += 40
        return {"awaited": left.pop(0), "outage": None}

    monkeypatch.setattr(okd, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(okd, "Api", lambda _options: None)
    monkeypatch.setattr(pool_wait, "next_news", next_news)
    okd.wait(SimpleNamespace(session=contextlib.nullcontext, runner=SimpleNamespace(show=shown.append)), GOAL, 100)
    return shown


def test_progress_is_shown_and_restarts_the_clock(monkeypatch):
    shown = wait_through(monkeypatch, "building", "building", "0 of 2", "0 of 2", "1 of 2", None)
    assert (shown[0], shown[-1]) == ("[0:40] building", "[3:20] 1 of 2")


def test_a_node_that_flaps_runs_out_of_time(monkeypatch):
    with pytest.raises(Failed, match="Nothing has moved for 100 seconds: up"):
        wait_through(monkeypatch, *["up", "down"] * 4)


def test_a_repositorys_versions_are_read_and_its_faults_are_answers(tmp_path):
    assert "No such file" in rpm_versions.look_up(tmp_path.as_uri(), "a")["error"]
    (tmp_path / "repodata").mkdir()
    (tmp_path / "repodata/repomd.xml").write_text(
        '<repomd xmlns="http://linux.duke.edu/metadata/repo">'
        '<data type="primary"><location href="p.gz"/></data></repomd>'
    )
    entries = "".join(
        f'<package><name>{name}</name><version ver="{ver}"/></package>' for name, ver in ("a1", "b2", "a3")
    )
    packed = gzip.compress(f'<metadata xmlns="http://linux.duke.edu/metadata/common">{entries}</metadata>'.encode())
    (tmp_path / "p.gz").write_bytes(packed)
    assert rpm_versions.look_up(tmp_path.as_uri(), "a") == {"versions": ["1", "3"], "error": None}
    (tmp_path / "p.gz").write_bytes(packed[:30])
    assert rpm_versions.look_up(tmp_path.as_uri(), "a")["error"]
