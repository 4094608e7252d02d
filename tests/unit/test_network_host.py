import copy
import hashlib
import json
import socket
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.network import change as network_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.network import state as network
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import change as runtime_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import plan as runtime
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime.network import Wanted
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import host as removal
from support.certificates import make

from tools import example_runtime
from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

LOGIN = "me:s3cret"
PROXY = f"http://{LOGIN}@proxy.example:3128"
FOLDER = "/etc/systemd/system/containerd.service.d"
DROP_IN, VARIABLES = f"{FOLDER}/{network.DROP_IN}", f"{FOLDER}/{network.VARIABLES}"
RESTART = "restart containerd"
TOOLKIT = {"runtime_binary": "/usr/bin/nvidia-container-runtime"}
STATE = {"has_state": False, "originals": [], "ours": [], "removable": [], "gpu_users": []}
STATE |= {"initramfs_pending": False, "reboot_pending": False}


def fleet(*addresses, services="10.96.0.0/12"):
    nodes = (cluster_node(name, addresses=[address]) for name, address in zip("abc", addresses, strict=False))
    return cluster(*nodes, network={"services": [services]})


FLEET = fleet("192.168.0.2")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return {"gpu_network_proxy": PROXY, "gpu_network_ca_files": [str(make(tmp_path_factory.mktemp("ca"), "ca")[0])]}


def plan(facts, found=FLEET, **variables):
    """As for a node whose handler is the operator's, so that every step is the network's."""
    settings = read_settings(**variables)
    return runtime.plan_for_operator(facts, settings, Wanted(settings, found))


def applied(facts, work):
    """The facts that the node would give afterwards."""
    facts, change = copy.deepcopy(facts), work.actions["change"]["network"]
    found = facts["network"] | {"salt": "salt", "pending": None}

    def shown(text):
        return network.masked(text.replace(network.PLACEHOLDER, LOGIN), "salt")

    for path, text in change["files"].items():
        if path == network.RECORD:
            found["record"] = text
        elif path.endswith(".crt"):
            found["anchors"][path] = hashlib.sha256(text.encode()).hexdigest()
        else:
            found["files"][path] = shown(text)
    if change["restarts"]:
        facts["containerd"]["proxy"] = {name: shown(value) for name, value in change["variables"].items()}
    return facts | {"network": found}


@pytest.fixture
def converged(site):
    return applied(bare_host("a"), plan(bare_host("a"), **site))


def test_without_the_variables_a_change_is_as_it_was():
    work = plan_host(bare_host("a"), read_settings()).work["runtime"].actions
    assert not {"network", "needs_login", "reloads_systemd"} & {*work, *work["change"]}


def test_a_first_run_restarts_once_and_its_plan_has_no_password(site):
    planned = plan_host(bare_host("a"), read_settings(**site), FLEET)
    work = planned.work["runtime"].actions
    assert [step.split()[0] for step in planned.work["runtime"].texts[:4]] == ["trust", "send", "add", "restart"]
    assert (planned.blockers, work["needs_login"], work["reloads_systemd"]) == ([], True, True)
    files = work["change"]["network"]["files"]
    assert "NO_PROXY=10.96.0.0/12," in files[VARIABLES]
    assert "proxy.example" not in files[DROP_IN]
    assert "s3cret" not in json.dumps(asdict(planned))


def test_a_converged_node_has_no_step_with_or_without_the_cluster(converged, site):
    assert (plan(converged, **site).texts, plan(converged, None, **site).actions) == ([], {})


def test_a_node_that_joins_restarts_nothing(converged, site):
    grown = fleet("192.168.0.2", "192.168.7.9")
    work = plan(converged, grown, **site)
    change = work.actions["change"]
    assert (work.disruption, change["restart"], change["network"]["reloads"]) == ("none", None, False)
    assert "192.168.7.9" in change["network"]["files"][VARIABLES]
    assert plan(applied(converged, work), grown, **site).texts == []


@pytest.mark.parametrize(
    ("found", "variables"),
    [
        (FLEET, {"gpu_network_proxy": PROXY.replace("s3cret", "other")}),
        (FLEET, {"gpu_network_no_proxy": [".corp"]}),
        (fleet("192.168.0.2", services="10.32.0.0/12"), {}),
    ],
)
def test_a_lasting_change_restarts_without_a_reload(converged, site, found, variables):
    work = plan(converged, found, **site | variables)
    assert (work.disruption, work.texts[-1]) == ("runtime_restart", RESTART)
    assert "reloads_systemd" not in work.actions


@pytest.mark.parametrize(
    ("drift", "restarts"),
    [
        (lambda facts: facts["network"]["anchors"].clear(), True),
        (lambda facts: facts["network"].update(untrusted=list(facts["network"]["anchors"])), True),
        (lambda facts: facts["network"]["files"].pop(DROP_IN), True),
        (lambda facts: facts["containerd"]["proxy"].update(HTTPS_PROXY=""), True),
        (lambda facts: facts["network"].update(pending=""), True),
        (lambda facts: facts["network"]["files"].pop(VARIABLES), False),
        (lambda facts: facts["network"].update(exposed=[VARIABLES]), False),
    ],
)
def test_drift_is_repaired(converged, site, drift, restarts):
    drift(converged)
    assert plan(converged, **site).actions["change"]["restart"] == ("unit" if restarts else None)


