"""Each thing that the collection manages is altered by hand, and the next run puts it back.

One run repairs many. So that none hides behind another, each has a step of its own in that run's plan. Any step for
the driver also renews the CDI spec, so the driver and the rest are altered on different hosts.
"""

import base64
import json
from fnmatch import fnmatchcase

import pytest
from lab import cluster, proxy, registry, snapshots
from lab.hosts import Host
from lab.paths import CHART, REGISTRY
from lab.processes import run, wait_for
from support import certificates
from support.ansible_runs import site
from support.live_runtime import live_handlers

DRIVER = Host("drift-driver", containerd="1.7", fabric="nvswitch")
RUNTIME = Host("drift-runtime", "ubuntu 24.04", containerd="1.7")
HOSTS = (DRIVER, RUNTIME)

CONFIG, ORIGINAL = "/etc/containerd/config.toml", "/var/lib/gpufleet/containerd-original.toml"
SCRIPT, UNIT = "/var/lib/gpufleet/devices.sh", "/etc/systemd/system/gpufleet-nvidia-devices.service"
UNIT_LINK = "/etc/systemd/system/multi-user.target.wants/gpufleet-nvidia-devices.service"
AT_BOOT, SPEC = "/etc/modules-load.d/gpufleet-nvidia.conf", "/var/run/cdi/nvidia.yaml"
DROP_INS, ANCHORS = "/etc/systemd/system/containerd.service.d", "/usr/local/share/ca-certificates"
RENEW_AT_BOOT, RENEW_NOW = "renew the CDI spec * at every boot", "write the CDI spec *"
OLD_TOOLKIT = "nvidia-container-toolkit{,-base}=1.19.1-1 libnvidia-container-tools=1.19.1-1"

NAMESPACE = "/api/v1/namespaces/gpu-operator"
SECRET = f"{NAMESPACE}/secrets/gpufleet-registries"
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
APPS = "/apis/apps/v1/namespaces/gpu-operator"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RULE = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules/site-rule"
# The rule for a system without VERSION_ID reaches the cluster in the same way.
EXTRA_OBJECT = {
    "apiVersion": "nfd.k8s-sigs.io/v1alpha1",
    "kind": "NodeFeatureRule",
    "metadata": {"name": "site-rule"},
    "spec": {"rules": [{"name": "site", "labels": {"site": "lab"}}]},
}


def patch(path, body):
    return lambda: cluster.api().patch(path, body)


def label(path, name, value):
    return patch(path, {"metadata": {"labels": {name: value}}})


def delete(path):
    def act():
        cluster.api().call("DELETE", path)
        wait_for(f"{path} to go", lambda: not cluster.api().get(path))

    return act


def helm(*arguments):
    return lambda: run("helm", *arguments, "--namespace", "gpu-operator")


def drop_a_field_from_the_crd():
    path = f"{CRDS}/clusterpolicies.nvidia.com"
    crd = cluster.api().get(path)
    sections = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    del sections["driver"]["properties"]["kernelModuleType"]
    cluster.api().call("PUT", path, crd)


