"""Plan the nodes of OKD and OpenShift, which are read and changed through the API."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._shared import reference
from ....module_utils._shared.steps import step
from ..._host import gpu_count
from ..._host.okd import containerfile, layers, obstacles, owner, placement, pools, recipe, rollout
from ..._host.okd.layers import Layer
from ..._host.okd.placement import Placement, names
from ..._host.okd.recipe import Recipe, Record
from ..._images.uses import Use
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import NodePlan
from ..._model.work import PlatformWork, Work
from ..._platforms import coreos, features
from ..._settings.settings import Settings
from ..lookups import Lookups
from . import images

GETS_LAYER = step("boot_layer", "boot an OS image with the driver, the toolkit and the nvidia handler").causing(
    "reboot"
)
UNKNOWN_GPUS = Finding(
    "gpu_unknown",
    "The API does not show which GPUs these nodes have, so the layer gets the open module of the default branch.",
    "For Volta or older, which need the proprietary one, name them in gpu_driver_device_ids.",
)
UNSIGNED = Finding(
    "secure_boot",
    "The layer's module is not signed, and the API does not show whether these nodes use Secure Boot.",
    "If they do, they boot without the driver. Turn it off, or sign the module in your own build (gpu_okd_image).",
)


def plan_host(host: str, settings: Settings, node: ClusterNode, cluster: Cluster) -> NodePlan:
    found = owner.decide(settings.driver_source, node, cluster)
    plan = NodePlan(host, node["name"], platform="okd", reason=found.reason, allocatable=settings.verify_allocatable)
    plan.system, plan.gpus = features.system(features.expect(cluster, node, {})[0]), recipe.device_ids(settings, node)
    plan.driver["source"] = found.source
    # When the operator's toolkit pod leaves a node, it takes the nvidia handler with it.
    keeps_toolkit = found.source == "preinstalled" and "toolkit" in node["operands"]
    plan.toolkit["source"] = "operator" if keeps_toolkit else found.source
    plan.blockers += [found.objection] if found.objection else []
    if owner.lacks_gpu(node):
        plan.blockers.append(Finding("no_gpu", "NFD has found no NVIDIA GPU here.", "Take the host out of gpu_nodes."))
    if found.source == "operator":
        plan.driver.update(
            version=settings.driver_version, kernel_module=settings.driver_kernel_module, branch=settings.driver_branch
        )
    if settings.mirror.action != "export":
        plan.gpu_count = gpu_count.plan_by_labels(settings.verify_count, node)
    plan.work["okd"] = Work(actions={"desired": recipe.desired_by(settings)})
    return plan


def plan_layer(lookups: Lookups, cluster: Cluster, nodes: list[NodePlan]) -> PlatformWork:
    """`nodes` are this run's, of any platform, live or saved. It adds each one's steps and disruption to them."""
    settings = lookups.settings
    by_pool: dict[str, list[NodePlan]] = {}
    for plan in nodes:
        if plan.driver["source"] == "okd" and plan.node and not plan.blockers:
            name = placement.pool_for(cluster["nodes"][plan.node], cluster["openshift"], settings.okd.pool)
            by_pool.setdefault(name, []).append(plan)
    work, stages = PlatformWork(), []
    sources = {plan.name: plan.driver["source"] or "" for plan in nodes}
    # The control plane comes last, when the layer has worked elsewhere.
    for name in sorted(by_pool, key=lambda name: name == pools.MASTER):
        planning = _PoolPlanning(lookups, settings, cluster, name, by_pool[name])
        try:
            planning.from_saved() if cluster["is_saved"] else planning.live(sources)
        except Blocked as error:
            planning.work.blockers += error.findings
        stages += planning.work.actions.get("stages", [])
        work.include(planning.work)
    work.actions = {"stages": stages} if stages else {}
    return work


@dataclass
class _PoolPlanning:
    lookups: Lookups
    settings: Settings
    cluster: Cluster
    name: str
    plans: list[NodePlan]
    work: PlatformWork = field(default_factory=PlatformWork)

    @property
    def nodes(self) -> list[ClusterNode]:
        return [self.cluster["nodes"][plan.name] for plan in self.plans]

    @property
    def system(self) -> coreos.System:
        node = self.nodes[0]
        if found := coreos.identify(node, features.expect(self.cluster, node, {})[0]):
            return found
        message = f"gpu_driver_source is okd, but {node['os_image'] or 'the system'} is not OpenShift's CoreOS."
        raise Blocked(Finding("unsupported_system", message, "Leave it at auto.", [node["name"]]))

    def _recipe(self, record: Record | None) -> Recipe:
        common = Work(actions={"desired": recipe.desired_by(self.settings)})
        by_node = {plan.name: plan.work.get("okd", common).actions["desired"] for plan in self.plans}
        gpus = {
            gpu
            for plan, node in zip(self.plans, self.nodes, strict=True)
            for gpu in plan.gpus or (recipe.device_ids(self.settings, node) if self.cluster["is_saved"] else [])
        }
        chosen = recipe.choose(self.settings, self.name, by_node, sorted(gpus), record)
        if not gpus and not record and by_node[self.plans[0].name]["driver_kernel_module"] == "auto":
            self.work.warnings.append(UNKNOWN_GPUS.on(*names(self.nodes)))
        return chosen

    def _offer_file(self, chosen: Recipe) -> None:
        release = self.cluster["openshift"] or {}
        text = containerfile.for_user(chosen, self.system, release.get("base_image"), release.get("extensions_image"))
        self.work.files[layers.file_name(self.name)] = text

    def _vet(self, image: str, nodes: list[ClusterNode]) -> None:
        use = Use(image, "OS layer", "gpu_okd_image", tuple(names(nodes)))
        self.work.include(images.vet(self.lookups, self.cluster, [use]))

    def from_saved(self) -> None:
        """Nodes show no pools, so this is the outline, and the Containerfile."""
        self.plans = [plan for plan, node in zip(self.plans, self.nodes, strict=True) if not node["allocatable"]]
        if not self.plans:
            return
        for plan in self.plans:
            plan.add_steps([GETS_LAYER])
        message = f"Saved Nodes do not show whether the cluster can build pool {self.name}'s image, or roll it out."
        fix = f"Plan against the cluster. Before 4.19, {layers.own_build(self.name)}."
        self.work.warnings.append(Finding("layer_unchecked", message, fix, names(self.nodes)))
        self._offer_file(self._recipe(None))
        if self.settings.okd.image:
            self._vet(self.settings.okd.image, self.nodes)

    def _place(self) -> Placement:
        openshift = self.cluster["openshift"]
        if openshift and openshift["refusal"]:
            fix = "Layering needs the rights of cluster-admin (gpu_kubeconfig, gpu_kube_context)."
            raise Blocked(Finding("cluster_denied", openshift["refusal"], fix))
        if not openshift or not openshift["pools"] or not openshift["base_image"]:
            message = "The cluster has no machine pools with a layered OS. It is hosted, or older than 4.12."
            fix = "Use gpu_driver_source=operator."
            raise Blocked(Finding("unsupported_system", message, fix, names(self.nodes)))
        return placement.place(self.name, self.nodes, self.cluster, openshift)

    def live(self, sources: dict[str, str]) -> None:
        place, okd = self._place(), self.settings.okd
        ours = pools.our_layer(place.openshift, place.pool)
        old = Record.read(ours["record"], ours["name"]) if ours else None
        chosen = self._recipe(old)
        self._offer_file(chosen)
        if conflicts := list(obstacles.of_ownership(place)):
            raise Blocked(*conflicts)
        was_pinned = bool(ours and "image" in ours)
        if ours and (bool(okd.push_image or okd.push_secret) if was_pinned else okd.image):
            kind = "machineconfig" if was_pinned else "machineosconfig"
            message = f"The settings ask for another kind of layer than pool {self.name} has in its {kind}."
            fix = (
                f"Restore them. Or run `oc delete {kind} {ours['name']}`, which reboots the nodes, and then this again."
            )
            raise Blocked(Finding("layer_conflict", message, fix, names(self.nodes)))
        layer = self._pinned(place, chosen, old) if okd.image or was_pinned else self._built(place, chosen)
        self._roll_out(place, layer, sources)

    def _built(self, place: Placement, chosen: Recipe) -> Layer:
        layers.require_builder(place, self.settings, self.cluster, self.system)
        # A layer that stays as it is needs no repository.
        layer = layers.built(place, self.settings, chosen, self.system)
        if layer.image_changes:
            queries = layers.package_queries(chosen, self.system, layers.machine_of(place))
            chosen, warnings = layers.with_versions(chosen, queries, self.lookups.package_versions(queries))
            self.work.warnings += warnings
            layer = layers.built(place, self.settings, chosen, self.system)
        self.work.files.clear()
        return layer

    def _pinned(self, place: Placement, chosen: Recipe, old: Record | None) -> Layer:
        image = (pools.our_layer(place.openshift, place.pool) or {}).get("image", "")
        given = self.settings.okd.image or (old and old.image) or image
        if not (old and old.image == given and _can_stand_for(image, given)):
            image = self._by_digest(given)
        elif self.settings.okd.image and (now := self._digest(given)[0]) and not image.endswith(now):
            message = f"{given} is now {now}, and pool {self.name} keeps {image}."
            self.work.warnings.append(Finding("layer_outdated", message, "To move, put that digest in gpu_okd_image."))
        self._vet(image, place.members)
        layer = layers.pinned(place, given, image, chosen, old)
        self.work.warnings += layers.outdated(place, layer.record, chosen)
        return layer

    def _digest(self, given: str) -> tuple[str | None, str]:
        """Or why there is none."""
        if (digest := reference.parse(given).digest) or self.settings.image_check == "skip":
            return digest, "gpu_image_check is skip."
        (answer,) = images.check(self.lookups, self.cluster, [{"ref": given, "architectures": []}])
        nearest = f" The nearest tags are {', '.join(answer['nearest_tags'])}." if answer["nearest_tags"] else ""
        return answer["digest"], answer["message"] + nearest

    def _by_digest(self, given: str) -> str:
        digest, why = self._digest(given)
        if digest:
            return f"{reference.parse(given).name}@{digest}"
        message = f"The digest of {given} is unknown, and with a tag the nodes could boot different images. {why}"
        fix = f"Give gpu_okd_image as name@sha256:…; if there is none yet, {layers.own_build(self.name)}."
        raise Blocked(Finding("layer_image_needed", message, fix, names(self.nodes)))

    def _roll_out(self, place: Placement, layer: Layer, sources: dict[str, str]) -> None:
        disturbed = place.disturbed(layer.image_changes)
        self.work.add(obstacles.of_pools(place, layer.image_changes, has_work=bool(disturbed or place.behind)))
        if layer.pinned and layer.image_changes:
            self.work.blockers += obstacles.of_pin(place)
        if disturbed:
            self.work.add(obstacles.of_reboots(place, disturbed, self.settings, sources))
        if not layer.pinned and not pools.our_layer(place.openshift, place.pool):
            self.work.warnings.append(UNSIGNED.on(*names(self.nodes)))
        self.work.include(rollout.plan(place, layer, self.settings))
        finish = step("finish_pool_update", "finish the update that pool {pool} has begun", pool=self.name)
        steps = dict.fromkeys(names(place.behind), finish.causing("reboot"))
        steps |= dict.fromkeys(names(disturbed), GETS_LAYER)
        record = layer.record
        for plan in self.plans:
            plan.driver.update(branch=record.branch, version=record.driver_version, kernel_module=record.kernel_module)
            plan.toolkit["version"] = record.toolkit_version
            if plan.name in steps:
                plan.add_steps([steps[plan.name]])


def _can_stand_for(pinned: str, given: str) -> bool:
    """Another digest under the same name may be what a tag once meant. Anything else was put there by hand."""
    try:
        wanted = reference.parse(given)
    except reference.Malformed:
        # Nothing better is known than what is pinned.
        return True
    name, _at, digest = pinned.partition("@")
    return name == wanted.name and bool(digest) and wanted.digest in (None, digest)
