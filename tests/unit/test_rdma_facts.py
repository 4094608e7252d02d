"""RDMA's code on the node, on made-up trees of sysfs."""

import struct

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.rdma import adapters, change, modules, topology
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError, Output

GPUS, NICS = ["0000:03:00.0", "0000:13:00.0"], ["0000:14:00.0", "0000:04:00.0"]


def write(folder, **files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())


def config(control):
    """With another extended capability before that of ACS."""
    return bytes(256) + struct.pack("<I60x", 0x140 << 20 | 1) + struct.pack("<IHH", 0x000D, 0x5F, control)


@pytest.fixture
def bus(tmp_path):
    """Two switches, each with a GPU and an adapter."""
    (tmp_path / "bus").mkdir()
    for switch, control in (("0", 0x1D), ("1", 0x11)):
        for port, leaf in enumerate("34"):
            path = tmp_path / "pci0000:00"
            for part in (f"00:0{switch}.0", f"{switch}1:00.0", f"{switch}2:0{port}.0", f"{switch}{leaf}:00.0"):
                write(path := path / f"0000:{part}", config=config(control), numa_node=0)
                if not (tmp_path / "bus" / path.name).is_symlink():
                    (tmp_path / "bus" / path.name).symlink_to(path)
    return tmp_path / "bus"


def test_each_gpu_gets_the_adapter_on_its_switch_and_only_the_ports_between_them_count(bus):
    write(bus / GPUS[0], **{"iommu_group/type": "DMA-FQ"})
    write(bus / GPUS[1], **{"iommu_group/type": "identity"})
    assert topology.facts(GPUS, NICS, NICS, str(bus)) == {
        "nearest": {GPUS[0]: NICS[1], GPUS[1]: NICS[0]},
        "switch_ports": ["0000:02:00.0", "0000:02:01.0", "0000:12:00.0", "0000:12:01.0"],
        "redirecting": ["0000:02:00.0", "0000:02:01.0"],
        "translated": GPUS[:1],
    }


@pytest.fixture
def start(bus, monkeypatch):
    """Carries out some steps under a systemd that does nothing, and returns what that was asked."""
    asked = []
    monkeypatch.setattr(change, "change", asked.append)
    monkeypatch.setattr(change.operating_system, "facts", lambda: {"systemd": True})
    monkeypatch.setattr(change.operating_system, "unit", lambda *_: {"enablement": "enabled"})
    monkeypatch.setattr(change.pci, "DEVICES", str(bus))
    monkeypatch.setattr(change.paths, "IMEX_PENDING", str(bus / "pending"))
    none = {"starts": True, "reloads_systemd": False, "runs_unit": False, "cleared": [], "imex": None, "memlock": []}
    return lambda **steps: change.start(none | steps) or asked


def test_a_port_that_still_redirects_after_the_unit_has_run_is_a_failure(start):
    ports = ["0000:02:00.0", "0000:12:00.0"]
    assert start(runs_unit=True, cleared=ports[1:]) == [["systemctl", "restart", change.UNIT]]
    # Before a reboot the unit has not run.
    start(runs_unit=True, cleared=ports, starts=False)
    with pytest.raises(NodeError, match=r"turned off at 0000:02:00\.0\. "):
        start(runs_unit=True, cleared=ports)


@pytest.mark.parametrize(
    ("steps", "is_pending"),
    [({"imex": "restarted"}, False), ({"imex": "restarted", "starts": False}, True), ({}, True)],
)
def test_imex_is_due_for_a_restart_until_it_has_had_one(start, bus, steps, is_pending):
    (bus / "pending").touch()
    asked = start(**steps)
    assert (bus / "pending").exists() == is_pending
    assert asked == [["systemctl", "--no-block", "restart", change.IMEX_UNIT]] * (not is_pending)


def test_ports_are_read_without_virtual_functions_and_the_switches_managers(tmp_path):
    up = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"}
    kinds = {
        "mlx5_0": ({"device/vendor": "0x15b3", "fw_ver": "28.39.1002"}, up),
        "mlx5_1": ({}, up | {"state": "1: DOWN", "rate": "40 Gb/sec (4X QDR)"}),
        "mlx5_2": ({"device/physfn": ""}, up),
        "mlx5_3": ({"device/vpd": b"SMDL=SW_MNG"}, up),
        "rxe0": ({"fw_ver": ""}, up | {"rate": "2.5 Gb/sec (1X SDR)"}),
    }
    for name, (files, port) in kinds.items():
        write(tmp_path / name, **files)
        write(tmp_path / name / "ports/1", **port)
    found = adapters.facts(True, str(tmp_path))
    assert [(it["name"], it["firmware"]) for it in found] == [
        ("mlx5_0", "28.39.1002"),
        ("mlx5_1", None),
        ("rxe0", None),
    ]
    assert adapters.active_rates(found) == [400, 2.5]


@pytest.mark.parametrize(
    ("linked", "ofed", "is_fit"),
    [(None, 0x2A, False), ("0x0000002a", 0x2A, True), ("0x0000002b", 0x2A, False), ("0x0000002b", None, True)],
    ids=["a stub", "fit", "of another OFED", "of a kernel with peer memory of its own"],
)
def test_peermem_fits_only_the_ofed_that_it_was_linked_against(linked, ofed, is_fit, monkeypatch):
    listing = "0x11111111\tmodule_layout\n" + (f"{linked}\t{modules.SYMBOL}\n" if linked else "")
    monkeypatch.setattr(modules, "run", lambda argv: Output(0, "/a.ko" if argv[0] == "modinfo" else listing, ""))
    monkeypatch.setattr(modules, "ofed_checksum", lambda _kernel: ofed)
    assert modules.is_peermem_fit("6.8") == is_fit
