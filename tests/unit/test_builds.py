"""Compiled modules: their archives on a node, and their way from one node to the others."""

import gzip
import struct
import subprocess
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.driver import builds, prebuild
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import TIMED_OUT, NodeError, Output
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.left import Left
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.results import Failed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Call
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply.prebuild import Prebuild
from support.runner import Runner

DRIVER = {"version": "580.1", "sources": ["nvidia-kernel-dkms=580.1-1"]}
BUILD = builds.Build("580.1", DRIVER["sources"], "6.1", "key")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "BUILDS", str(tmp_path))
    monkeypatch.setattr(prebuild, "SCRATCH", str(tmp_path / "scratch"))


def signed(module):
    return module + b"pkcs7" + struct.pack(">8xI", 5) + prebuild.SIGNED


def test_what_dkms_has_built_is_kept_without_its_signature_or_compression(tmp_path):
    (made := tmp_path / "dkms/nvidia-open/580.1/6.1/x86_64/module").mkdir(parents=True)
    (made / "nvidia.ko.gz").write_bytes(gzip.compress(signed(b"core")))
    (made / "nvidia-uvm.ko").write_bytes(b"uvm")
    assert prebuild._take_from(str(tmp_path / "dkms"), BUILD)
    with zipfile.ZipFile(BUILD.archive) as archive:
        assert [archive.read(name) for name in ("nvidia.ko", "nvidia-uvm.ko")] == [b"core", b"uvm"]
    assert BUILD.manifest()["dkms_name"] == "nvidia-open"


@pytest.mark.parametrize("damage", ["cut short", "another checksum", "another key"])
def test_an_archive_that_is_not_the_one_that_was_built_is_refused(tmp_path, damage):
    BUILD.keep("nvidia", {"nvidia.ko": b"core"})
    data = Path(BUILD.archive).rename(tmp_path / "sent").read_bytes()
    (tmp_path / "sent").write_bytes(data := data[:-30] if damage == "cut short" else data)
    checksum = builds.checksum(data + b"x" * (damage == "another checksum"))
    with pytest.raises(NodeError, match="arrived damaged"):
        prebuild._receive(BUILD._replace(key=damage) if "key" in damage else BUILD, str(tmp_path / "sent"), checksum)


@pytest.mark.parametrize("differing", [".config", "Module.symvers", "gcc"])
def test_nodes_with_other_headers_or_compilers_share_nothing(monkeypatch, differing):
    monkeypatch.setattr(builds, "read_bytes", lambda _path: b"")
    key = builds.of(DRIVER, "6.1").key
    assert builds.of(DRIVER | {"sources": ["nvidia-kernel-dkms=580.1-2"]}, "6.1").key != key
    monkeypatch.setattr(builds, "read_bytes", lambda path: b"other" * path.endswith(differing))
    assert builds.of(DRIVER, "6.1").key != key


@pytest.mark.parametrize(("variable", "make"), [("1", "cp /b/new.ko ./sub/old.ko && true"), ("", "make")])
def test_an_override_acts_only_within_our_installation(variable, make):
    conf = "MAKE[0]=make BUILT_MODULE_NAME=old DEST_MODULE_NAME=new BUILT_MODULE_LOCATION=sub\n"
    conf += builds.OVERRIDE.format(header="", variable="V", folder="/b") + 'echo -n "${MAKE[-1]}"'
    assert subprocess.check_output(["/bin/bash", "-c", conf], env={"V": variable}, text=True) == make


def prebuilt(host, scratch, is_shared=True, refusal=None, is_required=True):
    """What the host was asked to do, and its runner."""
    asked, runner = [], Runner(host)
    runner.scratch, runner.put = scratch, str
    runner.fetch = lambda _remote, local: local.write_text("modules")

    def run(call):
        asked.extend(call.arguments)
        made = {} if refusal else {"k": {"path": "/k.zip", "sha256": "sum"}}
        lacking = [{"key": "k", "kernel": "6.1", "is_required": is_required}]
        return {"lacking": lacking, "compiled": made, "refused": {"k": refusal} if refusal else {}}

    Prebuild(runner, Call("build", "Look"), run, is_shared).ensure()
    return asked, runner


@pytest.mark.parametrize(("is_shared", "second"), [(True, "received"), (False, "compile")])
def test_only_the_first_of_the_nodes_that_are_alike_compiles(tmp_path, is_shared, second):
    assert [prebuilt(host, tmp_path, is_shared)[0] for host in "ab"] == [["compile"], [second]]


def test_what_did_not_compile_is_not_tried_again_and_only_warns_for_a_rollback(tmp_path):
    with pytest.raises(Failed, match="a: An error"):
        prebuilt("a", tmp_path, refusal="An error")
    asked, runner = prebuilt("b", tmp_path, is_required=False)
    assert (asked, runner.reports) == ([], [{"warnings": ["b: A rollback may fail. On a, which is alike: An error"]}])


def test_a_hosts_own_trouble_passes_only_that_host_by():
    def run(_call):
        raise Failed("No room")

    with pytest.raises(Blocked) as error:
        Prebuild(Runner(), Call("build", "Look"), run, True).ensure()
    assert Left.of(error.value.findings).state == "broken"


def compile_with(monkeypatch, status, free=100, kills=("0", "0")):
    """On a disk of 100 MiB. The source has 1 MiB."""
    source = Path(prebuild.SCRATCH, "usr/src/nvidia-580.1")
    source.mkdir(parents=True)
    (source / "dkms.conf").write_bytes(bytes(1 << 20))
    counts = iter(kills)
    monkeypatch.setattr(prebuild, "Store", Mock())
    monkeypatch.setattr(prebuild, "run", lambda *_: Output(status, "An error", ""))
    monkeypatch.setattr(prebuild, "read", lambda _path: f"pgfault 7\noom_kill {next(counts)}\n")
    monkeypatch.setattr(prebuild.shutil, "disk_usage", lambda _path: Mock(total=100 << 20, free=free << 20))
    with pytest.raises(NodeError) as error:
        prebuild._compile(Mock(installed=dict), BUILD)
    return error.value


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"status": 2}, "was not built for kernel 6.1"),
        ({"status": 2, "kills": "01"}, "too little time or memory"),
        ({"status": TIMED_OUT}, "too little time or memory"),
        ({"status": 2, "free": 10 + prebuild.GROWTH}, "was not built for kernel 6.1"),
        ({"status": 2, "free": 9 + prebuild.GROWTH}, "Make room there"),
    ],
)
def test_only_the_compilers_own_error_counts_for_the_nodes_that_are_alike(monkeypatch, given, said):
    error = compile_with(monkeypatch, **given)
    assert (said in str(error), isinstance(error, prebuild.DoesNotCompile)) == (True, "not built" in said)
