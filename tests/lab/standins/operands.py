"""The node agent, on a host where the operator's driver and toolkit pods do their work.

The driver pod loads a module and shows its root in /run/nvidia/driver. When it goes it leaves both, as the real one
does when it cannot unload. The toolkit pod gives containerd a handler, and takes it out again before it is gone.
"""

import os
import subprocess
import threading
from pathlib import Path

import node_agent
import pod_runner

PROGRAMS = Path("/run/nvidia/driver/usr/bin")
MODULE = Path("/sys/module/nvidia")
PID_FILE = Path("/run/nvidia/toolkit/toolkit.pid")
CONFIG = Path("/etc/containerd/config.toml")
RUNTIMES = 'plugins."io.containerd.grpc.v1.cri".containerd.runtimes'
HANDLERS = f"""
[{RUNTIMES}.runc]
runtime_type = "io.containerd.runc.v2"
[{RUNTIMES}.nvidia]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
"""


def show_root():
    """The real one is a whole container's, so programs run in it under chroot."""
    root = PROGRAMS.parents[1]
    for part in ("bin", "lib", "lib64", "etc", "opt", "dev", "sys", "usr/lib", "usr/share"):
        if Path("/", part).exists() and not (root / part).exists():
            (root / part).mkdir(parents=True)
            subprocess.run(["mount", "--rbind", "--make-rslave", f"/{part}", root / part], check=True)


def load_driver(version):
    faults = (Path("/sys/module/nouveau"), Path("/etc/lab/faults/operator-driver-fails"))
    if MODULE.exists() or any(path.exists() for path in faults):
        return
    show_root()
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    (PROGRAMS / "nvidia-smi").write_text(Path("/opt/lab/nvidia-smi").read_text().replace("@VERSION@", version))
    (PROGRAMS / "nvidia-smi").chmod(0o755)
    MODULE.mkdir()
    (MODULE / "version").write_text(version)
    for device in Path("/sys/bus/pci/devices").iterdir():
        if "0x10de" in (device / "vendor").read_text() and (device / "class").read_text().startswith("0x030"):
            (device / "driver").unlink(missing_ok=True)
            (device / "driver").symlink_to("../../../bus/pci/drivers/nvidia")


def set_toolkit(is_running):
    if is_running == PID_FILE.exists():
        return
    CONFIG.write_text(CONFIG.read_text().replace(HANDLERS, "") + HANDLERS * is_running)
    subprocess.run(["systemctl", "restart", "containerd"], check=True)
    if is_running:
        PID_FILE.parent.mkdir(parents=True, exist_ok=True)
        PID_FILE.write_text(f"{os.getpid()}\n")
    else:
        PID_FILE.unlink()


class Runner(pod_runner.PodRunner):
    search_path = f"{PROGRAMS}:{pod_runner.PodRunner.search_path}"

    def sync(self):
        images = {
            container["name"]: container["image"]
            for pod in self.api.items(f"/api/v1/pods?fieldSelector=spec.nodeName={self.node},status.phase=Running")
            for container in pod["spec"]["containers"]
            if not pod["metadata"].get("deletionTimestamp")
        }
        if driver := images.get("nvidia-driver-ctr"):
            load_driver(driver.rsplit(":", 1)[1].split("-")[0])
        set_toolkit("container-toolkit" in images)
        return super().sync()


if __name__ == "__main__":
    os.environ["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}"
    serving = (node_agent.SETTINGS["address"], "/opt/lab/serving.pem")
    threading.Thread(target=pod_runner.serve_logs, args=serving, daemon=True).start()
    agent = node_agent.Agent()
    agent.runner = Runner(agent.api, node_agent.NAME)
    agent.run()
