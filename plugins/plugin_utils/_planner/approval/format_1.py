"""Approvals from release 1.0, which named steps by their text. To compare with one, a plan is named as 1.0 did."""

from __future__ import annotations

from typing import Any, cast

from ....module_utils._shared import secrets
from ....module_utils._shared.steps import Step
from ..._model.node_plan import NodePlan
from .scope import Proposal, Scope, digests

FORMAT = 1
# It listed these even at their defaults.
OF_HOST = (
    *(f"gpu_driver_{name}" for name in ("key_fingerprint", "module_options", "package_source", "repository")),
    *("gpu_toolkit_key_fingerprint", "gpu_toolkit_repository", "gpu_runtime_default", "gpu_runtime_kind"),
    *(f"gpu_drain_{name}" for name in ("enabled", "wait_for", "delete_bare_pods", "delete_emptydir_data")),
    *("gpu_network_proxy", "gpu_network_no_proxy", "gpu_sharing_mig_profile", "gpu_sharing_replicas"),
)
OF_FLEET = (
    *("gpu_max_unavailable", "gpu_network_ca_files", "gpu_olm_catalog", "gpu_olm_channel", "gpu_olm_install"),
    *(f"gpu_okd_{name}" for name in ("builder_image", "fabric_manager", "headers_repository", "image", "pool")),
    *("gpu_okd_push_image", "gpu_okd_push_secret"),
)
# Never reword these, nor a detail that they quote. A kind that is not here was never approved by 1.0.
WORDING = {
    "add_handler": "add the nvidia handler to {path}",
    "add_handler_and_cdi": "add the nvidia handler and CDI to {path}",
    "add_kernel_modules": "add the kernel modules {names} to the machine config",
    "add_mirror": "mirror {source} to {mirrors:3} in the {kind} {name}",
    "add_repository": "add the repository {url}",
    "apply_crds": "apply the chart's CRDs ({count})",
    "await_csv": "wait for {csv}, which is {phase}",
    "await_jobs": "wait for pods with {selector} to finish",
    "await_mirrors": "wait until the pools have the mirror rules",
    "await_pool": "wait for pool {pool}",
    "block_nouveau": "block nouveau",
    "boot_layer": "boot an OS image with the driver, the toolkit and the nvidia handler",
    "build_layer": "build an image with the {flavour} driver {driver} and toolkit {toolkit} for pool {pool}",
    "build_module": "build the {flavour} module for {kernels}",
    "change_mig": "change the MIG profile from {old} to {new}",
    "change_values": "change the values {paths}",
    "check_module": "check for the {flavour} module for {kernels}",
    "configure_dracut": "have dracut copy modprobe's settings",
    "create_object": "create {name}",
    "create_pool": "make the pool {pool}, with maxUnavailable {limit}",
    "create_runtime_class": "make the standalone device plugin present",
    "default_handler": "make nvidia the default handler in {path}",
    "delete_devices_unit": "delete the unit that renews the CDI spec and the /dev/char links",
    "delete_files": "delete {paths}",
    "delete_object": "delete {name}",
    "distrust_cas": "stop trusting {cas}, in {folder}",
    "drain_for_mirrors": (
        "for the mirror rules, the Machine Config Operator drains every node of the cluster in turn, without a reboot"
    ),
    "drop_repository": "remove {path}, as {cause}",
    "enable_service": "enable {name}",
    "evict_all": "evict all pods but those of DaemonSets",
    "evict_gpu_pods": "evict the pods that use GPUs",
    "finish_pool_update": "finish the update that pool {pool} has begun",
    "hold_packages": "hold {names}",
    "install_chart": "install {chart} {version} as {release}",
    "install_csv": "install {csv} by OLM, from the channel {channel} of {catalog}",
    "install_packages": "install {names}",
    "install_set": "install and hold {component} {version} ({count} packages)",
    "join_pool": "label {nodes:6} into pool {pool}, and wait for it",
    "label_node": "label it {label}",
    "label_object": "label {target} {label}",
    "limit_pool": "give pool {pool} maxUnavailable {limit}",
    "load_at_boot": "load the driver at boot",
    "load_driver": "load the driver",
    "low_level_runtime": "let nvidia-container-runtime use {path}",
    "mco_drain": "the Machine Config Operator drains it, for the mirror rules",
    "mco_reboot": "the Machine Config Operator reboots it, for the mirror rules",
    "move_chart": "move {chart} from {old} to {version}",
    "operator_moves_driver": "the operator evicts GPU pods and moves its driver from {old} to {new}",
    "operator_restarts_driver": "the operator evicts GPU pods and restarts its driver, for the change of {fields:3}",
    "opt_in": "opt in to the operator's {parts}",
    "opt_out": "opt out of the operator's driver and toolkit, and wait for their pods to go",
    "pin_layer": "pin pool {pool} to {image}",
    "reapply_mig": "apply {new} again",
    "reboot": "reboot",
    "reboot_for_mig": "reboot if the GPUs cannot be reset",
    "reboot_for_mirrors": "for the mirror rules, {nodes:6} reboot into a new build of their pool's image",
    "reboot_out_of": "reboot, so that no module of the {owner}'s remains",
    "rebuild_initramfs": "rebuild the initramfs",
    "recover_release": "recover the release from {status}",
    "refresh_runtime": "restart {runtime}{effects}; it then drops the handler that it added by itself",
    "release_holds": "release the holds on {names:6}",
    "reload_for_mirrors": "for the mirror rules, CRI-O reloads on every node, without a drain",
    "reload_k0s": "let k0s restart its containerd; pods, the kubelet and the control plane keep running",
    "remove_device_plugin": "make the standalone device plugin absent",
    "remove_module_options": "remove the modules' options",
    "remove_packages": "remove {names}",
    "remove_proxy": "take the proxy away from {runtime}",
    "remove_repository": "remove the {component}'s repository and key",
    "remove_sets": "remove {sets} ({count} packages): {names:8}",
    "renew_devices_at_boot": "renew {what} at every boot",
    "renew_initramfs": "rebuild the initramfs, which is older than modprobe's settings",
    "replace_set": "install and hold {component} {version} in place of {old} ({count} packages)",
    "restart_runtime": "restart {runtime}{effects}",
    "restore_driver": "go back to driver {version}, from the files on the node ({count} packages)",
    "restore_file": "restore {path}{kept}",
    "restrict_file": "let only root write {path}",
    "run_service": "run {name}",
    "set_module_options": "set the modules' options",
    "set_proxy": "send the image pulls of {runtime} through {url}",
    "set_spec_aside": "move {path} to {folder}, {condition} it is for another driver",
    "stop_driver": "stop the driver's services",
    "trust_cas": "trust {cas}, in {folder}",
    "unload_driver": "stop the driver's services and unload it",
    "update_layer_record": "update the record of {name}",
    "update_object": "update {name} ({fields})",
    "update_proxy": "update {path}, for the next time that {runtime} starts",
    "upgrade_csv": "upgrade v{old} to {csv} by OLM, from the channel {channel} of {catalog}",
    "upgrade_talos": "upgrade to {image} for {what}, and reboot: {gap}",
    "write_devices": "write {what}",
    "write_secret": "{verb} Secret/{name} (logins for {hosts})",
    # It disturbs nothing, and came with the first release after 1.0.
    "persistence_mode": None,
}


