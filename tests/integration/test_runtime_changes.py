"""gpu_runtime alone, on real containerd 1.6 and 1.7."""

import pytest
import tomlkit
from lab.hosts import Host
from lab.paths import PROJECT
from support.ansible_runs import roles

CONFIG = "/etc/containerd/config.toml"
SAMPLES = {path.stem: path.read_text() for path in sorted((PROJECT / "tests/data/containerd").glob("*.toml"))}
HOSTS = tuple(Host(f"v1-{minor}-{slot}", containerd=f"1.{minor}") for minor in (6, 7) for slot in "abc")
HOST = HOSTS[-1]


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    for host in lab_hosts(*HOSTS):
        host.write("/usr/bin/nvidia-container-runtime", '#!/bin/sh\nexec runc "$@"\n', 0o755)


def configure(host, text):
    if text == "dumped":
        text = host.ssh("containerd config default")
    host.write(CONFIG, text or "")
    host.ssh(f"{'rm ' + CONFIG if text is None else 'true'}; systemctl reset-failed; systemctl restart containerd")


def effective(host):
    dump = host.ssh(f"if [ -e {CONFIG} ]; then containerd config dump; else containerd config default; fi")
    return tomlkit.parse(dump).unwrap()["plugins"]["io.containerd.grpc.v1.cri"]


def cri_state(host):
    return host.ssh("ctr plugins ls id==cri").split()[-1]


CONFIGS = [*SAMPLES.values(), "dumped", None, SAMPLES["kubeadm"].replace("\n", "\r\n")]


@pytest.mark.parametrize("first", range(0, len(CONFIGS), 3))
def test_containerd_accepts_the_edit_and_keeps_its_other_settings(first):
    cases = [pair for offset in (0, 3) for pair in zip(HOSTS[offset:], CONFIGS[first : first + 3], strict=False)]
    before = {}
    for host, text in cases:
        configure(host, text)
        before[host] = effective(host)
    roles(["gpu_runtime"], [host.name for host, _ in cases], gpu_max_unavailable=6).passed()
    for host, old in before.items():
        new = effective(host)
        runtimes, old_runtimes = new["containerd"].pop("runtimes"), old["containerd"].pop("runtimes")
        assert cri_state(host) == "ok"
        assert new | {"enable_cdi": None} == old | {"enable_cdi": None}
        assert new.get("enable_cdi", False) == (host.containerd == "1.7")
        assert runtimes["nvidia"]["options"]["BinaryName"] == "/usr/bin/nvidia-container-runtime"
        cgroups = [
            bool(found.get("options", {}).get("SystemdCgroup"))
            for found in (old_runtimes["runc"], runtimes["runc"], runtimes["nvidia"])
        ]
        assert len(set(cgroups)) == 1


def test_an_import_that_replaces_the_cri_table_is_the_file_that_gets_edited_and_its_password_stays_there():
    main = 'version = 2\nimports = ["conf.d/*.toml"]\n'
    HOST.write("/etc/containerd/conf.d/site.toml", SAMPLES["kubeadm"])
    configure(HOST, main)
    result = roles(["gpu_runtime"], [HOST.name], "--diff", "-vvv", gpu_runtime_default="yes").passed()
    assert HOST.read(CONFIG) == main
    cri = effective(HOST)
    assert cri["containerd"]["default_runtime_name"] == "nvidia"
    assert cri["registry"]["configs"]["mirror.example"]["auth"]["password"] == "hunter2-registry"
    assert "hunter2" not in result.output
    assert roles(["gpu_runtime"], [HOST.name]).passed().changed == {HOST.name: 0}


def test_a_restart_that_kills_cri_is_undone():
    configure(HOST, SAMPLES["cni-only"])
    # A containerd whose CRI plugin dies on any configuration with our handler, while its unit stays active.
    HOST.write(
        "/etc/containerd/fatal.toml",
        'version = 2\n[plugins."io.containerd.grpc.v1.cri".containerd]\ndefault_runtime_name = "absent"\n',
    )
    start = f"grep -q nvidia {CONFIG} && exec containerd --config /etc/containerd/fatal.toml; exec containerd"
    HOST.write(
        "/etc/systemd/system/containerd.service.d/fault.conf",
        f"[Service]\nExecStart=\nExecStart=/bin/sh -c '{start}'\n",
    )
    HOST.ssh("systemctl daemon-reload")
    roles(["gpu_runtime"], [HOST.name], gpu_runtime_timeout=8).failed(
        "no corresponding runtime configured", "The previous file is back, and containerd works again."
    )
    assert (HOST.read(CONFIG), cri_state(HOST)) == (SAMPLES["cni-only"], "ok")


def test_a_runtime_that_is_already_unusable_is_left_alone():
    configure(HOSTS[0], 'disabled_plugins = ["cri"]\n')
    HOSTS[1].ssh("rm /usr/bin/nvidia-container-runtime")
    result = roles(["gpu_runtime"], [host.name for host in HOSTS[:2]])
    result.failed("its CRI plugin is disabled or failed to load", "nvidia-container-runtime is not installed")
    assert set(result.changed.values()) == {0}
