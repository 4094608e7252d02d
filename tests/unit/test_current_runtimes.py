"""Runtimes and toolkits that are newer, or older, than the rest of the host."""

import pytest
import tomlkit
from ansible_collections.gpufleet.nvidia.plugins.filter.containerd_config import containerd_config
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import containerd
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import discovery as node_runtime
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import cri
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import verify as runtime_verify

from tools import example_runtime
from tools.example_facts import bare_host, plan_host, read_settings, working_driver

V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
FLAG = "no-additional-gids-for-device-nodes"
OLD_HANDLER = f"""\
version = 2
[plugins."{V2}".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."{V2}".containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v1"
"""


def warnings(facts, **variables):
    plan = plan_host(facts, read_settings(**variables))
    assert plan.blockers == []
    return {found.code: f"{found.message} {found.fix}" for found in plan.warnings}


def on(kind, version, **changes):
    if kind == "containerd":
        return bare_host("a", containerd={"version": version}, **changes)
    drop_in = {"path": "/etc/crio/crio.conf.d/ours", "checksum": "", "text": ""}
    crio = example_runtime.runtime(version=version, binary=None, files=[], drop_in=drop_in, socket="/run/crio.sock")
    return bare_host("a", containerd={"active": False, "live": None}, other_runtimes={"crio": crio}, **changes)


@pytest.mark.parametrize(
    ("version", "said", "has_cdi"),
    [
        ("1.6.39", {}, False),
        ("1.7.24", {"enableCDI": False}, False),
        ("2.3.4", {"enableCDI": False}, False),
        ("2.3.4", {"enableCDI": True}, True),
        ("2.4.0", {}, True),
        ("3.0.0-rc.1", {}, True),
    ],
)
def test_cdi_is_on_where_containerd_has_dropped_its_switch(monkeypatch, version, said, has_cdi):
    monkeypatch.setattr(cri, "live_config", lambda _socket: {"containerd": {"defaultRuntimeName": "runc"}} | said)
    monkeypatch.setattr(cri, "cgroup_driver", lambda _socket: None)
    monkeypatch.setattr(cri, "version", lambda _socket: version)
    assert containerd.live("socket")["cdi"] == has_cdi


def test_the_dropped_switch_is_not_written():
    assert "enable_cdi" in containerd_config("version = 3\n", "2.3.4")
    assert "enable_cdi" not in containerd_config("version = 3\n", "2.4.0")


@pytest.mark.parametrize(("version", "shim"), [("1.7.24", "io.containerd.runc.v1"), ("2.1.9", "io.containerd.runc.v2")])
def test_a_handler_leaves_a_shim_that_containerd_no_longer_has(version, shim):
    config = tomlkit.loads(containerd_config(OLD_HANDLER, version))
    assert config["plugins"][V2]["containerd"]["runtimes"]["nvidia"]["runtime_type"] == shim


@pytest.mark.parametrize(("version", "count"), [("1.7.24", 0), ("2.1.9", 1)])
def test_a_handler_without_its_shim_does_not_verify(version, count):
    binary = "/usr/bin/nvidia-container-runtime"
    handler = {"type": "io.containerd.runc.v1", "binary": binary, "systemd_cgroup": False}
    runtime = {"version": version, "live": {"handlers": {"nvidia": handler}, "cdi": True}}
    facts = bare_host("a", driver=working_driver(), toolkit={"runtime_binary": binary}, containerd=runtime)
    problems = runtime_verify.problems(facts, plan_host(facts, read_settings()), read_settings())
    assert ["io.containerd.runc.v1" in problem for problem in problems] == [True] * count


def test_a_config_version_of_a_newer_containerd_gets_the_newest_schema():
    config = tomlkit.loads(containerd_config("version = 5\n", "2.7.0"))
    assert (config["version"], list(config["plugins"])) == (5, [V3])
    with pytest.raises(Exception, match="does not read config version 5"):
        containerd_config("version = 5\n", "2.4.0")


@pytest.mark.parametrize(
    ("kind", "version", "is_new"),
    [
        ("containerd", "2.4.1", False),
        ("containerd", "2.5.0", True),
        ("crio", "1.36.3", False),
        ("crio", "1.40.0", True),
    ],
)
def test_a_runtime_newer_than_the_tables_is_planned_with_a_warning(kind, version, is_new):
    assert (version in warnings(on(kind, version)).get("runtime_untested", "")) == is_new


@pytest.mark.parametrize(
    ("kind", "version", "toolkit", "flags", "is_unreadable"),
    [
        ("containerd", "1.7.15", "1.19.1", [], True),
        ("containerd", "1.7.15", None, [], True),
        ("containerd", "1.7.15", "1.19.0", [], False),
        ("containerd", "1.7.15", "1.19.1", [FLAG], False),
        ("containerd", "1.7.16", "1.19.1", [], False),
        ("containerd", "1.6.39", "1.19.1", [], False),
        ("crio", "1.29.13", "1.20.0", [], True),
        ("crio", "1.30.0", "1.20.0", [], False),
    ],
)
def test_a_runtime_that_cannot_read_the_toolkits_specs_is_named(kind, version, toolkit, flags, is_unreadable):
    facts = on(kind, version, devices={"feature_flags": flags})
    found = warnings(facts, gpu_toolkit_version=toolkit, gpu_cluster_enabled=False)
    assert (FLAG in found.get("cdi_spec_too_new", "")) == is_unreadable


@pytest.mark.parametrize(
    ("values", "is_unreadable"),
    [
        ({}, True),
        ({"cdi": {"enabled": False}}, False),
        ({"devicePlugin": {"env": [{"name": "CDI_FEATURE_FLAGS", "value": FLAG}]}}, False),
    ],
)
def test_the_device_plugin_writes_such_specs_too(values, is_unreadable):
    found = warnings(on("containerd", "1.7.15"), gpu_driver_source="operator", gpu_operator_values=values)
    assert ("devicePlugin.env" in found.get("cdi_spec_too_new", "")) == is_unreadable


@pytest.mark.parametrize(
    ("denies", "confines", "source", "is_named"),
    [
        (True, True, "host", True),
        (False, True, "host", False),
        (True, False, "host", False),
        (True, True, "operator", False),
    ],
)
def test_selinux_that_may_keep_pods_from_the_gpus_is_named(denies, confines, source, is_named):
    facts = bare_host("a", selinux_denies_devices=denies, containerd={"live": {"selinux": confines}})
    found = warnings(facts, gpu_driver_source=source)
    assert ("setsebool -P container_use_devices on" in found.get("selinux_devices", "")) == is_named


@pytest.mark.parametrize(
    ("enforce", "boolean", "denies"), [("1", "0 0", True), ("1", "0 1", True), ("1", "1 1", False), ("0", "0 0", False)]
)
def test_selinux_is_read_from_its_file_system(tmp_path, enforce, boolean, denies):
    assert not node_runtime.selinux_denies_devices(str(tmp_path))
    (tmp_path / "booleans").mkdir()
    (tmp_path / "enforce").write_text(enforce)
    (tmp_path / "booleans/container_use_devices").write_text(boolean)
    assert node_runtime.selinux_denies_devices(str(tmp_path)) == denies
