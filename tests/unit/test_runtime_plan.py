import json

import pytest
import tomlkit
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import kinds as runtime_kinds
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import plan as runtime
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import verify as runtime_verify
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan

from tools import example_runtime
from tools.example_facts import bare_host, read_settings, working_driver

V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
K3S_SOCKET, PLAIN_SOCKET = "/run/k3s/containerd/containerd.sock", "/run/containerd/containerd.sock"
TOOLKIT = {"runtime_binary": "/usr/bin/nvidia-container-runtime", "ctk": "/usr/bin/nvidia-ctk", "ctk_version": "1.20.0"}
HANDLER = {"type": "io.containerd.runc.v2", "binary": TOOLKIT["runtime_binary"], "systemd_cgroup": False}
STOPPED = {"active": False, "live": None}
DOCKERS = {"live": None, "error": "its CRI plugin is disabled"}


def file(path, text=""):
    return {"path": path, "checksum": "", "text": text}


def other(kind, **changes):
    own = {
        "crio": {"socket": "/run/crio/crio.sock", "drop_in": file("/etc/crio/crio.conf.d/ours")},
        "k3s": {"socket": K3S_SOCKET, "drop_in": file("/etc/rancher/k3s/config.yaml.d/ours"), "version": "2.1.4-k3s2"},
        "rke2": {"socket": K3S_SOCKET, "drop_in": file("/etc/rancher/rke2/config.yaml.d/ours"), "version": "2.1.4"},
        "k0s": {"socket": "/run/k0s/containerd.sock", "drop_in": file("/etc/k0s/containerd.d/ours")},
        "microk8s": {"socket": "/var/snap/microk8s/common/run/containerd.sock", "files": [file("/template.toml")]},
    }[kind]
    return {kind: example_runtime.runtime(**{"binary": None, "files": [], "unit": f"{kind}.service"} | own | changes)}


def kubelet(socket=PLAIN_SOCKET, **changes):
    return {"running": True, "socket": socket, "cgroup_driver": "cgroupfs", "asks_runtime": True} | changes


def host(others=None, **changes):
    return bare_host("a", other_runtimes=others or {}, **{"toolkit": TOOLKIT} | changes)


def plan(facts, driver_changes=False, **variables):
    return runtime.plan(facts, read_settings(**variables), False, driver_changes)


@pytest.mark.parametrize(
    ("facts", "asked", "kind"),
    [
        (host(), "auto", "containerd"),
        (host(other("k3s")), "auto", "k3s"),
        (host(other("k3s"), kubelet=kubelet(running=False)), "auto", "k3s"),
        (host(other("k3s", **STOPPED)), "auto", "k3s"),
        (host(other("k3s", **STOPPED), kubelet=kubelet()), "auto", "containerd"),
        (host(other("k3s", external=PLAIN_SOCKET, **DOCKERS)), "auto", "containerd"),
        (host(other("k3s", **STOPPED) | other("rke2"), kubelet=kubelet(K3S_SOCKET)), "auto", "rke2"),
        (host(other("rke2", enabled=False, **STOPPED), containerd=DOCKERS), "auto", "rke2"),
        (host(other("crio"), kubelet=kubelet("/run/crio/crio.sock")), "auto", "crio"),
        (host(other("crio"), kubelet=kubelet("/run/crio/crio.sock", running=False)), "auto", "crio"),
        (host(other("crio"), containerd=DOCKERS), "auto", "crio"),
        (host(other("crio", **STOPPED)), "auto", "containerd"),
        (
            host(other("crio", **STOPPED), containerd=STOPPED | {"files": [file("c", 'disabled_plugins=["cri"]')]}),
            "auto",
            "crio",
        ),
        (host(other("crio")), "crio", "crio"),
        (host(kubelet=kubelet("/run/proxy.sock")), "containerd", "containerd"),
    ],
)
def test_which_runtime_is_the_kubelets(facts, asked, kind):
    assert runtime_kinds.choose(facts, asked)[0] == kind


