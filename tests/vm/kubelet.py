"""Join the guest's real kubelet to the lab's control plane."""

import hashlib
import io
import json
import tarfile

from lab import cluster
from lab.kubelet import write_kubeconfig
from lab.paths import API_SERVER
from lab.processes import wait_for

from . import image
from .guest import SANDBOX

# Also the sandbox image, in files/etc/containerd/config.toml.
IMAGE = "lab.invalid/busybox:1"


def join(guest):
    guest.upload("/tmp/image.tar", _image_archive())
    guest.ssh("ctr --namespace k8s.io images import /tmp/image.tar")
    write_kubeconfig(guest, {"server": API_SERVER.replace("127.0.0.1", SANDBOX), "tls-server-name": "127.0.0.1"})
    guest.ssh("systemctl start kubelet")

    def ready():
        node = cluster.api().get(f"/api/v1/nodes/{guest.name}")
        conditions = node["status"].get("conditions", []) if node else []
        return ("Ready", "True") in ((condition["type"], condition["status"]) for condition in conditions)

    wait_for("the kubelet to be Ready", ready, timeout=600)


def _tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def _image_archive():
    """Debian's static busybox, in the format of `docker save`."""
    layer = _tar({"busybox": (image.ROOTFS / "usr/bin/busybox").read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": ["/busybox"], "Cmd": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    documents = {"manifest.json": manifest, "config.json": config}
    return _tar({name: json.dumps(document).encode() for name, document in documents.items()} | {"layer.tar": layer})
