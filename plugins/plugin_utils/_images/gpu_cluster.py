"""What a GPUCluster deploys: the DRA stack (internal/state/dra_*.go and dcgm*.go). Its operands fail one by one."""

from __future__ import annotations

from collections.abc import Iterator

from . import placement
from .cluster import Cluster, Section, is_on, names, section
from .naming import Source
from .uses import Prediction, Refused

SECTIONS = {"draDriver", "dcgm", "dcgmExporter"}


def predict(cluster: Cluster, spec: Section) -> Iterator[Prediction]:
    # It has no section for the validator, so only the operator's variable names that image.
    validator = Source.of({}, "validator")
    driver = Source("draDriver", "draDriver", section(spec, "draDriver"), "DRA_DRIVER_IMAGE")

    def on(deploy_label: str) -> tuple[str, ...]:
        return names(placement.selected(cluster, deploy_label))

    # The controller of compute domains is a Deployment, and can land anywhere.
    domains = driver.values.get("computeDomains")
    has_controller = domains is not None and is_on(section(domains), default=True)
    operands = [
        [(driver, names(cluster.linux_nodes) if has_controller else on("dra-driver")), (validator, on("dra-driver"))],
        [(validator, on("dra-validator"))],
    ]
    if is_on(section(spec, "dcgm")):
        operands.append([(Source.of(spec, "dcgm"), on("dcgm-dra"))])
    if spec.get("dcgmExporter") is not None and is_on(section(spec, "dcgmExporter"), default=True):
        operands.append([(Source.of(spec, "dcgmExporter"), on("dcgm-exporter-dra"))])

    for containers in operands:
        try:
            uses = [source.use(cluster.release, cluster.operator_env, nodes) for source, nodes in containers]
        except Refused as refusal:
            yield Prediction([], list(refusal.problems))
        else:
            yield Prediction(uses, [])