# For each run: on a host or in the cluster, the step that is expected and the alteration that calls for it.
ROUNDS = {
    "hosts under a converged cluster": {
        DRIVER: [
            ("hold firmware-nvidia-gsp", "apt-mark unhold firmware-nvidia-gsp"),
            ("add the repository */cuda/*", "sed -i 's/^/#/' /etc/apt/sources.list.d/gpufleet-nvidia-driver.list"),
            ("block nouveau", "sed -i /nouveau/d /etc/modprobe.d/gpufleet-nouveau.conf"),
            ("load the driver at boot", f"rm {AT_BOOT}"),
            ("load the driver", "rmmod nvidia_uvm"),
            ("run nvidia-persistenced", "systemctl disable nvidia-persistenced"),
            ("run nvidia-fabricmanager", "systemctl disable nvidia-fabricmanager"),
            (f"let only root write {SCRIPT}", f"chmod o+w {SCRIPT}"),
        ],
        RUNTIME: [
            ("hold libnvidia-container1", "apt-mark unhold libnvidia-container1"),
            ("add the repository */toolkit/*", "rm /etc/apt/keyrings/gpufleet-nvidia-toolkit.asc"),
            # Only the daemon lacks the handler.
            (
                "restart containerd*",
                f"mv {CONFIG} /run/kept; cp {ORIGINAL} {CONFIG}; systemctl restart containerd; mv /run/kept {CONFIG}",
            ),
            (f"update {DROP_INS}/gpufleet-proxy.env, *", f"chmod a+r {DROP_INS}/gpufleet-proxy.env"),
            (RENEW_AT_BOOT, f"sed -i '1a exit 0' {SCRIPT}"),
            (RENEW_NOW, f"rm {SPEC}"),
        ],
    },
    "hosts and the release": {
        DRIVER: [
            ("add the repository */cuda/*", "echo broken >/etc/apt/keyrings/gpufleet-nvidia-driver.asc"),
            ("run nvidia-persistenced", "systemctl stop nvidia-persistenced"),
            ("run nvidia-fabricmanager", "systemctl stop nvidia-fabricmanager"),
            ("load the driver", "rmmod nvidia_uvm nvidia"),
            ("build the open module for *", "rm -r /lib/modules/*/updates; depmod -a $(uname -r)"),
            ("rebuild the initramfs, *", "for image in /boot/initrd.img-*; do : >$image; touch -d @0 $image; done"),
            (f"let only root write {AT_BOOT}", f"chown nobody {AT_BOOT}"),
            (RENEW_AT_BOOT, f"ln -sf /dev/null {UNIT_LINK}"),
        ],
        RUNTIME: [
            ("install and hold toolkit *", "dpkg --force-hold --remove nvidia-container-toolkit"),
            ("add the repository */toolkit/*", "rm /etc/apt/sources.list.d/gpufleet-nvidia-toolkit.list"),
            # Only the file lacks it.
            (f"add the nvidia handler and CDI to {CONFIG}", f"cp {ORIGINAL} {CONFIG}"),
            ("trust 1 private CA, *", f"rm {ANCHORS}/gpufleet-*"),
            ("send the image pulls of containerd through *", f"rm {DROP_INS}/zz-gpufleet-proxy.conf"),
            (RENEW_AT_BOOT, f"sed -i /ExecStart/d {UNIT}"),
            (RENEW_NOW, rf"sed -i 's/libcuda\.so\..*/libcuda.so.535.1.1/' {SPEC}"),
        ],
        "cluster": [
            ("install gpu-operator *", helm("uninstall", "gpu-operator")),
            ("apply the chart's CRDs (1)", delete(f"{CRDS}/nvidiadrivers.nvidia.com")),
        ],
    },
    "packages, and deleted objects": {
        DRIVER: [
            ("install and hold driver *", "dpkg --force-hold --remove nvidia-driver-cuda"),
            ("install *linux-headers-*", "dpkg --remove linux-headers-amd64 linux-headers-$(uname -r)"),
            ("set the modules' options", "rm /etc/modprobe.d/gpufleet-nvidia-options.conf"),
        ],
        RUNTIME: [
            (
                "install and hold toolkit 1.20.0 *",
                f"apt-get update; apt-get install -y --allow-downgrades --allow-change-held-packages {OLD_TOOLKIT}",
            ),
            ("trust 1 private CA, *", ": >/etc/ssl/certs/ca-certificates.crt"),
            (f"update {DROP_INS}/gpufleet-proxy.env, *", "rm /var/lib/gpufleet/network.json"),
            (RENEW_AT_BOOT, f"rm {UNIT_LINK}"),
            (RENEW_NOW, "rm /dev/char/195:*"),
        ],
        "cluster": [
            (
                "change the values mig",
                helm("upgrade", "gpu-operator", CHART, "--reuse-values", "--set=mig.strategy=mixed"),
            ),
            ("create NodeFeatureRule/site-rule", delete(RULE)),
            ("create DaemonSet/*-worker", delete(f"{APPS}/daemonsets/gpu-operator-node-feature-discovery-worker")),
            ("create Secret/gpufleet-registries *", delete(SECRET)),
        ],
    },
    "the cluster over converged hosts": {
        "cluster": [
            (
                "update Deployment/gpu-operator (spec.replicas)",
                patch(f"{APPS}/deployments/gpu-operator", {"spec": {"replicas": 0}}),
            ),
            ("update ClusterPolicy/cluster-policy (*)", patch(POLICY, {"spec": {"dcgmExporter": {"enabled": False}}})),
            ("update NodeFeatureRule/site-rule (*)", patch(RULE, {"spec": {"rules": [{"name": "edited"}]}})),
            ("update Secret/gpufleet-registries *", patch(SECRET, {"stringData": {".dockerconfigjson": "{}"}})),
            ("apply the chart's CRDs (1)", drop_a_field_from_the_crd),
            ("label the namespace gpu-operator, *", label(NAMESPACE, "pod-security.kubernetes.io/enforce", None)),
            (
                f"set nvidia.com/gpu.deploy.driver=false on {DRIVER.name}",
                label(f"/api/v1/nodes/{DRIVER.name}", "nvidia.com/gpu.deploy.driver", "true"),
            ),
            (
                f"set nvidia.com/gpu.deploy.container-toolkit=false on {RUNTIME.name}",
                label(f"/api/v1/nodes/{RUNTIME.name}", "nvidia.com/gpu.deploy.container-toolkit", None),
            ),
            (
                f"pin */pci-0302_10de.present=true on {DRIVER.name}, *",
                label(f"/api/v1/nodes/{DRIVER.name}", "feature.node.kubernetes.io/pci-0302_10de.present", None),
            ),
        ],
    },
}

