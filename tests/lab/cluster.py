"""A real control plane: etcd, kube-apiserver, controller-manager and scheduler."""

import json
import secrets
import shutil
import sys

from . import build, charts, processes, rbac, registry
from .paths import API_SERVER, API_SERVICE_ADDRESS, KUBECONFIG, RUN, STANDINS
from .processes import run, wait_for
from .standins.kube import Api

STATE = RUN / "cluster"
CERTIFICATE, PRIVATE_KEY = STATE / "serving.crt", STATE / "serving.key"
SERVERS = (
    "reconciler",
    "api-service",
    "operator",
    "nic-operator",
    "kube-scheduler",
    "kube-controller-manager",
    "kube-apiserver",
    "etcd",
)

# Unlabelled namespaces refuse privileged pods, so the operator works only if its namespace gets the label.
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "baseline"},
            },
        }
    ],
}
AS_CLIENT = (f"--kubeconfig={KUBECONFIG}", "--leader-elect=false", "--secure-port=0")
AUDIT_LOG = STATE / "audit.log"
# The writes of the users that playbooks run as.
AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "users": [f"lab-{name}" for name in rbac.ACCOUNTS],
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        }
    ],
}


def audited_writes():
    """Each one's resource, and the object's name if the request has one. A dry run writes nothing."""
    events = map(json.loads, AUDIT_LOG.read_text().splitlines())
    targets = (event.get("objectRef", {}) for event in events if "dryRun=All" not in event["requestURI"])
    return {(found.get("resource"), found.get("name")) for found in targets}


def credentials():
    return json.loads((STATE / "credentials.json").read_text())


def serving_pair():
    return PRIVATE_KEY.read_text() + CERTIFICATE.read_text()


def api():
    return Api(credentials())


def _serve(program, *options):
    # Memory is plentiful where cores are not.
    processes.start(program, "env", "GOGC=400", build.conda_prefix("cluster") / "bin" / program, *options)


def start_api_server():
    _serve(
        "kube-apiserver",
        *("--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24", "--allow-privileged"),
        *(f"--tls-cert-file={CERTIFICATE}", f"--tls-private-key-file={PRIVATE_KEY}", f"--cert-dir={STATE}"),
        *(f"--token-auth-file={STATE}/tokens.csv", "--authorization-mode=RBAC"),
        *(f"--service-account-key-file={PRIVATE_KEY}", f"--service-account-signing-key-file={PRIVATE_KEY}"),
        *(f"--service-account-issuer={API_SERVER}", "--kubelet-preferred-address-types=InternalIP"),
        f"--admission-control-config-file={STATE}/admission.json",
        *(f"--audit-policy-file={STATE}/audit.json", f"--audit-log-path={AUDIT_LOG}"),
    )


def start_controller_manager(*options):
    _serve(
        "kube-controller-manager",
        *AS_CLIENT,
        *(f"--service-account-private-key-file={PRIVATE_KEY}", f"--root-ca-file={CERTIFICATE}"),
        *(f"--flex-volume-plugin-dir={STATE}/flex", "--node-monitor-period=1s", *options),
    )


def start(audit=AUDIT):
    STATE.mkdir()
    _write_credentials()
    (STATE / "admission.json").write_text(json.dumps(ADMISSION))
    (STATE / "audit.json").write_text(json.dumps(audit))
    _serve(
        "etcd",
        f"--data-dir={STATE}/etcd",
        *(f"--{kind}-client-urls=http://127.0.0.1:2379" for kind in ("listen", "advertise")),
        "--listen-peer-urls=http://127.0.0.1:2380",
    )
    start_api_server()
    registry.start()
    charts.publish()
    wait_for("the API server", lambda: api().get("/api/v1/namespaces/default"), log="kube-apiserver")
    for name, files in rbac.ACCOUNTS.items():
        rbac.grant(api(), f"lab-{name}", files)
    _serve("kube-scheduler", *AS_CLIENT)
    start_controller_manager()
    processes.start("operator", sys.executable, STANDINS / "gpu_operator.py", STATE / "credentials.json")
    account = "/api/v1/namespaces/default/serviceaccounts/default"
    wait_for("the controller manager", lambda: api().get(account), log="kube-controller-manager")


def stop():
    if not STATE.exists():
        return
    for name in SERVERS:
        processes.stop(name)
    wait_for(
        "the control plane to stop", lambda: not any(processes.listens("127.0.0.1", port) for port in (2379, 6443))
    )
    shutil.rmtree(STATE, ignore_errors=True)


def _write_credentials():
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=gpu-lab"),
        *("-addext", f"subjectAltName=IP:127.0.0.1,IP:{API_SERVICE_ADDRESS}"),
        *("-keyout", PRIVATE_KEY, "-out", CERTIFICATE),
    )
    token = secrets.token_hex(16)
    others = {name: secrets.token_hex(16) for name in rbac.ACCOUNTS}
    (STATE / "tokens.csv").write_text(
        f"{token},lab-admin,1,system:masters\n{token[::-1]},lab-nobody,2\n"
        + "".join(f"{theirs},lab-{name},{name}\n" for name, theirs in others.items())
    )
    (STATE / "credentials.json").write_text(
        json.dumps({"server": API_SERVER, "token": token, "ca": CERTIFICATE.read_text()})
    )
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": API_SERVER, "certificate-authority": str(CERTIFICATE)}}],
        "users": [
            {"name": "admin", "user": {"token": token}},
            {"name": "nobody", "user": {"token": token[::-1]}},
            *({"name": name, "user": {"token": theirs}} for name, theirs in others.items()),
        ],
        "contexts": [
            {"name": "lab", "context": {"cluster": "lab", "user": "admin"}},
            {"name": "no-rights", "context": {"cluster": "lab", "user": "nobody"}},
            *({"name": name, "context": {"cluster": "lab", "user": name}} for name in others),
        ],
    }
    KUBECONFIG.write_text(json.dumps(kubeconfig))
    KUBECONFIG.chmod(0o600)