@pytest.mark.parametrize(
    ("facts", "asked", "code", "phrase"),
    [
        (host(other("crio")), "auto", "runtime_ambiguous", "gpu_runtime_kind to containerd or crio"),
        (host(other("k3s") | other("k0s")), "auto", "runtime_ambiguous", "k3s and k0s"),
        (host(kubelet=kubelet("/run/cri-dockerd.sock")), "auto", "unsupported_runtime", "uses Docker"),
        (host(other("k3s", external="/run/k3s/cri-dockerd/cri-dockerd.sock")), "k3s", "unsupported_runtime", "Docker"),
        (host(kubelet=kubelet("/run/other.sock")), "auto", "unsupported_runtime", "/run/other.sock"),
        (host(), "k0s", "unsupported_runtime", "the node has containerd"),
        (host(other("k3s", error="no CRI answer")), "auto", "runtime_down", "Repair k3s"),
        (host(other("k3s", obstacle={"message": "A template.", "fix": "Fix."})), "auto", "runtime_config", "template"),
        (host(other("k0s", files=[file("/site.toml", "[")])), "auto", "runtime_config", "/site.toml"),
    ],
)
def test_refusal(facts, asked, code, phrase):
    with pytest.raises(Blocked, match=phrase) as caught:
        plan(facts, gpu_runtime_kind=asked)
    assert caught.value.findings[0].code == code


@pytest.mark.parametrize(
    ("version", "versions", "edited", "plugin"),
    [
        ("2.1.9", [2, 3], 1, V3),
        ("2.2.7", [3, 2], 0, V3),
        ("2.1.9", [None], 0, V3),
        ("2.3.4", [None], 0, "cri"),
        ("2.3.4", [2, 2], 0, V2),
        ("2.3.4", [4, 3], 0, V3),
    ],
)
def test_the_edit_goes_where_that_containerd_heeds_it(version, versions, edited, plugin):
    texts = [f"version = {number}\n" if number else "oom_score = 1\n" for number in versions]
    files = [file(str(index), text) for index, text in enumerate(texts)]
    change = plan(host(containerd={"version": version, "files": files})).actions["change"]["file"]
    assert (change["path"], list(tomlkit.parse(change["text"])["plugins"])) == (str(edited), [plugin])
    assert change["text"].startswith(texts[edited])


def test_a_handler_is_copied_from_another_file_but_not_its_secrets():
    runc = f'[plugins."{V2}".containerd.runtimes.runc]\nbase_runtime_spec = "/spec"\ntoken = "<hidden value 1>"\n'
    files = [file("main", "version = 4\n"), file("old", f"version = 2\n{runc}")]
    text = plan(host(containerd={"version": "2.3.4", "files": files})).actions["change"]["file"]["text"]
    assert tomlkit.parse(text)["plugins"][V3]["containerd"]["runtimes"]["nvidia"]["base_runtime_spec"] == "/spec"
    assert "hidden" not in text


@pytest.mark.parametrize(
    ("found", "reported", "expected"),
    [
        (kubelet(cgroup_driver="systemd"), None, True),
        (kubelet(cgroup_driver="systemd"), "cgroupfs", False),
        (kubelet(cgroup_driver="systemd", asks_runtime=False), "cgroupfs", True),
        (None, "systemd", True),
        (None, None, None),
    ],
)
def test_the_cgroup_driver(found, reported, expected):
    change = plan(host(kubelet=found, containerd={"live": {"cgroup_driver": reported}})).actions["change"]
    assert change["expected"]["systemd_cgroup"] is expected
    assert ("SystemdCgroup = true" in change["file"]["text"]) == bool(expected)


def test_a_restart_that_ends_pods_says_so():
    work = plan(host(containerd={"kill_mode": "control-group"}))
    assert (work.disruption, work.actions["ends_pods"]) == ("drain", True)
    assert "ends its pods" in work.texts[1]


@pytest.mark.parametrize("kind", ["crio", "k3s", "k0s"])
def test_a_handler_of_the_sites_own_is_enough(kind):
    live = {"handlers": {"nvidia": HANDLER}, "default": "runc", "cdi": True, "cgroup_driver": None}
    work = plan(host(other(kind, live=live)), gpu_runtime_kind=kind)
    assert ("change" in work.actions, work.disruption) == (False, "none")


def test_k3s_with_containerd_1_7_needs_cdi_switched_off_in_the_cluster():
    facts = host(other("k3s", version="1.7.23-k3s2"))
    assert [blocker.code for blocker in plan(facts).blockers] == ["cdi_unsupported"]
    assert not plan(facts, gpu_operator_values={"cdi": {"enabled": False}}).blockers
    assert not plan(facts, gpu_cluster_enabled=False).blockers


