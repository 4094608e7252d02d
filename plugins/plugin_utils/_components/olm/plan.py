"""The GPU Operator from an OLM subscription."""

from __future__ import annotations

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.gpu_stack import cuda_sample
from ....module_utils._kube.helm import drift, schema
from ....module_utils._kube.olm import objects as olm_objects
from ....module_utils._kube.olm import values as olm_values
from ....module_utils._kube.olm.bundle import OPERATOR, Bundle
from ....module_utils._kube.olm.objects import Live, Target
from ....module_utils._kube.preview import driver_changes
from ....module_utils._shared import secrets
from ....module_utils._shared.steps import Step, step
from ..._model import findings
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, Preview
from ..._model.findings import Blocked, Finding
from ..._settings.settings import Settings
from . import review
from . import target as olm_target


def preview(settings: Settings, cluster: Cluster, values: Object) -> tuple[Preview, Object]:
    """The second is in the task's result, and so must hold no secret of the user's values. Raises Blocked."""
    survey, namespace = cluster["olm"] or {}, settings.operator_namespace
    live: Live = survey["live"]
    # The survey hides the live objects' secrets, so these must be hidden to compare equal.
    values = secrets.hide(values)
    translated = olm_values.translate(values)
    _stop_at(*review.conflicts(live, namespace))
    _stop_at(*review.values_faults(values, translated))
    target, is_described = olm_target.choose(settings, survey)
    bundle = target["bundle"]
    if not bundle["operator_image"]:
        message = f"The catalog {target['catalog']} lists no image of the operator for {bundle['csv']}."
        raise olm_target.unavailable(message, f"Set another gpu_olm_catalog. {olm_target.USE_HELM}")
    _stop_at(*review.mistyped(translated.spec, (bundle["example"] or {}).get("spec", {})))
    try:
        group = olm_objects.group(live, namespace)
        subscription = olm_objects.subscription(live, namespace, target, translated)
        env = olm_objects.images(bundle, subscription)
        policy = olm_objects.policy(live, bundle, env, translated)
    except ClusterError as error:
        raise Blocked(Finding(error.code, error.message, error.fix)) from error

    is_current = bool(live["installed"] and live["installed"]["csv"] == bundle["csv"])
    crds = [survey["crd"]] if survey["crd"] else []
    faults = schema.faults(policy, crds if is_current else [])
    _stop_at(*map(review.invalid, schema.rejections(faults)))
    _stop_at(*review.driver_faults(settings, cluster, policy))

    stored = policy | {"spec": schema.as_stored(policy["spec"], schema.of_spec(policy, crds))}
    in_policy = _difference(live["policy"], stored if live["policy"] else policy)
    differences = _difference(next(iter(live["groups"]), None), group)
    differences += _difference(next(iter(live["subscriptions"]), None), subscription)
    steps = [found.step() for found in differences] + _install_steps(live, target, is_current)
    version = f"v{bundle['version']}"
    result: Preview = {
        "version": version,
        "app_version": version,
        "sha256": None,
        "values": values,
        "objects": [_deployment(bundle, env, subscription, policy), policy],
        "steps": steps + [found.step() for found in in_policy],
        "needs": [],
        "driver_changes": [*driver_changes(in_policy), *_new_manager(live, env, policy)],
        "dropped_fields": [fault.unknown_to("the release's") for fault in faults],
        "unserved": [],
        "without_pull_secret": [],
        "lost_values": [],
        "has_policy": True,
        "driver_version": policy["spec"].get("driver", {}).get("version"),
        "runtime_class": cuda_sample.runtime_class(policy, version),
    }
    pulled = [str(bundle["operator_image"]), *env.values()]
    warnings = findings.as_data(review.warnings(settings, subscription, pulled))
    return result, {"target": target, "warnings": warnings, "is_described": is_described}


def _stop_at(*blockers: Finding) -> None:
    if blockers:
        raise Blocked(*blockers)


def _difference(found: Object | None, wanted: Object) -> list[drift.Difference]:
    before, after = found and drift.essence(found), drift.essence(wanted)
    return [] if before == after else [drift.Difference(drift.name_of(wanted), before, after)]


def _install_steps(live: Live, target: Target, is_current: bool) -> list[Step]:
    csv = target["bundle"]["csv"]
    if is_current:
        waiting = step("await_csv", "wait for {csv}, which is {phase}", csv=csv).noting(phase=live["phase"] or "new")
        return [] if live["phase"] == "Succeeded" else [waiting]
    about = {"csv": csv, "channel": target["channel"], "catalog": target["catalog"]}
    if live["installed"]:
        wording = "upgrade v{old} to {csv} by OLM, from the channel {channel} of {catalog}"
        return [step("upgrade_csv", wording, old=live["installed"]["version"], **about)]
    return [step("install_csv", "install {csv} by OLM, from the channel {channel} of {catalog}", **about)]


def _new_manager(live: Live, env: dict[str, str], policy: Object) -> list[str]:
    """A release can keep the driver's image and still restart its pod, through the image of its init container."""
    if not live["installed"] or lookup(policy, "spec.driver.manager.image"):
        return []
    running = olm_objects.images(live["installed"], live["subscriptions"][0])
    return ["driver.manager.image"] if running.get("DRIVER_MANAGER_IMAGE") != env.get("DRIVER_MANAGER_IMAGE") else []


def _deployment(bundle: Bundle, env: dict[str, str], subscription: Object, policy: Object) -> Object:
    """As much of the operator's Deployment as decides images and scheduling."""
    variables = [{"name": name, "value": ref} for name, ref in env.items()]
    containers: list[Object] = [{"name": OPERATOR, "image": bundle["operator_image"], "env": variables}]
    # Where the catalog leaves open which of several images an operand will run, all of them must exist.
    for (name, *inner), variable in olm_objects.IMAGE_SECTIONS.items():
        section = policy["spec"].get(name, {})
        is_default = not inner and section.get("enabled") is not False and not section.get("image")
        if is_default and env.get(variable) == bundle["env"].get(variable):
            containers += [{"name": name, "image": ref} for ref in bundle["alternatives"].get(variable, [])]
    config = subscription["spec"].get("config", {})
    pod = {"containers": containers} | {key: config[key] for key in ("nodeSelector", "tolerations") if key in config}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": OPERATOR},
        "spec": {"template": {"spec": pod}},
    }