class AsOf1(Proposal):
    def name(self, found: Step) -> str | None:
        if found.kind not in WORDING:
            return found.identity
        return found.worded(wording) if (wording := WORDING[found.kind]) else None

    def calls(self, node: NodePlan) -> list[str]:
        return []

    def health_images(self) -> list[str]:
        """Where 1.0 planned a node that a pod reads, it planned the release too, and so listed this as the sample."""
        return []

    def scope(self) -> Scope:
        """Release 1.0 hid less, so this has digests of secrets, and is never stored."""
        found, values = super().scope(), self.plan.gpu.desired.values(self.settings) if self.plan.gpu else {}
        now, then = (dict(digests(secrets.hide(values, rules=rules))) for rules in (secrets.RULES, secrets.RULES_1_0))
        found["chart_values"] |= {path: digest for path, digest in then.items() if digest != now[path]}
        return found

    def stored(self) -> object:
        """What 1.0 took the fingerprint of."""
        scope = cast(Any, self.scope())
        for node in scope["nodes"]:
            listed = OF_HOST if node["role"] == "planned" else ()
            node["aims"] = {name: self.defaults[name] for name in listed} | node.pop("targets")
            del node["calls"]
        aims = {name: self.defaults[name] for name in OF_FLEET} | scope.pop("targets")
        return scope | {"format": FORMAT, "aims": aims, "release_steps": scope["release_steps"].get("gpu", [])}


def read(stored: Any) -> Scope:
    nodes = [node | {"targets": node["aims"], "calls": []} for node in stored["nodes"]]
    # 1.0 rebooted a host whose nouveau held no GPU. Now the driver is only loaded there.
    for node in (node for node in nodes if WORDING["reboot"] in node["steps"]):
        node["steps"] = [*node["steps"], WORDING["load_driver"]]
    return cast(
        Scope, stored | {"targets": stored["aims"], "release_steps": {"gpu": stored["release_steps"]}, "nodes": nodes}
    )