def test_a_process_that_hides_its_environment_is_judged_by_the_file(converged, site):
    converged["containerd"]["proxy"] = None
    assert plan(converged, **site).texts == []
    assert plan(converged, **site, gpu_network_no_proxy=[".corp"]).texts[-1] == RESTART


def test_unsetting_and_removing_delete_the_same_files(converged):
    ours = dict.fromkeys([DROP_IN, VARIABLES, network.RECORD, *converged["network"]["anchors"]])
    (removed,) = removal.plan(converged, STATE, read_settings()).actions["runtime"]
    for change in (plan(converged).actions["change"], removed):
        assert (change["network"]["files"], change["restart"], change["network"]["reloads"]) == (ours, "unit", True)


def test_files_are_removed_after_their_runtime_was(converged):
    converged["containerd"] |= {"version": None, "binary": None, "live": None, "active": False}
    (removed,) = removal.plan(converged, STATE, read_settings()).actions["runtime"]
    assert (len(removed["network"]["files"]), removed["restart"]) == (4, None)


def test_a_move_and_a_way_back_leave_them_alone(converged):
    assert removal.plan(converged, STATE, read_settings(), keeps_network=True).actions["runtime"] == []
    converged["toolkit"] |= TOOLKIT
    back = node.plan_host("a", "", read_settings(), converged, None, ["runtime"], {}, "automatic")
    assert "network" not in back.work["runtime"].actions["change"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("crio", "HTTPS_PROXY"), ("microk8s", "HTTPS_PROXY")]
    + [(kind, "CONTAINERD_HTTPS_PROXY") for kind in ("k3s", "rke2", "k0s")],
)
def test_each_runtime_gets_it_in_its_own_unit(kind, name):
    drop_in = None if kind == "microk8s" else {"path": "/ours", "checksum": "", "text": ""}
    other = example_runtime.runtime(unit=f"{kind}.service", version="2.1.4", drop_in=drop_in)
    settings = read_settings(gpu_network_proxy=PROXY, gpu_network_no_proxy=["10.43.0.0/16"], gpu_runtime_kind=kind)
    facts = bare_host("a", other_runtimes={kind: other}, toolkit=TOOLKIT)
    change = runtime.plan(facts, settings, False, False, Wanted(settings)).actions["change"]
    assert f"\n{name}=http://" in change["network"]["files"][VARIABLES.replace("containerd", kind)]
    assert change["restart"] == "unit"


def test_without_the_clusters_ranges_a_node_with_pods_gets_no_proxy(converged):
    kubelet = {"kubelet": {"running": True, "socket": None, "cgroup_driver": None, "asks_runtime": False}}
    for facts in (bare_host("a", **kubelet), bare_host("a", other_runtimes={"k3s": example_runtime.runtime()})):
        with pytest.raises(Blocked, match="range of its Services"):
            plan(facts, None, gpu_network_proxy=PROXY, gpu_network_no_proxy=[".corp", "127.0.0.1"])
        assert plan(facts, None, gpu_network_proxy=PROXY, gpu_network_no_proxy=["10.96.0.0/12"]).texts
    assert plan(converged | kubelet, None, gpu_network_proxy=PROXY, gpu_network_no_proxy=[".corp"]).warnings == []
    assert [found.code for found in plan(bare_host("a"), None, gpu_network_proxy=PROXY).warnings] == ["range_unknown"]


def test_an_image_gets_the_files_and_no_restart(site):
    facts = bare_host("a", systemd=False, containerd={"live": None, "active": False})
    change = plan(facts, None, gpu_cluster_enabled=False, **site).actions["change"]
    assert (change["restart"], change["network"]["reloads"], change["network"]["store"]) == (None, False, "debian")


def test_the_reload_drains_a_node_whose_pods_it_could_cut_off():
    handlers = {"runc": {"type": "runc", "binary": "", "systemd_cgroup": True}}
    facts = bare_host("a", driver=working_driver(), toolkit=TOOLKIT, containerd={"live": {"handlers": handlers}})
    disruptions = [
        node.plan_host("a", "", read_settings(**variables), facts, None, ["runtime"], {}).disruption
        for variables in ({}, {"gpu_network_proxy": PROXY})
    ]
    assert disruptions == ["runtime_restart", "drain"]


