"""The container runtimes of lab hosts."""

import shutil

from . import build
from .processes import wait_for

# For molecule: each name, and its Host's options.
HOSTS = {}


def ensure():
    """Fetch what the hosts' runtimes need, before the sandbox cuts the network off."""


def install(host):
    if host.containerd != "1.6":
        shutil.copytree(
            build.DEBIAN / f"containerd-{host.containerd}/usr/bin", host.root / "usr/bin", dirs_exist_ok=True
        )


def mounts(host):
    (host.folder / "containerd").mkdir()
    return [f"--bind={host.folder}/containerd:/var/lib/containerd"]


def wait(host):
    wait_for(f"containerd on {host.name}", lambda: host.ssh("systemctl is-active containerd"), log=host.name)
