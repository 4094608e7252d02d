import json
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import change as runtime_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import toml_secrets
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import containerd_config as config
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime.toml_edit import load

SAMPLES = sorted((Path(__file__).parents[1] / "data/containerd").glob("*.toml"))
KEYS = ["enable_cdi", "default_runtime_name", *config.HANDLER_KEYS]
CRI = 'plugins."io.containerd.grpc.v1.cri"'
CRUN = f"""\
version = 2
[{CRI}.containerd]
  default_runtime_name = "crun"  # faster
[{CRI}.containerd.runtimes.crun]
  runtime_type = "io.containerd.runc.v2"
[{CRI}.registry.configs."r.example".auth]
  password = "first"
"""
EDIT = '\n# Ours.\n[cgroup]\npath = "/containerd"\n'


def provisioned(text, version="1.7.24"):
    return config.with_nvidia(text, version, True, as_default=True)


def cri(text):
    return load(text)["plugins"]["io.containerd.grpc.v1.cri"]


@pytest.mark.parametrize("version", ["1.6.20", "1.7.24", "2.1.4"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_every_layout_is_restored_with_and_without_a_later_edit(sample, version):
    original = sample.read_bytes().decode()
    ours = provisioned(original, version)
    assert ours != original
    assert config.without_nvidia(ours, original, KEYS) == original
    kept = config.without_nvidia(ours + EDIT, original, KEYS)
    assert kept.endswith(EDIT)
    # A file that has settings needs the version that they were written for.
    assert load(kept) == (load(original) or {"version": load(ours)["version"]}) | load(EDIT)


def test_the_earlier_default_comes_back_beside_a_later_edit():
    assert config.without_nvidia(provisioned(CRUN) + EDIT, CRUN, KEYS) == CRUN + EDIT


def test_a_comment_alone_is_an_edit_too():
    assert config.without_nvidia(provisioned(CRUN) + "# Ask Ana.\n", CRUN, KEYS).endswith("# Ask Ana.\n")


def test_a_password_that_was_changed_since_stays_changed():
    text, secrets = toml_secrets.hide(provisioned(CRUN).replace("first", "second"))
    restored = config.without_nvidia(text, toml_secrets.hide(CRUN)[0], KEYS)
    assert toml_secrets.restore(restored, secrets) == CRUN.replace("first", "second")


def test_a_default_and_cdi_that_someone_else_set_stay():
    text = provisioned(CRUN).replace('default_runtime_name = "nvidia"', 'default_runtime_name = "kata"')
    found = cri(config.without_nvidia(text, CRUN, ["default_runtime_name"]))
    assert (found["enable_cdi"], found["containerd"]["default_runtime_name"]) == (True, "kata")


def test_no_default_is_left_pointing_at_the_handler_that_goes():
    assert cri(config.without_nvidia(provisioned(CRUN), CRUN, []))["containerd"]["default_runtime_name"] == "crun"


def test_runc_stays_beside_a_handler_that_came_later():
    kata = f'[{CRI}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\n'
    restored = config.without_nvidia(provisioned("version = 2\n") + kata, "version = 2\n", KEYS)
    assert list(cri(restored)["containerd"]["runtimes"]) == ["runc", "kata"]


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime_change, "RECORD", str(tmp_path / "runtime.json"))
    monkeypatch.setattr(paths, "ORIGINAL_CONTAINERD_CONFIG", str(tmp_path / "original.toml"))


def test_a_later_edit_of_a_handler_that_was_there_before_stays(record):
    theirs = config.with_nvidia(CRUN, "1.6.20", False)
    ours = config.with_nvidia(theirs, "1.7.24", True)
    runtime_change._keep_original("/a.toml", theirs.encode(), ours.encode())
    restored = config.without_nvidia(ours.replace("/usr/", "/opt/"), theirs, runtime_change.originals()[0]["keys"])
    assert restored == theirs.replace("/usr/", "/opt/")


def test_the_record_has_every_edited_file_once_and_what_was_set_there(record, tmp_path):
    first = config.with_nvidia(CRUN, "1.6.20")
    runtime_change._keep_original("/a.toml", CRUN.encode(), first.encode())
    assert runtime_change.originals()[0]["keys"] == ["BinaryName", "runtime_type"]
    runtime_change._keep_original("/a.toml", first.encode(), provisioned(first).encode())
    runtime_change._keep_original("/b.toml", None, b"version = 2\n")
    assert [(file["path"], file["existed"], file["keys"], file["text"]) for file in runtime_change.originals()] == [
        ("/a.toml", True, sorted(KEYS), CRUN.replace('"first"', '"<hidden value 1>"')),
        ("/b.toml", False, [], ""),
    ]

    (tmp_path / "runtime.json").write_text(json.dumps({"format": 1, "path": "/a.toml", "existed": True}))
    assert [(file["path"], file["keys"]) for file in runtime_change.originals()] == [("/a.toml", None)]