def test_the_sites_exceptions_that_would_be_lost_are_named():
    facts = bare_host("a", containerd={"proxy": {"NO_PROXY": "localhost,10.96.3.4,harbor.corp"}})
    (warning,) = plan(facts, gpu_network_proxy=PROXY).warnings
    assert "replaces. harbor.corp would" in warning.message


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"network": {"store": None}}, "ca-certificates"),
        ({"network": {"record": "{"}}, "is damaged"),
        ({"network": {"record": '{"format": 2}'}}, "newer release"),
        ({"containerd": {"error": "no CRI answer"}}, "Repair containerd"),
        (
            {"network": {"microk8s_has_proxy": True}, "other_runtimes": {"microk8s": example_runtime.runtime()}},
            "containerd-env",
        ),
    ],
)
def test_blockers(site, changes, said):
    with pytest.raises(Blocked, match=said):
        plan(bare_host("a", **changes), **site)


@pytest.mark.parametrize("text", ["me:s3cret@proxy", "http://me:s3cret/x@y@proxy", "#\nexport A='http://me:s3cret@p'"])
def test_a_login_that_someone_else_wrote_is_hidden_too(text):
    assert "s3cret" not in network.hidden(text) + network.masked(text, "salt")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A trust store in a folder, whose program leaves out what says "leaf"."""
    (tmp_path / "anchors").mkdir()
    command = ["sh", "-c", f"cat {tmp_path}/anchors/* | grep -v leaf >{tmp_path}/bundle; true"]
    made = network.Store(f"{tmp_path}/anchors", f"{tmp_path}/bundle", command, command)
    monkeypatch.setattr(network, "STORES", {"test": made})
    monkeypatch.setattr(network, "PENDING", f"{tmp_path}/pending")
    monkeypatch.setattr(network, "RECORD", f"{tmp_path}/network.json")
    monkeypatch.setattr(network, "UNIT_FOLDER", f"{tmp_path}/{{}}.d")
    return tmp_path


def change_of(files):
    planned = {"files": {str(path): text for path, text in files.items()}, "store": "test", "variables": {}}
    return network_change.NetworkChange(planned | {"reloads": False, "restarts": True}, LOGIN)


def test_the_login_is_only_in_a_file_for_root(store):
    file = store / "x.service.d" / network.VARIABLES
    file.parent.mkdir()
    file.write_text("old")
    assert network.facts()["exposed"] == [str(file)]
    change = change_of({file: network.hidden(PROXY), store / "anchors/gpufleet-ca-1.crt": "ca\n"})
    change.put()
    found = network.facts()
    assert (file.read_text(), found["exposed"], found["untrusted"], found["pending"]) == (PROXY, [], [], "")
    assert found["files"] == {str(file): network.masked(PROXY, found["salt"])}
    assert "s3cret" not in json.dumps([found, network_change.diffs(change.change)])
    change.commit()
    assert network.facts()["pending"] is None


def pem(body):
    return f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"


def test_a_ca_that_the_site_appended_to_the_bundle_is_not_lost(store):
    ours, bundle = store / "anchors/gpufleet-ca-1.crt", store / "bundle"
    ours.write_text(pem("ours"))
    bundle.write_text(pem("ours") + pem("appended"))
    change = change_of({ours: None})
    with pytest.raises(NodeError, match="would drop 1 of the CAs"):
        change.put()
    change.undo()
    assert (bundle.read_text(), ours.exists()) == (pem("ours") + pem("appended"), True)
    (store / "anchors/site.crt").write_text(pem("appended"))
    change_of({ours: None}).put()
    assert bundle.read_text() == pem("appended")


@pytest.fixture
def gate():
    """The address of a proxy that takes LOGIN, and reaches nothing."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(502 if self.headers["Proxy-Authorization"] == "Basic bWU6czNjcmV0" else 407)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_proxy_that_is_down_or_refuses_the_login_changes_nothing(store, gate, monkeypatch):
    monkeypatch.setattr(runtime_change.signal, "signal", lambda *_: None)
    file = store / "x.service.d" / network.VARIABLES

    def apply(login, address):
        planned = {"files": {str(file): "new"}, "store": None, "reloads": False, "restarts": True}
        planned["variables"] = {"HTTPS_PROXY": network.hidden(f"http://{login}@{address}")}
        change = {"name": "x", "file": None, "binary": None, "socket": f"{store}/none", "restart": None}
        runtime_change.apply(change | {"network": planned, "expected": None}, login)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        for login, address, said in [(LOGIN, down, "Cannot reach"), ("me:s3cret2", gate, "refuses the login")]:
            with pytest.raises(NodeError, match=said) as raised:
                apply(login, address)
            assert "s3cret" not in str(raised.value)
            assert not file.exists()
    apply("me:s3cre%74", gate)
    assert file.exists()


def test_a_certificate_that_the_store_leaves_out_is_undone(store):
    old = store / "anchors/gpufleet-ca-1.crt"
    old.write_text("old\n")
    change = change_of({old: None, store / "anchors/gpufleet-ca-2.crt": "leaf\n", store / "x.d" / network.DROP_IN: "x"})
    with pytest.raises(NodeError, match=r"left .*gpufleet-ca-2.crt out of"):
        change.put()
    change.undo()
    assert sorted(path.name for path in store.rglob("*")) == ["anchors", "bundle", old.name]
    assert (store / "bundle").read_text() == "old\n"
