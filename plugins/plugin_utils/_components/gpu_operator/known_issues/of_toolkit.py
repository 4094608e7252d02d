"""Toolkits, CDI and NRI against the nodes' runtimes."""

from __future__ import annotations

import re

from ...._host.runtime.warnings import NO_GIDS
from ...._images.releases import Span
from ...._platforms import hosting
from .issue import Issue, always, upgrade
from .stack import Node, Stack

DEFAULT_PATHS = {
    "CONTAINERD_SOCKET": ("/run/containerd/containerd.sock", "/var/run/containerd/containerd.sock"),
    "CONTAINERD_CONFIG": ("/etc/containerd/config.toml",),
}
NO_NRI = "Or set cdi.nriPluginEnabled to false in gpu_operator_values."


def _own_paths(stack: Stack) -> str:
    env = stack.env("toolkit")
    return " and ".join(name for name, usual in DEFAULT_PATHS.items() if env.get(name) and env[name] not in usual)


def _edits_containerd(node: Node) -> bool:
    return bool(node.has_operators_toolkit and node.containerd and not node.stack.has_nri)


def _config_source(stack: Stack) -> str:
    env = stack.env("toolkit")
    return env.get("RUNTIME_CONFIG_SOURCES") or env.get("RUNTIME_CONFIG_SOURCE", "")


def _lacks_nri(node: Node) -> bool:
    if node.containerd:
        return node.containerd < (1, 7, 30) or node.containerd[:2] == (2, 0)
    return bool(node.crio and node.crio < (1, 34))


def _calls_new_hook(stack: Stack) -> bool:
    env = stack.env("devicePlugin")
    is_disabled = re.search(r"\b(all|disable-device-node-modification)\b", env.get("CDI_DISABLE_HOOKS", ""))
    return stack.has_cdi and "cdi-" in env.get("DEVICE_LIST_STRATEGY", "cdi-cri") and not is_disabled


def _has_older_cdi(node: Node) -> bool:
    return (1, 7) <= node.containerd < (1, 7, 16) or (1, 0) <= node.crio < (1, 30)


