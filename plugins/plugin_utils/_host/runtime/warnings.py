"""What may not work on a host once its toolkit and runtime are as planned."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._node.runtime import devices
from ....module_utils._shared.versions import numbers
from ..._model.chart_values import lookup
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding
from ..._settings.settings import Settings
from ..driver.warnings import TRY_ONE
from . import containerd_config as containerd
from . import kinds as runtime_kinds

NEWEST_RUNTIME = {"containerd": containerd.NEWEST, "CRI-O": (1, 36)}
# From this toolkit a spec has additionalGids, and so CDI version 0.7.0 (its release notes).
WRITES_CDI_0_7_SINCE = (1, 19, 1)
# The releases that have CDI, but refuse such a spec (their go.mod).
OLDER_CDI = {"containerd": (containerd.CDI_SINCE, (1, 7, 16)), "CRI-O": ((1, 0), (1, 30))}
NO_GIDS = "no-additional-gids-for-device-nodes"


def of_runtime(
    facts: NodeFacts, settings: Settings, driver_source: str | None, toolkit: dict[str, str | None]
) -> Iterator[Finding]:
    try:
        kind, runtime = runtime_kinds.choose(facts, settings.runtime_kind)
    except Blocked:
        # The runtime's own plan says so, where it matters.
        return
    name = "CRI-O" if kind == "crio" else "containerd"
    title, version = f"{name} {runtime['version']}", numbers(runtime["version"] or "")
    if version[:2] > (newest := NEWEST_RUNTIME[name]):
        message = f"{title} is newer than this release, and gets the rules of {newest[0]}.{newest[1]}."
        yield Finding("runtime_untested", message, TRY_ONE)
    since, until = OLDER_CDI[name]
    if since <= version < until and (remedies := list(_cdi_remedies(facts, settings, toolkit))):
        message = f"{title} cannot read the CDI specs of toolkit 1.19.1, device plugin 0.19.2 and later."
        fix = f"Upgrade it to {'.'.join(map(str, until))} or later. Or {', and '.join(remedies)}."
        yield Finding("cdi_spec_too_new", message, fix)
    # The operator's driver relabels its device nodes.
    if driver_source != "operator" and facts.get("selinux_denies_devices") and (runtime["live"] or {}).get("selinux"):
        message = "SELinux confines the pods, and container_use_devices is off, so they may be denied their GPUs."
        fix = "Allow that in a policy of your own, or for all devices with: setsebool -P container_use_devices on"
        yield Finding("selinux_devices", message, fix)


def _cdi_remedies(facts: NodeFacts, settings: Settings, toolkit: dict[str, str | None]) -> Iterator[str]:
    """One for each program that would write a spec of version 0.7.0."""
    found, values = facts["devices"], settings.operator_values
    is_new = numbers(toolkit["version"] or facts["toolkit"]["ctk_version"] or "") >= WRITES_CDI_0_7_SINCE
    if toolkit["source"] != "operator" and is_new and found["spec"] and NO_GIDS not in found.get("feature_flags", []):
        yield f"set {devices.FLAGS_VARIABLE}={NO_GIDS} in {devices.REFRESH_SETTINGS}"
    uses_cdi = settings.cluster_enabled and lookup(values, "cdi.enabled") is not False
    if uses_cdi and NO_GIDS not in str(lookup(values, "devicePlugin.env")):
        yield f"add CDI_FEATURE_FLAGS={NO_GIDS} to devicePlugin.env in gpu_operator_values"
