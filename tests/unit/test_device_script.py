"""The script that writes the CDI spec, run against the lab's nvidia-smi and nvidia-ctk in a folder of their own."""

import re
import subprocess

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import devices
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import devices as runtime_devices
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from lab.paths import STANDINS

from tools.example_facts import bare_host, working_driver

TOOLKIT = {"runtime_binary": "/usr/bin/nvidia-container-runtime", "ctk": "nvidia-ctk", "ctk_version": "1.20.0"}
SCRIPT_OF_1_0 = """\
# Written by gpufleet.nvidia, which overwrites changes.
set -e
# This loads the driver and makes the GPUs' device nodes. Without a GPU there is nothing to describe.
nvidia-smi -L | grep '^GPU ' || exit 0
[ -d /sys/module/nvidia_uvm ] || modprobe nvidia-uvm
nvidia-ctk system create-dev-char-symlinks --create-all --create-device-nodes
if [ -e {0} ]; then set -a; . {0}; set +a; fi
nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
""".format("/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env")


def plan(driver_changes=False, **found):
    work = Work()
    runtime_devices.plan(work, bare_host("a", toolkit=TOOLKIT, driver=working_driver(), devices=found), driver_changes)
    return work


def script_in(work):
    return next(file["content"] for file in work.actions["files"] if file["path"] == devices.SCRIPT)


class Machine:
    def __init__(self, root):
        self.root, self.spec = root, root / "var/run/cdi/nvidia.yaml"
        for name in ("nvidia-smi", "nvidia-ctk"):
            text = (STANDINS / "host" / name).read_text().replace("@VERSION@", "580.178.04")
            self.write(f"bin/{name}", self.rooted(text)).chmod(0o755)
        for module in ("nvidia", "nvidia_uvm"):
            self.write(f"sys/module/{module}/version", "580.178.04")
        gpu = self.write("sys/bus/pci/devices/0000:3b:00.0/device", "0x20b0").parent
        (gpu / "driver").symlink_to("../nvidia")

    def rooted(self, text):
        return re.sub(r"(?<![\w}])/(?=(sys|etc|run|dev|var)/)", f"{self.root}/", text)

    def write(self, path, text=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def run_script(self):
        command, path = ["sh", "-c", self.rooted(script_in(plan()))], f"{self.root}/bin:/usr/bin:/bin"
        done = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True, check=False)
        return done.returncode, done.stderr


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_gpus_in_mig_mode_without_instances_get_their_links_and_lose_the_old_spec(machine):
    machine.write("etc/lab/mig-mode")
    machine.write("var/run/cdi/nvidia.yaml", "libcuda.so.570.211.01")
    assert machine.run_script() == (0, "")
    assert (machine.root / "dev/char/195:255").is_symlink()
    assert not machine.spec.exists()


@pytest.mark.parametrize("state", [[], ["etc/lab/mig-mode", "run/lab-mig-instances"]])
def test_whole_gpus_and_mig_instances_get_a_spec(machine, state):
    for path in state:
        machine.write(path)
    assert machine.run_script() == (0, "")
    assert "libcuda.so.580.178.04" in machine.spec.read_text()


def test_any_other_failure_to_write_the_spec_is_a_failure(machine):
    machine.write("var/run/cdi", "not a folder")
    assert machine.run_script()[0] != 0


def converged(script):
    files = {devices.SCRIPT: script, devices.UNIT: runtime_devices.UNIT_TEXT}
    return {"files": files, "enabled": True, "has_links": True, "has_spec": True}


def test_no_spec_is_owed_while_there_is_no_mig_instance():
    found = converged(script_in(plan())) | {"has_spec": False}
    assert plan(**found, awaits_mig_instances=True).texts == []
    assert plan(**found, awaits_mig_instances=False).texts == ["write the CDI spec and the /dev/char links"]


def test_the_released_script_is_replaced_before_it_is_next_run_and_takes_no_step_of_its_own():
    assert plan(**converged(SCRIPT_OF_1_0)).texts == []
    upgrade = plan(driver_changes=True, **converged(SCRIPT_OF_1_0))
    assert upgrade.texts == ["write the CDI spec and the /dev/char links"]
    assert script_in(upgrade) == script_in(plan())
    assert "link" in upgrade.actions
