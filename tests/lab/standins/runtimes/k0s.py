#!/usr/bin/python3 -B
"""Stand-in for k0s: it keeps the real containerd running, and hangs it up when a drop-in changes.

With containerd 1.7 it merges the drop-ins itself, as k0s did up to 1.35. With containerd 2 it imports them.
"""

import signal
import sys
import time
from pathlib import Path

import common
import tomllib
from common import RUNC, V2_CRI, V3_IMAGES

ADDRESS = "/run/k0s/containerd.sock"
CONFIG, DROP_INS = Path("/etc/k0s/containerd.toml"), Path("/etc/k0s/containerd.d")
MARK = "# k0s_managed=true\n"
PAUSE = "lab.invalid/k0sproject/pause:3.10"
KUBELET = f"kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\ncontainerRuntimeEndpoint: unix://{ADDRESS}\n"


def patch(table, over):
    for key, value in over.items():
        table[key] = patch(table.get(key, {}), value) if isinstance(value, dict) else value
    return table


def generate():
    if CONFIG.exists() and not CONFIG.read_text().startswith(MARK):
        return
    DROP_INS.mkdir(parents=True, exist_ok=True)
    drop_ins = [tomllib.loads(file.read_text()) for file in sorted(DROP_INS.glob("*.toml"))]
    if common.has_containerd_2():
        if any(data.get("version", 3) != 3 or V2_CRI in data.get("plugins", {}) for data in drop_ins):
            sys.exit("unsupported configuration version: expected 3")
        plugins = {V3_IMAGES: {"pinned_images": {"sandbox": PAUSE}}}
        main = {"version": 3, "imports": [f"{DROP_INS}/*.toml"], "plugins": plugins}
    else:
        cri = {"sandbox_image": PAUSE, "containerd": {"runtimes": {"runc": {"runtime_type": RUNC}}}}
        merged = {"version": 2, "plugins": {V2_CRI: cri}}
        for data in drop_ins:
            patch(merged, data)
        common.write("/run/k0s/containerd-cri.toml", common.as_toml(merged))
        main = {"version": 2, "imports": ["/run/k0s/containerd-cri.toml"]}
    common.write(CONFIG, MARK + common.as_toml(main))


def stamps():
    return {file: file.stat().st_mtime_ns for file in DROP_INS.glob("*.toml")}


def work():
    generate()
    seen, containerd = stamps(), common.start_containerd("k0s", CONFIG, ADDRESS)
    common.write("/run/k0s/kubelet/config.yaml", KUBELET)
    common.start_kubelet("--config=/run/k0s/kubelet/config.yaml")
    while True:
        time.sleep(0.5)
        if (now := stamps()) != seen:
            seen = now
            generate()
            containerd.send_signal(signal.SIGHUP)
        elif containerd.poll() is not None:
            containerd = common.start_containerd("k0s", CONFIG, ADDRESS)


if __name__ == "__main__":
    if sys.argv[1] == "version":
        print("v1.36.3+k0s.0" if common.has_containerd_2() else "v1.35.7+k0s.0")
    else:
        work()
