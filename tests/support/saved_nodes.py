"""Made-up Nodes of a real Node's size, and the text that kubectl would save them as."""

import hashlib
import json
import re
import uuid
from functools import cache
from typing import NamedTuple

NFD = "feature.node.kubernetes.io/"


class System(NamedTuple):
    os_image: str
    id: str
    version_id: str
    kernel: str
    kubelet: str = "v1.33.4"
    runtime: str = "containerd://1.7.28"
    ostree_version: str = ""


SYSTEMS = {
    "ubuntu20.04": System("Ubuntu 20.04.6 LTS", "ubuntu", "20.04", "5.4.0-216-generic"),
    "ubuntu22.04": System("Ubuntu 22.04.5 LTS", "ubuntu", "22.04", "5.15.0-153-generic"),
    "ubuntu24.04": System("Ubuntu 24.04.3 LTS", "ubuntu", "24.04", "6.8.0-79-generic"),
    "debian12": System("Debian GNU/Linux 12 (bookworm)", "debian", "12", "6.1.0-39-amd64"),
    "rhel9.4": System("Red Hat Enterprise Linux 9.4 (Plow)", "rhel", "9.4", "5.14.0-427.13.1.el9_4.x86_64"),
    "amzn2": System("Amazon Linux 2", "amzn", "2", "5.10.220-209.869.amzn2.x86_64"),
    "arch": System("Arch Linux", "arch", "", "6.16.4-arch1-1"),
    "manjaro": System("Manjaro Linux", "manjaro", "", "6.12.44-3-MANJARO"),
    "talos1.6": System("Talos (v1.6.1)", "talos", "v1.6.1", "6.1.69-talos", "v1.29.0", "containerd://1.7.11"),
    "talos1.13": System("Talos (v1.13.9)", "talos", "v1.13.9", "6.18.24-talos", "v1.35.2", "containerd://2.2.3"),
    "okd4.13": System(
        "Fedora CoreOS 38.20230902.3.0",
        "fedora",
        "38",
        "6.4.15-200.fc38.x86_64",
        "v1.26.9+636f2be",
        "cri-o://1.26.4",
        "38.20230902.3.0",
    ),
    "rhcos4.17": System(
        "Red Hat Enterprise Linux CoreOS 417.94.202410090854-0",
        "rhcos",
        "4.17",
        "5.14.0-427.40.1.el9_4.x86_64",
        "v1.30.4",
        "cri-o://1.30.6",
        "417.94.202410090854-0",
    ),
}
CPU_FLAGS = """ADX AESNI AMXBF16 AMXINT8 AMXTILE AVX AVX2 AVX512BF16 AVX512BITALG AVX512BW AVX512CD AVX512DQ AVX512F
AVX512FP16 AVX512IFMA AVX512VBMI AVX512VBMI2 AVX512VL AVX512VNNI AVX512VPOPCNTDQ AVXVNNI CLDEMOTE CMPXCHG8 FLUSH_L1D
FMA3 FSRM FXSR FXSROPT GFNI IA32_ARCH_CAP IBPB LAHF MD_CLEAR MOVBE MOVDIR64B MOVDIRI OSXSAVE SERIALIZE SHA
SPEC_CTRL_SSBD STIBP SYSCALL SYSEE TSXLDTRK VAES VPCLMULQDQ WAITPKG WBNOINVD X87 XGETBV1 XSAVE XSAVEC XSAVEOPT XSAVES"""
CONDITIONS = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
)
IMAGES_PER_NODE = 40
WHEN = "2026-03-02T09:14:07Z"


def node(name, system="ubuntu22.04", gpu=True, nfd=True, architecture="amd64", labels=None, taints=None, allocatable=0):
    """`gpu` shows only in NFD's labels, as on a real Node. `allocatable` is what a device plugin advertises."""
    row = SYSTEMS[system]
    if architecture == "arm64":
        row = row._replace(kernel=row.kernel.replace("x86_64", "aarch64").replace("amd64", "arm64"))
    seed = hashlib.sha256(name.encode()).digest()
    own_labels = {
        "beta.kubernetes.io/arch": architecture,
        "beta.kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": f"zone-{seed[0] % 3}",
    }
    annotations = {
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    if row.ostree_version:
        own_labels |= {"node-role.kubernetes.io/worker": "", "node.openshift.io/os_id": row.id}
        annotations |= {
            "machineconfiguration.openshift.io/currentConfig": "rendered-worker-5c1d0b7e",
            "machineconfiguration.openshift.io/desiredConfig": "rendered-worker-5c1d0b7e",
            "machineconfiguration.openshift.io/state": "Done",
        }
    if nfd:
        features = _features(row, gpu)
        own_labels |= {NFD + feature: value for feature, value in features.items()}
        annotations["nfd.node.kubernetes.io/feature-labels"] = ",".join(sorted(features))
    spec = {"podCIDR": f"10.{seed[1]}.{seed[2]}.0/24", "podCIDRs": [f"10.{seed[1]}.{seed[2]}.0/24"]}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": annotations,
            "creationTimestamp": WHEN,
            "labels": own_labels | (labels or {}),
            "name": name,
            "resourceVersion": str(int.from_bytes(seed[:3], "big")),
            "uid": str(uuid.UUID(bytes=seed[:16])),
        },
        "spec": spec | ({"taints": list(taints)} if taints else {}),
        "status": _status(name, row, architecture, allocatable, seed),
    }


