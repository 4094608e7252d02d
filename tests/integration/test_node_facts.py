"""The node code, on the oldest Python that it supports and in a chroot."""

import json
import shutil

import pytest
from lab import packages
from lab.hosts import Host
from lab.paths import PROJECT
from lab.processes import run

HOST = Host("facts", gpus=("2330", "1db1"), nouveau=True, secure_boot=True)
GATHER = "import json; from _node.facts import collect; print(json.dumps(collect.gather()))"


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(HOST)
    shutil.copytree(PROJECT / "plugins/module_utils/_node", HOST.root / "opt/code/_node")


def test_python_3_6_reads_the_host():
    facts = json.loads(HOST.ssh(f"cd /opt/code && /opt/python3.6/bin/python3.6 -c '{GATHER}'"))
    assert facts["gpus"] == [
        {"address": "0000:3b:00.0", "device_id": "2330", "bound_to": "nouveau"},
        {"address": "0000:3c:00.0", "device_id": "1db1", "bound_to": "nouveau"},
    ]
    assert (facts["os"]["id"], facts["os"]["version_id"], facts["secure_boot"]) == ("debian", "12", True)
    assert facts["driver"]["conflicting_modules"] == ["nouveau"]
    assert (facts["containerd"]["version"], list(facts["containerd"]["live"]["handlers"])) == ("1.6.20", ["runc"])


def test_python_3_6_imports_every_module_that_runs_on_nodes():
    names = [path.stem for path in PROJECT.glob("plugins/modules/*.py") if "module_utils._node" in path.read_text()]
    shutil.copytree(PROJECT / "plugins", HOST.root / "opt/imports/plugins")
    # This ansible-core may not run on 3.6. tests/versions has the one that does.
    HOST.write("/opt/imports/ansible/module_utils/basic.py", "AnsibleModule = object")
    script = "".join(f"import plugins.modules.{name}; " for name in names) + "print(plugins.modules.node_facts.main)"
    assert "function main" in HOST.ssh(f"cd /opt/imports && /opt/python3.6/bin/python3.6 -c '{script}'")


def test_in_a_chroot_the_installed_kernel_is_the_target():
    facts = json.loads(run("chroot", HOST.root, "env", "--chdir=/opt/code", "/usr/bin/python3", "-c", GATHER))
    assert facts["environment"] == "chroot"
    assert facts["kernel"]["targets"] == [packages.KERNELS["debian 12"][0]] != [facts["kernel"]["running"]]
    assert not facts["kernel"]["can_load_modules"]
