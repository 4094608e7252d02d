"""The users that playbooks run as. They have the rules of awx/rbac, so every test shows that those suffice."""

import yaml

from .paths import PROJECT
from .processes import wait_for

FOLDER = PROJECT / "awx/rbac"
# The kubeconfig's contexts.
PROVISIONING = ("read", "provision", "watch", "okd", "platforms")
ACCOUNTS = {"provisioner": PROVISIONING, "remover": (*PROVISIONING, "remove")}
ROOT = "/apis/rbac.authorization.k8s.io/v1"


def manifests(*files):
    texts = ((FOLDER / f"{name}.yml").read_text() for name in files)
    return [found for text in texts for found in yaml.safe_load(text)["items"]]


def grant(api, user, files):
    """Tests make and delete namespaces, so a role for any but kube-system is bound in all of them."""
    wait_for("kube-system", lambda: api.get("/api/v1/namespaces/kube-system"), log="kube-apiserver")
    # The tests of compatibility use the folder of an earlier release, which has fewer.
    for found in manifests(*(name for name in files if (FOLDER / f"{name}.yml").exists())):
        if found["kind"] == "ClusterRole":
            api.apply(f"{ROOT}/clusterroles/{found['metadata']['name']}", found)
        elif "roleRef" in found:
            is_local = found["metadata"].get("namespace") == "kube-system"
            kind, scope = ("RoleBinding", "/namespaces/kube-system") if is_local else ("ClusterRoleBinding", "")
            name = f"{user}-{found['roleRef']['name']}"
            binding = found | {"kind": kind, "metadata": {"name": name}, "subjects": [{"kind": "User", "name": user}]}
            api.apply(f"{ROOT}{scope}/{kind.lower()}s/{name}", binding)
