"""What the audit, the doctor and diagnose say of RDMA."""

import copy
import csv
import re
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.filter.diagnose import diagnose
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._health import ports
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.doctor import hosts, report
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.doctor.snapshot import Snapshot
from support.audited_fleet import Audited
from support.gpu_reports import host_with
from support.saved_nodes import node
from support.shared_data import shared
from support.sick_clusters import codes, examine, pod

from tools.example_facts import bare_host, read_settings, with_adapters, working_driver

WORKING = {"loaded": ["mlx5_ib", "ib_uverbs"], "memlock": {"containerd.service": {"at_start": True, "now": True}}}
PROPRIETARY = {"version": "580.95.05", "kernel_module": "proprietary"}


def captured(name):
    """ibstat prints what sysfs has."""
    found = []
    for block in shared(f"captures/ibstat-h100-{name}.txt").read_text().split("CA '")[1:]:
        said = dict(re.findall(r"(?m)^\s*([\w ]+): (\S+)", block))
        port = {"number": 1, "state": said["State"].upper(), "physical_state": said["Physical state"]}
        port |= {"rate": float(said["Rate"]), "link_layer": said["Link layer"]}
        about = {"address": None, "model": said["CA type"], "firmware": said["Firmware version"]}
        found.append({"name": block.partition("'")[0], **about, "ports": [port]})
    return found


def changed(adapters, *names, **port):
    result = copy.deepcopy(adapters)
    for adapter in (it for it in result if it["name"] in names):
        adapter["ports"][0] |= port
    return result


def odd(*nodes):
    found = ports.odd({number: ports.listed(adapters) for number, adapters in enumerate(nodes)})
    return [(number, it.code, it.message.split()[3]) for number, it in found]


@pytest.mark.parametrize("name", ["all-up", "two-down"])
@pytest.mark.parametrize("count", [1, 4])
def test_mixed_rates_and_ports_that_are_down_everywhere_are_no_alarm(name, count):
    assert odd(*[captured(name)] * count) == []


def test_a_port_is_down_where_its_like_are_up():
    down = captured("two-down")
    up = changed(down, "mlx5_5", "mlx5_11", state="ACTIVE", rate=400)
    assert odd(up, up, up, down) == [(3, "port_down", "mlx5_5/1"), (3, "port_down", "mlx5_11/1")]
    assert odd(up, down, down, down) == odd(up, up, down, down) == []
    assert ports.in_words(ports.listed(down)) == (
        "6 Ethernet at 400 Gb/s, 4 Ethernet at 100 Gb/s, mlx5_5/1 DOWN, mlx5_11/1 DOWN"
    )


def test_a_slower_port_shows_in_its_node_unless_the_fleet_has_it_so():
    sound = captured("all-up")
    one, two = changed(sound, "mlx5_4", rate=200), changed(sound, "mlx5_4", "mlx5_5", rate=200)
    assert (odd(one), odd(two), odd(*[one] * 4)) == ([(0, "port_slower", "mlx5_4/1")], [], [])
    assert [code for _node, code, _port in odd(two, *[sound] * 3)] == ["port_slower"] * 2
    assert odd(changed(sound, "mlx5_4", state="INIT")) == [(0, "port_down", "mlx5_4/1")]


def doctor(rdma, offers=True, loaded=None, **variables):
    facts = bare_host("a", driver=working_driver(), rdma=rdma)
    facts["driver"]["loaded"] = facts["driver"]["built"][facts["kernel"]["running"]] = (
        loaded or facts["driver"]["loaded"]
    )
    found = node("a", allocatable=1)
    found["status"]["allocatable"]["rdma/shared_devices"] = "63" if offers else "0"
    read = {"a": hosts.digest(facts, read_settings(**{"gpu_rdma_enabled": True} | variables))}
    return [code for code, _node in codes(examine(found, pod("standalone"), hosts=read))]


@pytest.mark.parametrize(
    ("rdma", "given", "expected"),
    [
        (with_adapters(400, 0, **WORKING), {}, []),
        (with_adapters(0, 0, **WORKING), {}, ["rdma_no_port"]),
        (with_adapters(400, **WORKING | {"loaded": ["mlx5_ib"]}), {}, ["rdma_modules_missing"]),
        (with_adapters(400, adapters=[], **WORKING), {}, ["rdma_modules_missing"]),
        (with_adapters(400, loaded=WORKING["loaded"]), {}, ["rdma_memlock"]),
        (with_adapters(400, **WORKING), {"offers": False}, ["rdma_not_offered"]),
        (with_adapters(400, **WORKING), {"offers": False, "gpu_rdma_enabled": False}, []),
        (with_adapters(400, **WORKING), {"offers": False, "gpu_nic_operator_source": "none"}, []),
        (with_adapters(400, 0, **WORKING), {"gpu_rdma_ports": {"400": 2}}, ["rdma_port_down"]),
        (with_adapters(400, **WORKING), {"loaded": PROPRIETARY}, ["rdma_no_gpudirect"]),
        (with_adapters(400, **WORKING | {"loaded": ["ib_uverbs", "nvidia_peermem"]}), {"loaded": PROPRIETARY}, []),
        (with_adapters(0), {"offers": False, "gpu_rdma_enabled": False}, []),
        (with_adapters(400, 400, 400, 100, **WORKING), {}, ["port_slower"]),
    ],
)
def test_the_doctor_says_why_jobs_would_not_use_rdma(rdma, given, expected):
    assert doctor(rdma, **given) == expected


