"""Whether a subscription can work in this cluster, with these values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.helm import pull_secret
from ....module_utils._kube.olm import objects as olm_objects
from ....module_utils._kube.olm.bundle import PACKAGE
from ....module_utils._kube.olm.objects import Live
from ....module_utils._kube.olm.values import Translation
from ....module_utils._registry import mirrors
from ..._model.chart_values import lookup
from ..._model.facts import Cluster
from ..._model.findings import Finding, some
from ..._settings.settings import Settings
from .target import USE_HELM


def conflicts(live: Live, namespace: str) -> Iterator[Finding]:
    """What OLM would stumble over in the namespace, or has elsewhere."""
    places = [found["metadata"]["namespace"] for found in live["subscriptions"]]
    if len(places) > 1:
        message = f"There are {len(places)} Subscriptions to {PACKAGE}, in {some(sorted(set(places)))}."
        yield Finding("operator_conflict", message, "Keep only one.")
    elif places and places != [namespace]:
        message = f"The GPU Operator is already subscribed to in the namespace {places[0]}."
        yield Finding("operator_conflict", message, f"To take it over, set gpu_operator_namespace={places[0]}.")
    elif live["installed"] and not places:
        message = f"{live['installed']['csv']} has no Subscription, and OLM would not resolve a new one beside it."
        fix = f"Delete that ClusterServiceVersion in {namespace}. The ClusterPolicy and its pods stay."
        yield Finding("operator_conflict", message, fix)
    else:
        yield from _in_namespace(live, namespace)


def _in_namespace(live: Live, namespace: str) -> Iterator[Finding]:
    own_namespace = "Give the operator a namespace of its own with gpu_operator_namespace."
    groups = live["groups"]
    if len(groups) > 1:
        message = f"The namespace {namespace} has {len(groups)} OperatorGroups, and OLM works only with one."
        yield Finding("operator_conflict", message, f"Keep one of {some([g['metadata']['name'] for g in groups])}.")
    elif live["subscriptions"] and live["phase"] == "Succeeded":
        return
    elif groups and not olm_objects.is_ours(groups[0]) and len(groups[0]["spec"].get("targetNamespaces") or []) != 1:
        name = groups[0]["metadata"]["name"]
        message = f"The OperatorGroup {namespace}/{name} does not name exactly one namespace, as the operator needs."
        yield Finding("operator_conflict", message, own_namespace)
    elif live["neighbours"] and not live["subscriptions"]:
        message = f"{some(live['neighbours'])} in {namespace} would share the operator's manual InstallPlans."
        yield Finding("operator_conflict", message, own_namespace)


def values_faults(given: Object, values: Translation) -> Iterator[Finding]:
    # Without this value, an OpenShift that lacks NFD is blocked whatever installs the operator.
    if lookup(given, "nfd.enabled") is True:
        message = "nfd.enabled is on, but the operator from OLM brings no Node Feature Discovery."
        fix = f"Remove it from gpu_operator_values, and set up the NFD Operator. {USE_HELM}"
        yield Finding("nfd_missing", message, fix)
    if homeless := [path for path in values.homeless if path != "nfd.enabled"]:
        message = f"Under OLM nothing would act on the values {some(homeless, 12)}."
        fix = f"Remove them from gpu_operator_values, and create any object that they describe yourself. {USE_HELM}"
        yield Finding("values_conflict", message, fix)
    yield from map(invalid, values.faults)


def invalid(fault: str) -> Finding:
    return Finding("values_invalid", f"{fault}.", "Correct gpu_operator_values.")


def mistyped(given: Any, example: Any, path: str = "") -> Iterator[Finding]:
    """Until the release is installed there is no CRD, and its example is all that shows a field's type."""
    if isinstance(given, dict) and isinstance(example, dict):
        for key in sorted(given.keys() & example.keys()):
            yield from mistyped(given[key], example[key], f"{path}.{key}".lstrip("."))
    # maxUnavailable is a number or a percentage.
    elif given is not None and type(given) is not type(example) and not path.endswith("maxUnavailable"):
        kinds = {bool: "true or false", dict: "a mapping", list: "a list", str: "a string"}
        yield invalid(f"{path} must be {kinds.get(type(example), 'a number')}")


def driver_faults(settings: Settings, cluster: Cluster, policy: Object) -> Iterator[Finding]:
    driver = policy["spec"].get("driver", {})
    if driver.get("enabled") is False:
        return
    if driver.get("useNvidiaDriverCRD"):
        if not any(found["kind"] == "NVIDIADriver" for found in cluster["other_inputs"]):
            message = "The drivers would come from NVIDIADriver pools, and only the chart creates one."
            fix = f"Give all GPU nodes one system and leave driver.nvidiaDriverCRD off, or create the pools. {USE_HELM}"
            yield Finding("values_conflict", message, fix)
    elif settings.driver_branch and not (driver.get("version") or driver.get("image")):
        message = (
            f"The release names its driver by digest, so nothing shows that it is of branch {settings.driver_branch}."
        )
        yield Finding("driver_unsuitable", message, "Set gpu_driver_version, and not only gpu_driver_branch.")


def warnings(settings: Settings, subscription: Object, images: list[str]) -> Iterator[Finding]:
    if subscription["spec"].get("installPlanApproval") != "Manual":
        name = "{namespace}/{name}".format(**subscription["metadata"])
        message = f"The Subscription {name} upgrades by itself, which can restart drivers without a plan."
        yield Finding("olm_automatic", message, "Set gpu_operator_version, and its approval becomes manual.")
    hosts = {mirrors.host_of(mirrors.rewrite(ref, settings.registry_mirrors)) for ref in images}
    if logins := list(pull_secret.logins(settings.registries, hosts)):
        message = f"Under OLM the login for {some(logins)} in gpu_registries serves only to check images."
        fix = "Make sure that the Secret openshift-config/pull-secret has it too."
        yield Finding("pull_secret_unused", message, fix)
