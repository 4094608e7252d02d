"""gpu_runtime alone, on real containerd 1.6, 1.7 and 2.1."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import tomlkit
from lab import runtimes
from lab.hosts import Host
from lab.paths import PROJECT, RUN
from lab.processes import wait_for
from support.ansible_runs import playbook, roles

CONFIG = "/etc/containerd/config.toml"
SAMPLES = {path.stem: path.read_text() for path in sorted((PROJECT / "tests/data/containerd").glob("*.toml"))}
IMPORTED = "/etc/containerd/conf.d/site.toml"
V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
HOSTS = tuple(
    Host(f"v{version.replace('.', '-')}-{slot}", containerd=version)
    for version in ("1.6", "1.7", "2.1")
    for slot in "abc"
)
HOST, NEWEST = HOSTS[5], HOSTS[6:]


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    for host in lab_hosts(*HOSTS):
        host.write("/usr/bin/nvidia-container-runtime", '#!/bin/sh\nexec runc "$@"\n', 0o755)


def configure(host, text):
    if text == "dumped":
        text = host.ssh("containerd config default")
    for path, content in (text if isinstance(text, dict) else {CONFIG: text or ""}).items():
        host.write(path, content)
    host.ssh(f"{'rm ' + CONFIG if text is None else 'true'}; systemctl reset-failed; systemctl restart containerd")


def effective(host):
    """The CRI's settings, which containerd 2 spreads over two plugins."""
    dump = host.ssh(f"if [ -e {CONFIG} ]; then containerd config dump; else containerd config default; fi")
    plugins = tomlkit.parse(dump).unwrap()["plugins"]
    return plugins.get(V3, plugins[V2]) | {"images": plugins.get("io.containerd.cri.v1.images")}


def cri_state(host):
    return host.ssh("ctr plugins ls id==cri").split()[-1]


def importing(text, pattern="/etc/containerd/conf.d/*.toml"):
    return {CONFIG: f'version = 2\nimports = ["{pattern}"]\n', IMPORTED: text}


CONFIGS = [
    *SAMPLES.values(),
    "dumped",
    None,
    SAMPLES["kubeadm"].replace("\n", "\r\n"),
    importing(SAMPLES["kubeadm"]),
    # containerd 1.6.20 does not follow this one.
    importing(SAMPLES["kubeadm"], "conf.d/*.toml"),
]


@pytest.mark.parametrize("first", range(0, len(CONFIGS), 3))
def test_containerd_accepts_the_edit_and_keeps_its_other_settings(first):
    cases = [pair for offset in (0, 3, 6) for pair in zip(HOSTS[offset:], CONFIGS[first : first + 3], strict=False)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(configure, *zip(*cases, strict=True)))
    before = {host: effective(host) for host, _ in cases}
    roles(["gpu_runtime"], [host.name for host, _ in cases], gpu_max_unavailable=9).passed()
    for host, old in before.items():
        new = effective(host)
        handlers, old_handlers = new["containerd"].pop("runtimes"), old["containerd"].pop("runtimes")
        assert cri_state(host) == "ok"
        assert new | {"enable_cdi": None} == old | {"enable_cdi": None}
        assert new.get("enable_cdi", False) == (host.containerd != "1.6")
        assert handlers["nvidia"]["options"]["BinaryName"] == "/usr/bin/nvidia-container-runtime"
        cgroups = [
            bool(found.get("options", {}).get("SystemdCgroup"))
            for found in (old_handlers["runc"], handlers["runc"], handlers["nvidia"])
        ]
        assert len(set(cgroups)) == 1


def test_on_containerd_2_the_handler_goes_where_it_is_heeded():
    main_version_3 = {CONFIG: f'version = 3\nimports = ["{IMPORTED}"]\n', IMPORTED: SAMPLES["cni-only"]}
    overriding = f'version = 3\n[plugins."{V3}"]\nenable_cdi = false\n'
    layouts = [importing("version = 3\n"), main_version_3, main_version_3 | {IMPORTED: overriding}]
    if " 2.1." not in NEWEST[0].ssh("containerd --version"):
        layouts = layouts[1:]
    hosts = NEWEST[: len(layouts)]
    for host, files in zip(hosts, layouts, strict=True):
        configure(host, files)
    names = [host.name for host in hosts]
    roles(["gpu_runtime"], names, gpu_max_unavailable=3).passed()
    for host in hosts:
        assert effective(host)["enable_cdi"]
        assert set(effective(host)["containerd"]["runtimes"]) == {"runc", "nvidia"}
    assert set(roles(["gpu_runtime"], names).passed().changed.values()) == {0}