LIVE_STATE = (
    "dpkg-query --show --showformat='${Package} ${Version} ${Status}\\n'",
    "systemctl show --property=Id,ActiveState,UnitFileState nvidia-persistenced nvidia-fabricmanager containerd",
    "grep -r . /sys/module",
    f"cat {SPEC}",
    "ls /dev/char",
    "cat /boot/initrd.img-*",
    "grep -z _PROXY= /proc/$(systemctl show --value --property=MainPID containerd)/environ | tr '\\0' '\\n'",
)
KEPT_FOLDERS = ("/etc/", "/usr/", "/var/lib/gpufleet/")
# The history of changes, which a repair adds to.
HISTORY = ("/var/lib/gpufleet/packages/", "/var/lib/gpufleet/driver-progress.json", "/var/lib/gpufleet/added.json")
KINDS = ("Namespace", "Node", "CustomResourceDefinition", "ClusterPolicy", "NodeFeatureRule", "Deployment", "DaemonSet")


def state_of_host(host):
    files = {
        f"{path}: {found}"
        for path, found in snapshots.files(host).items()
        if found and path.startswith(KEPT_FOLDERS) and not path.startswith(HISTORY) and "__pycache__" not in path
    }
    return {*files, *host.ssh("; ".join(LIVE_STATE)).splitlines(), str(live_handlers(host.ssh, "containerd"))}


def state_of_cluster():
    objects = {
        name: (found["labels"], None if name.startswith("Node/") else found["spec"])
        for name, found in snapshots.objects().items()
        # The operator makes those DaemonSets, in its own time.
        if name.split("/")[0] in KINDS and not name.startswith("DaemonSet/gpu-operator/nvidia-")
    }
    logins = json.loads(base64.b64decode(cluster.api().get(SECRET)["data"][".dockerconfigjson"]))
    others = {"logins": logins, "values": helm("get", "values", "gpu-operator")()}
    return {f"{name}: {json.dumps(found, sort_keys=True)}" for name, found in (objects | others).items()}


def state():
    return {host: state_of_host(host) for host in HOSTS} | {"cluster": state_of_cluster()}


@pytest.fixture(scope="module")
def converge(api, lab_hosts, tmp_path_factory):
    lab_hosts(*HOSTS, join=True)
    ca, _key = certificates.make(tmp_path_factory.mktemp("drift"), "drift-ca")
    options = {"gpu_driver_module_options": {"nvidia": {"NVreg_EnableGpuFirmware": 0}}}
    hosts = {DRIVER.name: options, RUNTIME.name: None}
    variables = {
        "gpu_network_proxy": proxy.start("drift-proxy", 3137),
        "gpu_network_ca_files": [str(ca)],
        "gpu_max_unavailable": "100%",
        "gpu_registries": {REGISTRY: registry.LOGIN | {"plain_http": True}},
        "gpu_operator_values": {"extraObjects": [EXTRA_OBJECT]},
    }
    site(hosts, **variables).passed()
    yield lambda: site(hosts, **variables).passed()
    proxy.stop("drift-proxy")


@pytest.mark.parametrize("alterations", ROUNDS.values(), ids=list(ROUNDS))
def test_each_alteration_is_planned_for_and_undone(converge, alterations):
    before = state()
    for place, listed in alterations.items():
        if place == "cluster":
            for _step, alter in listed:
                alter()
        else:
            place.ssh("; ".join(["set -e", *(command for _step, command in listed)]))

    repair = converge()
    planned = {host: repair.steps(host.name) for host in HOSTS} | {"cluster": repair.plan["cluster"]["steps"]}
    for place, steps in planned.items():
        expected = [step for step, _alteration in alterations.get(place, [])]
        assert len(set(expected)) == len(expected), "two alterations with one step would hide each other"
        assert [step for step in expected if not any(fnmatchcase(found, step) for found in steps)] == [], steps
        assert expected or not steps
    assert {place: found ^ before[place] for place, found in state().items()} == {place: set() for place in before}


def test_a_further_run_changes_nothing(converge):
    again = converge()
    assert again.changed == {host.name: 0 for host in HOSTS}
    assert [again.steps(host.name) for host in HOSTS] + [again.plan["cluster"]["steps"]] == [[], [], []]
