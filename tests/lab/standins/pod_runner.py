"""Stand-in for the kubelet's pod handling. No container starts, but a pod gets only as far as this host allows.

The handler must be one that the live containerd offers, and every image must be in the lab registry. A pod that runs
to completion has its command, or its image's entrypoint script, run on the host. Any other pod then counts as running.
"""

import base64
import calendar
import io
import json
import ssl
import subprocess
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from kube import now

REGISTRY = "http://127.0.0.1:5000/v2"
# The lab registry mirrors every registry, except on a host with this file. That pulls from the image's own, with
# TLS, the system's CAs and the pod's pull secrets.
PULLS_AS_NAMED = Path("/etc/lab/pulls-as-named")
LOGS = {}


def nvidia_smi():
    return subprocess.run("nvidia-smi -L", shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def gpu_count():
    done = nvidia_smi()
    return 0 if done.returncode else len(done.stdout.splitlines())


def live_cri_config():
    # Only lab hosts have it.
    import grpc

    with grpc.insecure_channel("unix://" + Path("/etc/lab/cri-socket").read_text()) as channel:
        reply = channel.unary_unary("/runtime.v1.RuntimeService/Status")(b"\x08\x01", timeout=5)
    return json.JSONDecoder().raw_decode(reply[reply.index(b'{"containerd":') :].decode(errors="replace"))[0]


def pull(image, auths):
    """The scripts in the image's first layer, or None."""
    host, name = image.split("/", 1)
    repository, tag = name.split("@") if "@" in name else name.rsplit(":", 1)
    repository = repository.split(":")[0]
    headers, registry, trust = {"Accept": "application/vnd.oci.image.manifest.v1+json"}, REGISTRY, None
    if PULLS_AS_NAMED.exists():
        registry, trust = f"https://{host}/v2", ssl.create_default_context()
        headers |= {"Authorization": f"Basic {auths[host]['auth']}"} if host in auths else {}

    def get(path):
        request = urllib.request.Request(f"{registry}/{repository}/{path}", None, headers)
        with urllib.request.urlopen(request, context=trust) as reply:
            return reply.read()

    try:
        layer = json.loads(get(f"manifests/{tag}"))["layers"][0]["digest"]
    except urllib.error.URLError:
        return None
    with tarfile.open(fileobj=io.BytesIO(get(f"blobs/{layer}"))) as archive:
        names = [name for name in archive.getnames() if name == "entrypoint" or name.startswith("usr/local/bin/")]
        return {Path(name).name: archive.extractfile(name).read().decode() for name in names}


class LogHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, _, namespace, pod, container = self.path.split("?")[0].split("/")
        body = LOGS.get((namespace, pod, container), "").encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve_logs(address, pair):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair)
    server = ThreadingHTTPServer((address, 10250), LogHandler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


class PodRunner:
    # What is asked of the host. virtual_kubelet.py answers for nodes that have none.
    cri_config = staticmethod(live_cri_config)
    nvidia_smi = staticmethod(nvidia_smi)
    search_path, root = "/usr/bin:/bin:/usr/sbin", "/."

    def __init__(self, api, node):
        self.api, self.node = api, node
        self.reported, self.pods, self.deadlines = {}, [], {}

    def sync(self):
        """Move every pod on, and return the names of those that run."""
        self.pods = self.api.items(f"/api/v1/pods?fieldSelector=spec.nodeName={self.node}")
        for pod in self.pods:
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            uid = pod["metadata"]["uid"]
            if pod["metadata"].get("deletionTimestamp"):
                if not outlasts_sigterm(pod) or time.time() >= self.killed_at(pod["metadata"]):
                    self.api.call("DELETE", path, {"gracePeriodSeconds": 0})
            elif pod["status"]["phase"] == "Pending" and (status := self.start(pod)) != self.reported.get(uid):
                self.api.patch(f"{path}/status", {"status": status})
                self.reported[uid] = status
            elif pod["status"]["phase"] == "Running" and is_marked_unready(pod) and passes_probes(pod):
                self.api.patch(f"{path}/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
        return [pod["metadata"]["name"] for pod in self.pods if pod["status"]["phase"] == "Running"]

    def killed_at(self, metadata):
        """A kubelet keeps to the grace period that it saw first."""
        return self.deadlines.setdefault(metadata["uid"], time.time() + metadata["deletionGracePeriodSeconds"])

    def start(self, pod):
        spec, cri = pod["spec"], self.cri_config()
        handler = cri["containerd"]["defaultRuntimeName"]
        if runtime_class := spec.get("runtimeClassName"):
            handler = self.api.get(f"/apis/node.k8s.io/v1/runtimeclasses/{runtime_class}")["handler"]
        if handler not in cri["containerd"]["runtimes"]:
            reason = f'failed to get sandbox runtime: no runtime for "{handler}" is configured'
            self.warn(pod, "FailedCreatePodSandBox", f"Failed to create pod sandbox: {reason}")
            return pod_status(spec, "Pending", {}, {"waiting": {"reason": "ContainerCreating"}})

        states = {}
        for container in spec.get("initContainers", []) + spec["containers"]:
            state, log = self.run(pod, container, handler, cri)
            states[container["name"]] = state
            LOGS[pod["metadata"]["namespace"], pod["metadata"]["name"], container["name"]] = log
            is_init = container not in spec["containers"]
            if "waiting" in state or (is_init and "running" in state):
                return pod_status(spec, "Pending", states, {"waiting": {"reason": "PodInitializing"}})
        if spec["restartPolicy"] == "Always":
            return pod_status(spec, "Running", states)
        failed = any(state["terminated"]["exitCode"] for state in states.values())
        return pod_status(spec, "Failed" if failed else "Succeeded", states)

    def run(self, pod, container, handler, cri):
        image = container["image"]
        scripts = pull(image, self.logins(pod) if PULLS_AS_NAMED.exists() else {})
        if scripts is None:
            reason = f'failed to resolve reference "{image}": {image}: not found'
            self.warn(pod, "Failed", f'Failed to pull image "{image}": rpc error: code = NotFound desc = {reason}')
            return {"waiting": {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}}, ""
        if container["name"] == "driver-validation" and (done := self.nvidia_smi()).returncode:
            return {"running": {}}, done.stdout
        if container in pod["spec"]["containers"] and pod["spec"]["restartPolicy"] == "Always":
            return {"running": {}}, ""
        wants_gpu = any(name.startswith("nvidia.com/") for name in container.get("resources", {}).get("limits", {}))
        injected = wants_gpu and (handler == "nvidia" or (self.plugin_uses_cdi() and cri.get("enableCDI")))
        with tempfile.TemporaryDirectory() as folder:
            for name, script in scripts.items():
                Path(folder, name).write_text(script)
                Path(folder, name).chmod(0o755)
            environment = {"PATH": f"{folder}:{self.search_path}", "LAB_GPU_INJECTED": "yes" if injected else ""}
            argv = self.command(pod["spec"], container) or ["sh", f"{folder}/entrypoint"]
            done = subprocess.run(argv, env=environment | {"TMPDIR": folder}, capture_output=True, text=True)
        reason = "Error" if done.returncode else "Completed"
        return {"terminated": {"exitCode": done.returncode, "reason": reason}}, done.stdout + done.stderr

    def command(self, spec, container):
        """NVIDIA's pods name programs that the stand-in images lack, and are restarted on failure."""
        words = container.get("command", []) if spec["restartPolicy"] == "Never" else []
        roots = {volume["name"] for volume in spec.get("volumes", []) if volume.get("hostPath", {}).get("path") == "/"}
        for mount in (mount for mount in container.get("volumeMounts", []) if mount["name"] in roots):
            words = [word.replace(mount["mountPath"], self.root) for word in words]
        return words

    def logins(self, pod):
        auths = {}
        for named in pod["spec"].get("imagePullSecrets", []):
            if secret := self.api.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/secrets/{named['name']}"):
                auths |= json.loads(base64.b64decode(secret["data"][".dockerconfigjson"]))["auths"]
        return auths

    def plugin_uses_cdi(self):
        plugins = (pod["spec"]["containers"][0] for pod in self.pods if "device-plugin" in pod["metadata"]["name"])
        return any("cdi" in variable["value"] for plugin in plugins for variable in plugin.get("env", []))

    def warn(self, pod, reason, message):
        subject = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        path = f"/api/v1/namespaces/{subject['namespace']}/events"
        name = f"{subject['uid']}.{reason.lower()}"
        if not self.api.get(f"{path}/{name}"):
            event = {"type": "Warning", "reason": reason, "message": message, "lastTimestamp": now()}
            self.api.call(
                "POST", path, event | {"metadata": {"name": name}, "involvedObject": subject | {"kind": "Pod"}}
            )


def is_marked_unready(pod):
    """The controller manager does that when a Node misses its heartbeats, and only the kubelet undoes it."""
    return any(found["type"] == "Ready" and found["status"] != "True" for found in pod["status"].get("conditions", []))


def outlasts_sigterm(pod):
    """A shell that is a container's first process ignores it."""
    scripts = (" ".join(it.get("command", []) + it.get("args", [])) for it in pod["spec"]["containers"])
    return pod["status"]["phase"] == "Running" and any(it.startswith("sh -c") and "while true" in it for it in scripts)


def probe_delay(spec):
    return max(it.get("readinessProbe", {}).get("initialDelaySeconds", 0) for it in spec["containers"])


def passes_probes(pod):
    created = calendar.timegm(time.strptime(pod["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ"))
    return time.time() >= created + probe_delay(pod["spec"])


def pod_status(spec, phase, states, not_reached=None):
    def statuses(containers):
        return [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "restartCount": 0,
                "ready": phase == "Running",
                "state": states.get(container["name"], not_reached),
            }
            for container in containers
        ]

    return {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": str(phase == "Running" and not probe_delay(spec))}],
        "initContainerStatuses": statuses(spec.get("initContainers", [])),
        "containerStatuses": statuses(spec["containers"]),
    }
