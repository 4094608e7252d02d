"""Stand-in for the kubelet, NFD's worker and device plugins. It runs inside a lab host and reports what is there."""

import json
import platform
import socket
import subprocess
import threading
import time
from pathlib import Path

from kube import Api, forever, now
from pod_runner import PodRunner, gpu_count, serve_logs

NAME = socket.gethostname()
NODE = f"/api/v1/nodes/{NAME}"
SETTINGS = json.loads(Path("/opt/lab/node.json").read_text())
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
NFD = "feature.node.kubernetes.io/"
OWN_LABELS = "nfd.node.kubernetes.io/feature-labels"
RULES = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules"
# Between looks at the host, while the same pods run.
LOOK_SECONDS = 2


def output(*argv):
    return subprocess.check_output(argv, text=True).strip()


def os_release():
    """Read each time: the standard library keeps its first answer, and adds defaults."""
    pairs = (line.split("=", 1) for line in Path("/etc/os-release").read_text().splitlines() if "=" in line)
    return {key: value.strip("\"'") for key, value in pairs}


def matches(rule, release):
    def holds(key, expression):
        answers = {"Exists": key in release, "DoesNotExist": key not in release}
        return (answers | {"In": release.get(key) in expression.get("value", [])})[expression["op"]]

    return all(
        term["feature"] == "system.osrelease" and all(holds(*pair) for pair in term.get("matchExpressions", {}).items())
        for term in rule.get("matchFeatures", [])
    )


def rdma_resources(config):
    """As k8s-rdma-shared-dev-plugin: rdmaHcaMax of each, if any PCI adapter matches. Only `vendors` selects here."""
    vendors = {path.read_text().strip()[2:] for path in Path("/sys/class/infiniband").glob("*/device/vendor")}
    return {
        f"{entry.get('resourcePrefix', 'rdma')}/{entry['resourceName']}": str(entry["rdmaHcaMax"])
        for entry in json.loads(config)["configList"]
        if vendors.intersection(entry["selectors"].get("vendors", vendors))
    }


class Agent:
    def __init__(self):
        self.api = Api(SETTINGS)
        self.runner = PodRunner(self.api, NAME)
        self.reported_gpus, self.reported_at = None, 0
        self.running, self.due = None, 0
        self.rdma, self.news = {}, threading.Event()

    def run(self):
        """As a kubelet does, it hears of its pods through a watch."""
        threading.Thread(target=forever, args=(self.watch_pods,), daemon=True).start()
        forever(self.step, self.pause)

    def watch_pods(self):
        for _pod in self.api.watch(f"/api/v1/pods?fieldSelector=spec.nodeName={NAME}"):
            self.news.set()

    def pause(self):
        is_steady = self.runner.pods and all(pod["status"]["phase"] != "Pending" for pod in self.runner.pods)
        self.news.wait(LOOK_SECONDS if is_steady else 0.4)
        self.news.clear()

    def step(self):
        running = self.runner.sync()
        if running == self.running and time.monotonic() < self.due:
            return
        gpus = gpu_count() if any("device-plugin" in name for name in running) else 0
        # The kubelet keeps a resource whose plugin has gone, at 0.
        earlier, self.rdma = self.rdma, dict.fromkeys(self.rdma, "0") | self.offered_rdma()
        if gpus != self.reported_gpus or self.rdma != earlier or time.monotonic() - self.reported_at > 5:
            self.report(gpus)
        if any("node-feature-discovery-worker" in name for name in running):
            self.label()
        self.running, self.due = running, time.monotonic() + LOOK_SECONDS

    def offered_rdma(self):
        for pod in (pod["metadata"] for pod in self.runner.pods if pod["status"]["phase"] == "Running"):
            path = f"/api/v1/namespaces/{pod['namespace']}/configmaps/rdma-devices"
            if pod["name"].startswith("rdma-shared-dp") and (found := self.api.get(path)):
                return rdma_resources(found["data"]["config.json"])
        return {}

    def report(self, gpus):
        if not self.api.get(NODE):
            labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": ARCHITECTURE}
            self.api.call("POST", "/api/v1/nodes", {"metadata": {"name": NAME, "labels": labels}})
        resources = {"cpu": "16", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": str(gpus), **self.rdma}
        status = {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "InternalIP", "address": SETTINGS["address"]}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now()}],
            "nodeInfo": {
                "architecture": ARCHITECTURE,
                "bootID": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
                "machineID": Path("/etc/machine-id").read_text().strip(),
                "operatingSystem": "linux",
                "kernelVersion": output("uname", "-r"),
                "osImage": os_release()["PRETTY_NAME"],
                "containerRuntimeVersion": f"containerd://{output('containerd', '--version').split()[2]}",
            },
        }
        self.api.patch(f"{NODE}/status", {"status": status})
        self.reported_gpus, self.reported_at = gpus, time.monotonic()

    def label(self):
        node, release = self.api.get(NODE), os_release()
        if not node:
            return
        features = {f"system-os_release.{key}": release[key] for key in ("ID", "VERSION_ID") if key in release}
        features["kernel-version.full"] = output("uname", "-r")
        vendors = {path.read_text().strip()[2:] for path in Path("/sys/bus/pci/devices").glob("*/vendor")}
        features |= {f"pci-{vendor}.present": "true" for vendor in vendors & {"10de", "15b3"}}
        for resource in self.api.items(RULES):
            for rule in resource["spec"]["rules"]:
                if matches(rule, release):
                    features |= {name.removeprefix(NFD): value for name, value in rule.get("labels", {}).items()}
        # NFD removes only the labels that its annotation says it has set.
        earlier = node["metadata"].get("annotations", {}).get(OWN_LABELS, "").split(",")
        changes = dict.fromkeys(filter(None, earlier)) | features
        labels = {name if "/" in name else NFD + name: value for name, value in changes.items()}
        if any(node["metadata"]["labels"].get(name) != value for name, value in labels.items()):
            annotations = {OWN_LABELS: ",".join(sorted(features))}
            self.api.patch(NODE, {"metadata": {"labels": labels, "annotations": annotations}})


if __name__ == "__main__":
    threading.Thread(target=serve_logs, args=(SETTINGS["address"], "/opt/lab/serving.pem"), daemon=True).start()
    Agent().run()