ISSUES = (
    Issue(
        "runtime-paths-ignored",
        {"operator": Span((25, 3, 3), (25, 3, 4))},
        "Operator {operator} mounts containerd's usual paths into its toolkit, in spite of {found} in toolkit.env.",
        upgrade("v25.3.4"),
        "issue 1694, and TransformToolkit in controllers/object_controls.go",
        when=_own_paths,
        on=_edits_containerd,
        is_certain=always,
    ),
    Issue(
        "containerd-not-on-path",
        {"toolkit": Span((1, 17, 0), (1, 17, 1))},
        "Toolkit {toolkit} does not start on k3s, RKE2 and MicroK8s, where it finds no containerd on the path.",
        upgrade("v24.9.1", "toolkit.version"),
        "notes of v24.9.0 and v24.9.1, and issue 1109",
        on=lambda node: _edits_containerd(node) and node.is_on("k3s", "rke2", "microk8s"),
    ),
    Issue(
        "k0s-other-containerd",
        {"toolkit": Span((1, 17, 0), (1, 18, 0))},
        "Toolkit {toolkit} copies the configuration of any containerd on the path, which on k0s is not the one in use.",
        upgrade("v25.10.1", "toolkit.version"),
        "issue 1323, and issue 803 of NVIDIA/nvidia-container-toolkit",
        when=lambda it: "RUNTIME_EXECUTABLE_PATH" not in it.env("toolkit"),
        on=lambda node: _edits_containerd(node) and node.is_on("k0s"),
    ),
    Issue(
        "containerd-2-config",
        {"toolkit": Span(before=(1, 17, 4))},
        "Toolkit {toolkit} stops with `unsupported config version` at the configuration of containerd 2.",
        upgrade("v24.9.2", "toolkit.version"),
        "issue 2060, and the toolkit's notes of 1.17.4",
        on=lambda node: _edits_containerd(node) and node.containerd >= (2, 0),
    ),
    Issue(
        "imports-lost",
        {"toolkit": Span((1, 18, 0), (1, 18, 1))},
        "Toolkit {toolkit} replaces the imports in containerd's configuration, so the files that they name go unread.",
        upgrade("v25.10.1", "toolkit.version"),
        "notes of v25.10.0 and v25.10.1",
        on=_edits_containerd,
    ),
    Issue(
        "aks-drop-in-too-new",
        {"toolkit": Span((1, 18, 0))},
        "On AKS with containerd 2.3, toolkit {toolkit} adds a file of a later version than config.toml. containerd "
        "then does not start.",
        "Add RUNTIME_CONFIG_SOURCE=file to toolkit.env in gpu_operator_values, with operator v26.7.0 or later.",
        "issue 2646, and issue 1688 of NVIDIA/aicr",
        when=lambda it: not _config_source(it).startswith("file"),
        on=lambda node: (
            not node.is_read
            and _edits_containerd(node)
            and node.containerd >= (2, 3)
            and "AKS" in hosting.of(node.live).name
        ),
    ),
    Issue(
        "handler-without-type",
        {"toolkit": Span((1, 18, 0), (1, 20, 0))},
        "With RUNTIME_CONFIG_SOURCE=file, toolkit {toolkit} gives its handlers no runtime_type unless runc has one in "
        "that file. Pods then fail with `container.Runtime.Name must be set`.",
        upgrade("v26.7.0", "toolkit.version"),
        "issue 1956 of NVIDIA/nvidia-container-toolkit, and its notes of 1.20.0",
        when=lambda it: _config_source(it).startswith("file"),
        on=lambda node: (
            _edits_containerd(node)
            and node.containerd >= (2, 0)
            # There NVIDIA's guides prescribe it.
            and "RUNTIME_CONFIG_SOURCE" not in hosting.of(node.live).toolkit_env
        ),
    ),
    Issue(
        "template-replaced",
        {},
        "CONTAINERD_CONFIG names the template of k3s or RKE2. The operator's toolkit replaces it, and nodes may not "
        "come back from a restart.",
        "Take CONTAINERD_CONFIG out of toolkit.env in gpu_operator_values, and keep CONTAINERD_SOCKET.",
        "issues 623 and 992",
        when=lambda it: it.env("toolkit").get("CONTAINERD_CONFIG", "").endswith(".tmpl"),
        on=lambda node: not node.is_read and _edits_containerd(node) and node.is_on("k3s", "rke2"),
    ),
    Issue(
        "cdi-on-rke2",
        {"operator": Span((25, 3, 1), (25, 10, 0))},
        "CDI does not work on RKE2 with operator {operator}.",
        upgrade("v25.10.1"),
        "notes of v25.3.1 and v25.3.2, whose toolkit is also that of v25.3.4",
        when=lambda it: it.has_cdi,
        on=lambda node: node.has_operators_toolkit and node.is_on("rke2"),
    ),
    Issue(
        "crio-pods-stall",
        {"operator": Span((25, 10, 0), (25, 10, 1))},
        "Under CRI-O, the pods of operator {operator} fail for minutes after each installation and driver upgrade.",
        upgrade("v25.10.1"),
        "notes of v25.10.0 and v25.10.1",
        on=lambda node: node.has_operators_toolkit and node.crio,
    ),
    Issue(
        "cdi-hook-unknown",
        {"plugin": Span((0, 18, 0)), "toolkit": Span(before=(1, 18, 0))},
        "The CDI specs of device plugin {plugin} call the hook disable-device-node-modification, which toolkit "
        "{toolkit} lacks. GPU pods may not start.",
        "Use toolkit 1.18.1 or later: leave toolkit.version unset in gpu_operator_values, or update the host's.",
        "pkg/nvcdi/driver-nvml.go and cmd/nvidia-cdi-hook in NVIDIA/nvidia-container-toolkit",
        when=_calls_new_hook,
        on=lambda _node: True,
    ),
    Issue(
        "cdi-spec-too-new",
        {"plugin": Span((0, 19, 2))},
        "containerd before 1.7.16 and CRI-O before 1.30 cannot read the CDI specs of device plugin {plugin}.",
        f"Upgrade the runtime, or add CDI_FEATURE_FLAGS={NO_GIDS} to devicePlugin.env in gpu_operator_values.",
        "the toolkit's notes of 1.19.1",
        when=lambda it: it.has_cdi and NO_GIDS not in it.env("devicePlugin").get("CDI_FEATURE_FLAGS", ""),
        on=lambda node: not node.is_read and _has_older_cdi(node),
    ),
    Issue(
        "nri-toolkit-too-old",
        {"toolkit": Span(before=(1, 19, 0))},
        "Toolkit {toolkit} has no NRI plugin, so with cdi.nriPluginEnabled the operator's pods get no GPU.",
        f"Leave toolkit.version unset. {NO_NRI}",
        "notes of v26.3.0, and the toolkit's of 1.19.0",
        when=lambda it: it.has_nri,
        on=lambda node: node.has_operators_toolkit,
    ),
    Issue(
        "nri-on-crio",
        {"toolkit": Span((1, 19, 0), (1, 19, 1))},
        "The NRI plugin of toolkit {toolkit} does not support CRI-O.",
        f"{upgrade('v26.3.2', 'toolkit.version')} {NO_NRI}",
        "notes of v26.3.0 and v26.3.2",
        when=lambda it: it.has_nri,
        on=lambda node: node.has_operators_toolkit and node.crio,
    ),
    Issue(
        "nri-runtime-too-old",
        {},
        "cdi.nriPluginEnabled needs containerd 1.7.30 or 2.1, or CRI-O 1.34, and these nodes have an older one.",
        f"Upgrade the runtime. {NO_NRI}",
        "gpu-operator/cdi.rst in NVIDIA/cloud-native-docs",
        when=lambda it: it.has_nri,
        on=_lacks_nri,
    ),
    Issue(
        "nri-read-only-host",
        {"operator": Span((26, 3, 0), (26, 7, 0))},
        "Even with NRI, operator {operator} mounts containerd's folders into its toolkit, and Talos cannot make them.",
        upgrade("v26.7.0"),
        "notes of v26.7.0, and commit d91f4aa65",
        when=lambda it: it.has_nri and it.runs("toolkit"),
        on=lambda node: node.live["os_image"].startswith("Talos"),
    ),
)
