import json
import threading
from dataclasses import replace

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._registry import mirrors
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model import lock_file
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.lock_file import Chart, Image, Lock
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.mirror import export
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import mirror_places, settings
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.mirror import jobs
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.mirror.skopeo import CopyFailed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.mirror.store import Tree
from lab.paths import PROJECT
from support.planning import Planned
from support.saved_nodes import node

from tools.example_facts import read_settings

SITE, DIGEST = "registry.site/gpu", f"sha256:{'0' * 64}"
CHART = Chart("gpu-operator", "v26.7.0", "1" * 64, DIGEST)
LOCK = Lock([Image("nvcr.io/nvidia/sample:1", DIGEST, [])], [CHART], verify_image="nvcr.io/nvidia/sample:1")


@pytest.fixture
def locked(tmp_path):
    """Writes a lock file, and returns the variables that name it."""

    def write(content=LOCK):
        (tmp_path / "lock.json").write_text(content if isinstance(content, str) else content.text())
        return {"gpu_mirror_lock_file": str(tmp_path / "lock.json"), "gpu_mirror_registry": SITE}

    return write


def test_a_lock_file_supplies_the_chart_the_mirrors_and_the_sample(locked):
    chosen = read_settings(**locked(), gpu_operator_chart="https://outside.example", gpu_image_check="skip")
    assert (chosen.operator_chart, chosen.operator_version) == (f"oci://{SITE}/charts/gpu-operator", "v26.7.0")
    assert chosen.registry_mirrors == {"nvcr.io": f"{SITE}/nvcr.io"}
    assert (chosen.verify_image, chosen.image_check) == (f"{SITE}/nvcr.io/nvidia/sample:1", "strict")


def test_one_inventory_serves_both_sides(locked, tmp_path):
    given = locked() | {"gpu_mirror_action": "export"}
    outside = settings.read(list(given), given.get, tmp_path, is_mirroring=True)[0]
    assert (outside.mirror.lock_file, outside.operator_chart) == (None, read_settings().operator_chart)
    assert read_settings(**given).mirror.action is None