def test_the_doctor_shows_like_nodes_ports_in_one_line():
    read = {name: hosts.digest(bare_host(name, rdma=with_adapters(400, 0)), read_settings()) for name in "ab"}
    origin = {"server": None, "file": None, "hosts": list(read), "ports": hosts.ports_of(read)}
    shown = report.render(report.assemble(Snapshot([]), origin, [], [], []))
    assert "RDMA ports of a, b: 1 InfiniBand at 400 Gb/s, mlx5_1/1 DOWN." in shown


def test_each_report_of_the_audit_has_the_ports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet = {
        name: host_with(name, {}) | {"rdma": with_adapters(400, 400 * (name != "d"), **WORKING)} for name in "abcd"
    }
    fleet["a"]["rdma"]["loaded"] = []
    nodes = Audited(fleet | {"plain": host_with("plain", {}), "dead": None}, dead=["dead"]).run().nodes
    assert [[it["code"] for it in nodes[name]["findings"]] for name in "abd"] == [
        ["rdma_modules_missing"],
        [],
        ["port_down"],
    ]
    assert ([it["rate"] for it in nodes["d"]["ports"]], nodes["d"]["health"]) == ([400, None], "warning")
    assert (nodes["plain"]["ports"], nodes["dead"]["ports"]) == ([], None)
    text = {kind: Path(f"gpu-reports/audit.{kind}").read_text() for kind in ("csv", "prom", "html")}
    rows = {row["node"]: row["ports"] for row in csv.DictReader(text["csv"].splitlines())}
    assert rows["d"] == "1 InfiniBand at 400 Gb/s, mlx5_1/1 DOWN"
    assert re.findall(r'port_rate_bytes\{node="d".* (\d+)', text["prom"]) == ["50000000000", "0"]
    assert (text["html"].count("<td>400 Gb/s</td>"), text["html"].count("DOWN <small>Polling")) == (7, 1)


def test_the_audit_names_a_lost_port_as_the_doctor_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet = {"a": host_with("a", {}) | {"rdma": with_adapters(400, 0, **WORKING)}}
    asked = {"gpu_rdma_enabled": True, "gpu_rdma_ports": {"400": 2}, "gpu_nic_operator_source": "none"}
    assert [it["code"] for it in Audited(fleet, **asked).run().nodes["a"]["findings"]] == ["rdma_port_down"]


@pytest.mark.parametrize(
    ("name", "code"), [("mlnx-ofed-kernel", "ofed_build_failed"), ("nvidia", "module_build_failed")]
)
def test_a_failed_build_of_ofed_is_not_blamed_on_the_gpu_driver(name, code):
    lines = ["Error! Bad return status for module build on kernel: 6.1.0-50-amd64 (x86_64)"]
    lines.append(f"Consult /var/lib/dkms/{name}/25.10/build/make.log for more information.")
    assert [it["code"] for it in diagnose(lines)] == [code]


NO_DEVICE, BY_TCP = "NET/IB : No device found.", "Channel 00/0 : 0[0] -> 72[0] [send] via NET/Socket/0"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([NO_DEVICE, "NET/IB : Using [RO]; OOB net1:10.10.100.241<0>", BY_TCP], ["nccl_no_adapter", "nccl_uses_tcp"]),
        (["Failed to open libibverbs.so[.1]", "Using network Socket", BY_TCP], ["nccl_no_verbs", "nccl_uses_tcp"]),
        (["NCCL_IB_DISABLE set by environment to 1.", NO_DEVICE], ["nccl_ib_disabled"]),
        (["NET/IB : Unable to open device mlx5_0"], ["nccl_no_adapter"]),
        (["Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"], ["rdma_memory_refused"]),
        (["NET/Socket : Using [0]eth0:10.56.0.6<0>", "Using network Socket"], []),
        (["NCCL_IB_DISABLE set by environment to 0.", BY_TCP.replace("Socket/0", "IB/0/GDRDMA")], []),
    ],
)
def test_nccls_lines_are_explained(lines, expected):
    assert [it["code"] for it in diagnose([f"gpu-1:1:1 [0] NCCL INFO {line}" for line in lines])] == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, True), ({"gpu_nic_operator_source": "none"}, False), ({"gpu_nic_operator_resource": "a.io/ib"}, False)],
)
def test_only_a_resource_that_the_survey_keeps_can_be_missed(given, expected):
    assert read_settings(gpu_rdma_enabled=True, **given).must_offer_rdma == expected
