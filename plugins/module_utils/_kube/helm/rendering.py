"""What a chart and values come to. It needs no cluster."""

from __future__ import annotations

import re
from pathlib import Path

from ..._registry import mirrors
from ..api import libraries
from ..api.credentials import Options
from ..api.errors import ClusterError
from ..api.libraries import jmespath
from . import chart, drift, image_values, pull_secret, schema
from .program import Helm

OBJECT_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
UNQUOTED_BRANCH = """Before v26.7.0 the chart drops a branch's quotes. Upgrade, or write driver.version as '"580"'."""
POD_SPEC = "[spec, spec.template.spec, spec.jobTemplate.spec.template.spec][?containers] | [0]"


class Rendering:
    def __init__(self, options: Options, folder: Path, kube_version: str | None, apis: list[str]) -> None:
        libraries.require()
        prefixes, secret = options.get("registry_mirrors") or {}, options.get("pull_secret")
        _check_options(prefixes, secret)
        self.helm = Helm(options["binary_path"], folder, options["timeout"])
        self.chart = chart.fetch(
            self.helm, options["chart"], options["chart_name"], options["chart_version"], options["registries"]
        )
        chart.require_checksum(self.chart, options["chart"], options.get("chart_checksum"))
        defaults = chart.default_values(self.chart) if prefixes or secret else {}
        self.given: chart.Values = options["values"]
        self.values = self.given
        if prefixes:
            self.values = image_values.with_mirrors(defaults, self.values, prefixes)
        self.pull_secret_hosts: list[str] = []
        if secret:
            others = map(mirrors.host_of, options.get("pull_secret_images") or [])
            hosts = image_values.hosts(defaults, self.values).union(others)
            self.pull_secret_hosts = list(pull_secret.logins(options["registries"], hosts))
            if self.pull_secret_hosts:
                self.values = image_values.with_pull_secret(defaults, self.values, secret)
        self.rendered = chart.render(
            self.helm, self.chart, options["name"], options["namespace"], self.values, kube_version, apis
        )
        self.dropped_fields = self._check_schemas()
        self.without_pull_secret = self._without_pull_secret(secret)

    def _check_schemas(self) -> list[str]:
        faults = [fault for manifest in self.rendered.objects for fault in schema.faults(manifest, self.rendered.crds)]
        if rejected := schema.rejections(faults):
            is_unquoted = schema.Fault("NVIDIADriver spec.version", "of type string") in faults
            fix = UNQUOTED_BRANCH if is_unquoted else "Correct gpu_operator_values."
            raise ClusterError("values_invalid", f"{'; '.join(rejected)}.", fix)
        return [fault.text for fault in faults]

    def _without_pull_secret(self, secret: str | None) -> list[str]:
        """Workloads that need a login, and to which the chart has no way to give the Secret."""
        lacking = []
        for manifest in self.rendered.objects + self.rendered.hooks if self.pull_secret_hosts else []:
            pod = jmespath.search(POD_SPEC, manifest) or {}
            images = jmespath.search("[initContainers, containers][].image", pod)
            needs_login = any(mirrors.host_of(str(image)) in self.pull_secret_hosts for image in images)
            if needs_login and {"name": secret} not in (pod.get("imagePullSecrets") or []):
                lacking.append(drift.name_of(manifest))
        return lacking


def _check_options(prefixes: dict[str, str], secret: str | None) -> None:
    if faults := list(mirrors.faults(prefixes)):
        fix = "Write gpu_registry_mirrors as {nvcr.io: mirror.example/nvcr}; logins go in gpu_registries."
        raise ClusterError("values_invalid", f"Cannot use the mirrors: {'; '.join(faults)}.", fix)
    if secret and not OBJECT_NAME.fullmatch(secret):
        fix = "Give pull_secret a name of lower-case letters, digits, dashes and dots."
        raise ClusterError("values_invalid", f"{secret!r} cannot be the name of a Secret.", fix)