def _features(row, gpu):
    features = {f"cpu-cpuid.{flag}": "true" for flag in CPU_FLAGS.split()}
    features |= {"cpu-hardware_multithreading": "true", "cpu-model.family": "6", "cpu-model.id": "143"}
    features |= {"kernel-config.NO_HZ": "true", "memory-numa": "true", "storage-nonrotationaldisk": "true"}
    features |= {"pci-15b3.present": "true", "kernel-version.full": row.kernel, "system-os_release.ID": row.id}
    features |= zip(
        (f"kernel-version.{part}" for part in ("major", "minor", "revision")),
        re.findall(r"\d+", row.kernel),
        strict=False,
    )
    if row.version_id:
        features["system-os_release.VERSION_ID"] = row.version_id
    if row.version_id[:1].isdigit():
        parts = ("system-os_release.VERSION_ID.major", "system-os_release.VERSION_ID.minor")
        features |= zip(parts, row.version_id.split("."), strict=False)
    if row.ostree_version:
        features["system-os_release.OSTREE_VERSION"] = row.ostree_version
    if gpu:
        features["pci-10de.present"] = "true"
    return features


def _status(name, row, architecture, gpus, seed):
    resources = {"cpu": "96", "ephemeral-storage": "1843269236Ki", "hugepages-2Mi": "0", "memory": "1056469140Ki"}
    resources |= {"pods": "110"} | ({"nvidia.com/gpu": str(gpus)} if gpus else {})
    return {
        "addresses": [
            {"address": f"172.{16 + seed[3] % 16}.{seed[4]}.{seed[5]}", "type": "InternalIP"},
            {"address": name, "type": "Hostname"},
        ],
        "allocatable": dict(resources),
        "capacity": dict(resources),
        "conditions": [
            {
                "lastHeartbeatTime": WHEN,
                "lastTransitionTime": WHEN,
                "message": message,
                "reason": reason,
                "status": status,
                "type": kind,
            }
            for kind, status, reason, message in CONDITIONS
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "images": [
            {"names": list(_image_names(number)), "sizeBytes": 9_000_000_000 // (number + 1)}
            for number in range(IMAGES_PER_NODE)
        ],
        "nodeInfo": {
            "architecture": architecture,
            "bootID": str(uuid.UUID(bytes=seed[16:])),
            "containerRuntimeVersion": row.runtime,
            "kernelVersion": row.kernel,
            "kubeProxyVersion": row.kubelet,
            "kubeletVersion": row.kubelet,
            "machineID": seed[8:24].hex(),
            "operatingSystem": "linux",
            "osImage": row.os_image,
            "systemUUID": str(uuid.UUID(bytes=seed[4:20])),
        },
    }


@cache
def _image_names(number):
    repository = f"registry.example/team/workload-{number}"
    return f"{repository}@sha256:{hashlib.sha256(repository.encode()).hexdigest()}", f"{repository}:v1.{number}.0"


def as_yaml(nodes):
    """A List as kubectl prints it. PyYAML would take minutes over 5,000 Nodes."""
    lines = []
    _write(
        {"apiVersion": "v1", "items": list(nodes), "kind": "List", "metadata": {"resourceVersion": ""}}, "", "", lines
    )
    return "".join(lines)


def _write(value, first_indent, indent, lines):
    """A list is not indented under its key, and an item's first line shares the dash."""
    if isinstance(value, dict) and value:
        for key, item in sorted(value.items()):
            if item and isinstance(item, dict | list):
                lines.append(f"{first_indent}{_scalar(key)}:\n")
                inner = indent if isinstance(item, list) else indent + "  "
                _write(item, inner, inner, lines)
            else:
                lines.append(f"{first_indent}{_scalar(key)}: {_scalar(item)}\n")
            first_indent = indent
    elif isinstance(value, list) and value:
        for item in value:
            _write(item, first_indent + "- ", indent + "  ", lines)
            first_indent = indent
    else:
        lines.append(f"{first_indent}{_scalar(value)}\n")


def _scalar(value):
    return _text(value) if isinstance(value, str) else json.dumps(value)


@cache
def _text(value):
    is_plain = re.fullmatch(r"\w([\w ./@:,()+-]*[\w)])?", value, re.ASCII) and ": " not in value
    reads_as_another_type = re.fullmatch(
        r"true|false|yes|no|on|off|y|n|null|[\d_:]+(\.\d*)?(e[-+]?\d+)?|0[xob]\w+|\d{4}-\d\d-\d\d.*",
        value,
        re.IGNORECASE,
    )
    return value if is_plain and not reads_as_another_type else json.dumps(value)