def settled(**changes):
    """A host whose runtime and boot unit are done."""
    facts = host(driver=working_driver())
    first = plan(facts).actions
    facts["containerd"]["files"][0]["text"] = first["change"]["file"]["text"]
    facts["containerd"]["live"] |= {"handlers": {"nvidia": HANDLER}, "cdi": True}
    written = {entry["path"]: entry["content"] for entry in first["files"]}
    facts["devices"] |= {"files": written, "enabled": True, "has_spec": True, "has_links": True} | changes
    return facts


@pytest.mark.parametrize(
    ("changes", "driver_changes", "verbs"),
    [
        ({}, False, []),
        ({}, True, ["write"]),
        ({"has_links": False}, False, ["write"]),
        ({"enabled": False}, False, ["renew"]),
        ({"hand_made": ["/etc/cdi/nvidia.yaml"]}, False, []),
        ({"hand_made": ["/etc/cdi/nvidia.yaml"]}, True, ["write", "move"]),
    ],
)
def test_the_devices_follow_the_driver_without_disruption(changes, driver_changes, verbs):
    work = plan(settled(**changes), driver_changes)
    assert ([step.split()[0] for step in work.texts], work.disruption) == (verbs, "none")
    assert "reloads_systemd" not in work.actions


def test_a_site_that_masked_the_toolkits_unit_gets_only_links():
    work = plan(settled(spec=None))
    assert work.texts == ["renew the /dev/char links at every boot"]
    assert "cdi generate" not in work.actions["files"][0]["content"]


def test_a_toolkit_that_is_too_old_for_the_links_is_a_warning():
    work = plan(host(toolkit=TOOLKIT | {"ctk_version": "1.13.5"}))
    assert ([warning.code for warning in work.warnings], "files" in work.actions) == (["toolkit_old"], False)


def test_verification_finds_a_stale_spec():
    assert not list(runtime_verify.problems(settled(), NodePlan("a"), read_settings()))
    (problem,) = runtime_verify.problems(settled(stale=["/etc/cdi/nvidia.yaml"]), NodePlan("a"), read_settings())
    assert "/etc/cdi/nvidia.yaml" in problem


def for_operator(facts, values=None):
    return runtime.plan_for_operator(facts, read_settings(gpu_operator_values=values or {}))


@pytest.mark.parametrize(
    ("facts", "names"),
    [
        (host(other("k3s")), ["CONTAINERD_SOCKET"]),
        (host(other("rke2")), ["CONTAINERD_SOCKET"]),
        (host(other("microk8s")), ["CONTAINERD_CONFIG", "CONTAINERD_SOCKET", "RUNTIME_CONFIG_SOURCE"]),
        (host(other("k0s")), ["CONTAINERD_CONFIG", "RUNTIME_DROP_IN_CONFIG", "CONTAINERD_SOCKET"]),
        (host(containerd={"socket": "/data/containerd.sock"}), ["CONTAINERD_SOCKET"]),
    ],
)
def test_the_operators_toolkit_is_blocked_until_it_has_the_values_in_the_fix(facts, names):
    (blocker,) = for_operator(facts).blockers
    values = json.JSONDecoder().raw_decode(blocker.fix[blocker.fix.index("{") :])[0]
    assert (blocker.code, [entry["name"] for entry in values["toolkit"]["env"]]) == ("toolkit_env", names)
    assert not runtime.suits_operator(facts)
    assert not for_operator(facts, values).blockers
    assert not for_operator(facts, {"cdi": {"nriPluginEnabled": True}}).blockers


def test_the_operator_finds_plain_runtimes_by_itself():
    for facts in (host(), host(other("crio"), containerd=DOCKERS), host(kubelet=kubelet("/run/cri-dockerd.sock"))):
        assert runtime.suits_operator(facts)
        assert not for_operator(facts).blockers


def test_values_that_would_break_the_node_are_named():
    template = {"toolkit": {"env": [{"name": "CONTAINERD_CONFIG", "value": "/x/config.toml.tmpl"}]}}
    assert "replace the template" in for_operator(host(other("rke2")), template).blockers[0].message
    assert "from 1.36" in for_operator(host(other("k0s", version="2.2.0"))).blockers[0].message
    assert "does not start" in for_operator(host(containerd={"version": "2.3.2"})).warnings[0].message
