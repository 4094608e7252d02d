"""Bring the OperatorGroup, the Subscription, the installed release and the ClusterPolicy to what is planned."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..api.client import FIELD_MANAGER, Api, Object
from ..api.errors import ClusterError
from ..helm import drift, read_back, schema
from . import bundle as olm_bundle
from . import catalog, objects
from . import values as olm_values
from .install import Install

ATTEMPTS = 5


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    diff: str = ""
    dropped_fields: list[str] = field(default_factory=list)


@dataclass
class Release:
    api: Api
    namespace: str
    is_check: bool
    report: Report = field(default_factory=Report)

    def converge(self, target: objects.Target, chart_values: Object, timeout: int) -> Report:
        values, live = olm_values.translate(chart_values), catalog.live(self.api, self.namespace)
        if values.homeless or values.faults:
            message = f"OLM cannot take these values: {'; '.join(values.homeless + values.faults)}."
            raise ClusterError("values_conflict", message, "Correct gpu_operator_values.")
        subscription = objects.subscription(live, self.namespace, target, values)
        self._keep(objects.group(live, self.namespace))
        self._keep(subscription)

        bundle, installed = target["bundle"], live["installed"]
        is_new = not installed or installed["csv"] != bundle["csv"]
        if is_new:
            self.report.changes.append(f"install {bundle['csv']}")
        if not self.is_check:
            csv = Install(self.api, self.namespace, subscription["metadata"]["name"], bundle["csv"]).wait(timeout)
            bundle, live = olm_bundle.of_csv(csv), catalog.live(self.api, self.namespace)
        policy = objects.policy(live, bundle, objects.images(bundle, subscription), values)
        if not (self.is_check and is_new):
            self._check_fields(policy)
        self._keep(policy)
        return self.report

    def _check_fields(self, policy: Object) -> None:
        """A first install has no CRD to check the values against until now."""
        crd = catalog.policy_crd(self.api)
        if crd and (rejected := schema.rejections(schema.faults(policy, [crd]))):
            message = f"The ClusterPolicy is left as it was, because {'; '.join(rejected)}."
            raise ClusterError("values_invalid", message, "Correct gpu_operator_values.")

    def _keep(self, manifest: Object) -> None:
        if not (difference := drift.compare(self.api, manifest, self.namespace, whole_spec=True)):
            stored = self.api.call("GET", str(self.api.path_of(manifest, self.namespace)))
        else:
            self.report.changes.append(difference.step().text)
            self.report.diff += difference.diff()
            stored = (difference.wanted or manifest) if self.is_check else self._write(manifest)
        self.report.dropped_fields += read_back.lacking(manifest, stored)

    def _write(self, manifest: Object, attempts: int = ATTEMPTS) -> Object:
        if not (path := self.api.path_of(manifest, self.namespace)):
            message = f"The cluster does not serve {manifest['kind']} in {manifest['apiVersion']}."
            raise ClusterError("api_unserved", message, "Run again once its CRD is established.")
        try:
            if found := self.api.get(path):
                return drift.replace_spec(self.api, path, found, manifest)
            return self.api.call("POST", path.rpartition("/")[0], manifest, fieldManager=FIELD_MANAGER)
        except ClusterError as error:
            # Its controller wrote the status between our read and our write.
            if error.status == 409 and attempts > 1:
                return self._write(manifest, attempts - 1)
            raise
