"""What the plan means to install in the cluster, before any chart is rendered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._model import chart_values
from .._model.findings import Verdict
from .._model.node_plan import NodePlan
from .._platforms import features
from .._settings.settings import Settings

OPERATOR, DEVICE_PLUGIN = "gpu-operator", "device-plugin"
PINNED_VERSION = "v26.7.0"
POD_SECURITY = {"pod-security.kubernetes.io/enforce": "privileged"}


@dataclass
class OperatorPlan(Verdict):
    component: str = OPERATOR
    chart_version: str | None = None
    # Without the user's values, which can hold secrets.
    computed_values: dict[str, Any] = field(default_factory=dict)
    # None removes one.
    labels: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # Set after the chart, which makes what they name.
    labels_after: dict[str, dict[str, str | None]] = field(default_factory=dict)
    # For each Node, the deploy labels that must still be off after the chart.
    opt_outs: dict[str, list[str]] = field(default_factory=dict)
    # For each Node, the labels that we set in NFD's place. They only protect its opt-outs, so need no approval.
    pins: dict[str, dict[str, str]] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    bystanders: list[NodePlan] = field(default_factory=list)
    # For each Node that has a GPU, or may have: what NFD will say of its system.
    features: dict[str, features.Labels] = field(default_factory=dict)
    # What _device_plugin has to do first: "present" or "absent".
    plugin_state: str | None = None

    def values(self, settings: Settings) -> dict[str, Any]:
        asked = settings.operator_values if self.component == OPERATOR else settings.device_plugin_values
        return chart_values.merge(self.computed_values, asked)

    def compute(self, values: dict[str, Any], verdict: Verdict | None = None) -> None:
        self.computed_values = chart_values.merge(self.computed_values, values)
        self.add(verdict or Verdict())

    def admit_privileged_pods(self, namespace: str, labels: dict[str, str] | None) -> None:
        """`labels` is None for a namespace that does not exist."""
        if not POD_SECURITY.items() <= (labels or {}).items():
            self.labels[f"namespaces/{namespace}"] = {**POD_SECURITY}
            verb = "create" if labels is None else "label"
            self.steps.append(f"{verb} the namespace {namespace}, to allow privileged pods")


def helm_release(settings: Settings, component: str) -> dict[str, str]:
    """Under the names of helm_release's options."""
    if component == OPERATOR:
        words = settings.operator_release, settings.operator_namespace, settings.operator_chart, "gpu-operator"
    else:
        chart = settings.device_plugin_chart
        words = settings.device_plugin_release, settings.device_plugin_namespace, chart, "nvidia-device-plugin"
    return dict(zip(("name", "namespace", "chart", "chart_name"), words, strict=True))


def chart_version(asked: str | None, chart: str, fallback: str) -> str | None:
    """A package has only its own version."""
    return asked if asked or chart.endswith(".tgz") else fallback
