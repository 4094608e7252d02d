"""The steps of gpu_runtime."""

from __future__ import annotations

from typing import Any

from ...module_utils._node.containerd_change import shortfall
from .. import _containerd_config as config
from .facts import NodeFacts
from .findings import Blocked, Finding
from .runtime_facts import ConfigFile, Containerd
from .settings import Settings
from .work import Work


def expectation(containerd_version: str, settings: Settings) -> dict[str, Any]:
    return {"cdi": config.release(containerd_version) >= config.CDI_SINCE, "default": settings.runtime_default}


def usable_version(containerd: Containerd) -> str:
    if containerd["other"]:
        message = f"The node runs {containerd['other']}, and only plain containerd is supported."
        raise Blocked(Finding("unsupported_runtime", message, "Take the host out of gpu_nodes."))
    if not containerd["version"]:
        raise Blocked(
            Finding("unsupported_runtime", "containerd is not installed.", "Install it as for any Kubernetes node.")
        )
    if containerd["error"]:
        raise Blocked(
            Finding("runtime_down", containerd["error"], "Repair containerd first; see its disabled_plugins.")
        )
    return containerd["version"]


def _file_in_charge(files: list[ConfigFile], containerd_version: str, schema: int) -> ConfigFile:
    if config.release(containerd_version) < config.IMPORTS_MERGE_SINCE:
        return next((file for file in reversed(files) if config.has_cri_table(file["text"], schema)), files[0])
    return next((file for file in reversed(files) if config.has_handler(file["text"], schema)), files[0])


def plan(facts: NodeFacts, settings: Settings, toolkit_is_coming: bool, driver_changes: bool) -> Work:
    containerd = facts["containerd"]
    version = usable_version(containerd)
    binary = facts["toolkit"]["runtime_binary"]
    if not binary and not toolkit_is_coming:
        raise Blocked(
            Finding("toolkit_missing", "nvidia-container-runtime is not installed.", "Run gpu_toolkit first.")
        )

    live, expected = containerd["live"], expectation(version, settings)
    file = main = containerd["files"][0]
    # The live value also covers a cgroup driver that is set in another file.
    systemd_cgroup = live["handlers"].get(live["default"], {}).get("systemd_cgroup") if live else None
    try:
        schema = config.schema_version(main["text"], version)
        file = _file_in_charge(containerd["files"], version, schema)
        text = config.with_nvidia(
            file["text"],
            version,
            systemd_cgroup or None,
            version=schema,
            binary=binary or config.NVIDIA_RUNTIME,
            as_default=settings.runtime_default,
        )
    except config.ConfigError as error:
        raise Blocked(
            Finding("runtime_config", f"Cannot edit {file['path']}: {error}.", "Correct that first.")
        ) from error

    work = Work()
    if text != file["text"]:
        work.add(f"add the nvidia handler{' and CDI' if expected['cdi'] else ''} to {file['path']}")
    restart = live is not None and bool(work.steps or shortfall(live, expected))
    if restart:
        work.add("restart containerd")
        work.disruption = "runtime_restart"
    if work.steps:
        work.actions["change"] = {
            "path": file["path"],
            "checksum": file["checksum"],
            "text": text,
            "main": main["path"],
            "binary": containerd["binary"],
            "socket": containerd["socket"],
            "restart": restart,
            "expected": expected,
            "timeout": settings.runtime_timeout,
        }
    return work


def suits_operator(facts: NodeFacts) -> bool:
    """Whether the operator's toolkit finds this runtime with the chart's default values."""
    return not facts["containerd"]["other"]


def plan_for_operator(facts: NodeFacts, settings: Settings) -> Work:
    return Work()


def reload_can_cut_gpus(facts: NodeFacts) -> bool:
    """Under systemd cgroups, a daemon-reload takes away the devices that were not given through CDI."""
    live = facts["containerd"]["live"]
    return bool(live and any(handler["systemd_cgroup"] for handler in live["handlers"].values()))