@pytest.mark.parametrize(
    ("content", "variables", "code", "phrase"),
    [
        (LOCK.text()[:-20], {}, "lock_unreadable", "cut short"),
        ("[]", {}, "lock_unreadable", "no lock file"),
        (LOCK.text().replace(DIGEST, "sha256:../x"), {}, "lock_unreadable", "altered"),
        ('{"format": 2}', {}, "unknown_format", "has format 2"),
        (LOCK, {"gpu_mirror_lock_file": "absent.json"}, "lock_unreadable", "No such file"),
        (LOCK, {"gpu_operator_version": "v26.3.3"}, "not_locked", "has gpu-operator v26.7.0"),
        (LOCK, {"gpu_mirror_registry": None}, "bad_setting", "gpu_mirror_registry is not"),
        (LOCK, {"gpu_mirror_registry": "https://me:s3cret@registry.site"}, "bad_setting", "can hold no image"),
        (LOCK, {"gpu_mirror_registry": "me:s3cret@registry.site"}, "bad_setting", "can hold no image"),
        (LOCK, {"gpu_mirror_registry": "mirror/gpu"}, "bad_setting", "Docker Hub"),
        (LOCK, {"gpu_mirror_repository": "https://me:s3cret@packages.site"}, "bad_setting", "without credentials"),
        (LOCK, {"gpu_mirror_action": "load"}, "bad_setting", "export or import"),
        (LOCK, {"gpu_mirror_checksum": "abc"}, "bad_setting", "64 hexadecimal"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_is_refused(locked, content, variables, code, phrase):
    with pytest.raises(Blocked) as caught:
        read_settings(**locked(content) | variables)
    assert [finding.code for finding in caught.value.findings] == [code]
    assert phrase in str(caught.value) and "s3cret" not in str(caught.value)


def test_a_later_release_may_add_keys(locked, tmp_path):
    data = json.loads(LOCK.text())
    data["new"] = data["images"][0]["new"] = True
    locked(json.dumps(data))
    assert lock_file.read(tmp_path / "lock.json") == LOCK


@pytest.mark.parametrize(
    ("named", "outside", "path"),
    [
        ("busybox:1", {}, "docker.io/library/busybox:1"),
        ("Host.Example:5000/a/b:1", {}, "host.example-5000/a/b:1"),
        ("[fd00::1]:5000/a:1", {}, "fd00-1-5000/a:1"),
        ("nvcr.io/nvidia/a:1", {"nvcr.io": "cache.example/nvcr"}, "cache.example/nvcr/nvidia/a:1"),
        ("nvcr.io/nvidia/mine/a:1", {"nvcr.io/nvidia": "nvcr.io/nvidia/mine"}, "nvcr.io/nvidia/mine/a:1"),
    ],
)
def test_nodes_pull_from_where_the_import_pushes(named, outside, path):
    exported = mirrors.rewrite(named, outside)
    rules = mirror_places.rules(Lock([Image(exported, DIGEST, [])], registry_mirrors=outside), SITE)
    assert mirrors.rewrite(named, rules) == mirror_places.of_image(exported, SITE) == f"{SITE}/{path}"


def test_a_real_release_is_locked_whole_and_a_plan_is_held_to_it(locked):
    nodes, chosen = [node("gpu-1")], {"gpu_driver_source": "operator"}
    outside = Planned(nodes, **chosen)
    whole = export.lock_of({"images": outside.plan["images"], "installers": []}, [CHART], outside.settings)
    assert all(part in whole.text() for part in ("k8s-driver-manager", "cuda-sample", "gpu-operator"))
    objects = json.dumps(outside.review.preview["objects"])
    for host in ("nvcr.io", "registry.k8s.io"):
        objects = objects.replace(f'"{host}/', f'"{SITE}/{host}/')

    def inside(content, **options):
        return Planned(nodes, preview={"objects": json.loads(objects)}, **options, **chosen, **locked(content))

    assert inside(whole).blockers == []
    first, second, *others = whole.images
    planned = inside(replace(whole, images=[replace(second, digest=f"sha256:{'f' * 64}"), *others]))
    assert planned.codes() == ["not_locked", "tag_moved"]
    assert first.ref in planned.blockers[0]["message"] and second.ref in planned.blockers[1]["message"]
    assert not any(ref.endswith(first.ref) for ref in planned.requests)
    (missing,) = inside(whole, answers={"cuda-sample": {"status": "missing"}}).blockers
    assert missing["fix"] == "Import the bundle again."


def test_the_example_inventory_has_only_known_settings():
    given = yaml.safe_load((PROJECT / "inventories/disconnected/hosts.yml").read_text())["gpu_nodes"]["vars"]
    assert {name for name in given if name.startswith("gpu_")} <= set(settings.options())


def test_an_index_within_an_index_is_refused_before_it_is_carried_across():
    with pytest.raises(ValueError, match="another index"):
        Tree.read(DIGEST, lambda _digest: json.dumps({"manifests": [{"digest": f"sha256:{'1' * 64}"}]}).encode())


def test_copies_run_side_by_side_once_the_layer_that_they_share_has_arrived():
    events, both = [], threading.Barrier(2, timeout=10)

    def large():
        events.append("large")
        both.wait()

    def small():
        threading.Event().wait(0.05)
        events.append("small")

    said = []
    work = [jobs.Job(name, {"base": 500, name: 2000}, large) for name in "ab"] + [jobs.Job("c", {"base": 500}, small)]
    jobs.run(work, 3, said.append, lambda: None)
    assert events == ["small", "large", "large"]
    assert said[0] == "[1/3, 500 bytes of 4 kB] copied c"


def test_no_copy_starts_after_one_has_failed():
    def fail():
        raise CopyFailed("denied")

    with pytest.raises(Blocked, match="could not copy a: denied"):
        jobs.run([jobs.Job("a", {}, fail), jobs.Job("b", {}, pytest.fail)], 1, print, lambda: None)