def test_the_handler_has_the_cgroup_driver_that_the_kubelet_really_uses():
    # Both kubelets are told systemd, and runc has cgroupfs. Only containerd 2 can overrule its kubelet.
    hosts = (HOSTS[3], NEWEST[0])
    for host in hosts:
        configure(host, "dumped")
        unit = runtimes.add_kubelet(host, "unix:///run/containerd/containerd.sock", "systemd")
        host.ssh(f"systemctl start {unit}")
        wait_for("the kubelet", lambda host=host: host.ssh("pgrep -x kubelet"))
    roles(["gpu_runtime"], [host.name for host in hosts], gpu_max_unavailable=2).passed()
    options = [effective(host)["containerd"]["runtimes"]["nvidia"]["options"] for host in hosts]
    assert [found["SystemdCgroup"] for found in options] == [True, False]


def test_an_edit_that_loses_another_setting_is_undone_without_a_restart():
    configure(HOST, SAMPLES["kubeadm"])
    started = HOST.ssh("systemctl show -p InvocationID containerd")
    lossy = SAMPLES["implicit-tables"]
    change = {
        "file": {"path": CONFIG, "checksum": hashlib.sha256(HOST.read(CONFIG).encode()).hexdigest(), "text": lossy},
        **{"kind": "containerd", "name": "containerd", "unit": "containerd.service", "restart": "unit"},
        **{"binary": "/usr/bin/containerd", "main": CONFIG, "socket": runtimes.SOCKETS["containerd"]},
        "expected": {"default": False},
    }
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"gpufleet.nvidia._runtime_apply": {"change": change}}]}
    (RUN / "lossy.yml").write_text(json.dumps([play]))
    result = playbook(RUN / "lossy.yml", [HOST.name])
    result.failed("other settings changed with it", "auth.password", "cri.sandbox_image", "was not restarted")
    assert "hunter2" not in result.output
    assert (HOST.read(CONFIG), HOST.ssh("systemctl show -p InvocationID containerd")) == (SAMPLES["kubeadm"], started)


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
    hosts = HOSTS[2::3]
    for host in hosts:
        configure(host, SAMPLES["cni-only"])
        # A containerd whose CRI plugin dies on any configuration with our handler, while its unit stays active.
        fatal = f'version = 2\n[plugins."{V2}".containerd]\ndefault_runtime_name = "absent"\n'
        host.write("/etc/containerd/fatal.toml", fatal)
        start = f"grep -q nvidia {CONFIG} && exec containerd --config /etc/containerd/fatal.toml; exec containerd"
        host.write(
            "/etc/systemd/system/containerd.service.d/fault.conf",
            f"[Service]\nExecStart=\nExecStart=/bin/sh -c '{start}'\n",
        )
        host.ssh("systemctl daemon-reload")
    result = roles(["gpu_runtime"], [host.name for host in hosts], gpu_runtime_timeout=8, gpu_max_unavailable=3)
    result.failed("no corresponding runtime configured")
    assert result.text.count("The previous file is back, and containerd works again.") >= len(hosts)
    for host in hosts:
        assert (host.read(CONFIG), cri_state(host)) == (SAMPLES["cni-only"], "ok")


def test_a_runtime_that_is_already_unusable_is_left_alone():
    configure(HOSTS[0], 'disabled_plugins = ["cri"]\n')
    HOSTS[1].ssh("rm /usr/bin/nvidia-container-runtime")
    result = roles(["gpu_runtime"], [host.name for host in HOSTS[:2]])
    result.failed("its CRI plugin is disabled or failed to load", "nvidia-container-runtime is not installed")
    assert set(result.changed.values()) == {0}
