"""The Kubernetes API as plain data."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import credentials
from .credentials import Options
from .errors import BadCertificate, ClusterError, Tolerating
from .libraries import jmespath, kubernetes, urllib3

Object = dict[str, Any]
FIELD_MANAGER = "gpufleet"
CONNECT_AND_READ_SECONDS = (10, 60)
READINESS = "/readyz"
NODES = "/api/v1/nodes"
PAGE = 500
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
DENIED_FIXES = {
    401: "The credentials may have expired. Renew them (gpu_kubeconfig, gpu_kube_context), and run again.",
    403: "Use credentials that may install the GPU Operator (gpu_kubeconfig, gpu_kube_context).",
}
# OpenSSL's names for a handshake that failed over the server's certificate, or over ours.
CERTIFICATE_FAULTS = (
    *("CERTIFICATE_VERIFY_FAILED", "SSLV3_ALERT_BAD_CERTIFICATE", "SSLV3_ALERT_CERTIFICATE_EXPIRED"),
    *("TLSV1_ALERT_UNKNOWN_CA", "TLSV13_ALERT_CERTIFICATE_REQUIRED"),
)


class Selection(NamedTuple):
    """The objects of a collection that match a field selector and a label selector."""

    path: str
    fields: str = ""
    labels: str = ""

    @property
    def query(self) -> dict[str, str]:
        return {name: text for name, text in (("fieldSelector", self.fields), ("labelSelector", self.labels)) if text}

    def read(self, api: Api) -> list[Object]:
        return api.items(self.path, **self.query)


def node_named(name: str) -> Selection:
    """Unlike the Node itself, a list has a version that is recent enough to watch from."""
    return Selection(NODES, f"metadata.name={name}")


class Api:
    def __init__(self, options: Options) -> None:
        self.configuration = credentials.load(options)
        self.configuration.retries = 2
        if not self.configuration.verify_ssl:
            # The plan says so once, where the library would for each connection.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self.server: str = self.configuration.host
        client = kubernetes().client.ApiClient(self.configuration)
        # Its own discovery would read every API group up front and cache them in a shared file.
        self._client = kubernetes().dynamic.DynamicClient(client, discoverer=lambda *_: None)
        self._resources: dict[str, list[Object]] = {}
        self._listed_at: dict[Selection, str | None] = {}
        self._unwatchable: set[str] = set()

    def text(self, method: str, path: str, body: Any = None, content_type: str | None = None, **query: Any) -> str:
        try:
            reply = self._client.request(
                method,
                path,
                body=body,
                content_type=content_type or "application/json",
                query_params=list(query.items()),
                serialize=False,
                _request_timeout=CONNECT_AND_READ_SECONDS,
            )
            return str(reply.data.decode(errors="replace"))
        except kubernetes().client.ApiException as error:
            raise self._refusal(error, method, path) from error
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = getattr(error, "reason", error)
            raise self._unreachable(cause.__cause__ or cause, error) from error

    def _unreachable(self, cause: object, error: BaseException | None = None) -> ClusterError:
        kind = BadCertificate if _is_about_certificate(error) else ClusterError
        return kind("cluster_unreachable", f"Cannot reach the cluster at {self.server}: {cause}.", credentials.FIX)

    def _refusal(self, error: Any, method: str, path: str) -> ClusterError:
        if not error.status:
            return self._unreachable(error.reason, error)
        try:
            said, causes = jmespath.search("[message, details.causes[].reason]", json.loads(error.body))
        except (ValueError, TypeError):
            said = causes = None
        said = said or error.reason
        refusal = ClusterError("cluster_error", f"{method} {path} failed: {said}.", status=error.status)
        # Only its words tell an admission controller's refusal from a missing right.
        if error.status in DENIED_FIXES and "admission" not in said and "PodSecurity" not in said:
            message = f"The cluster at {self.server} refused: {said}."
            refusal = ClusterError("cluster_denied", message, DENIED_FIXES[error.status], error.status)
        refusal.said, refusal.causes = said, tuple(causes or ())
        return refusal

    def call(self, method: str, path: str, body: Any = None, content_type: str | None = None, **query: Any) -> Object:
        try:
            return dict(json.loads(self.text(method, path, body, content_type, **query)))
        except ValueError as error:
            raise self._unreachable("the answer is not from a Kubernetes API server") from error

    def is_ready(self) -> bool:
        try:
            self.text("GET", READINESS)
        except ClusterError as error:
            # A proxy need not pass that path on.
            return error.status == 404
        return True

    def get(self, path: str, **query: Any) -> Object | None:
        with Tolerating(404):
            return self.call("GET", path, **query)
        return None

    def delete(self, path: str) -> None:
        """It may be gone already."""
        with Tolerating(404):
            self.call("DELETE", path)

    def items(self, path: str, **query: Any) -> list[Object]:
        return list(self.each(path, **query))

    def each(self, path: str, **query: Any) -> Iterator[Object]:
        """With one page in memory at a time."""
        selection = Selection(path, query.get("fieldSelector", ""), query.get("labelSelector", ""))
        while page := self.get(path, limit=PAGE, **query):
            self._listed_at[selection] = page["metadata"].get("resourceVersion")
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                break

    def watch(self, selection: Selection, seconds: int) -> bool:
        """Returns once the selection differs from its last listing, or the time is up. False if it cannot tell."""
        if not (version := self._listed_at.get(selection)) or selection.path in self._unwatchable:
            return False
        query = selection.query | {"watch": "true", "resourceVersion": version, "timeoutSeconds": str(seconds)}
        try:
            reply = self._client.request(
                "GET",
                selection.path,
                query_params=list(query.items()),
                serialize=False,
                _request_timeout=(CONNECT_AND_READ_SECONDS[0], seconds + 1),
            )
            try:
                # The caller lists again, so the rest of the event is of no use.
                reply.read(1)
            finally:
                reply.close()
                reply.release_conn()
        except (kubernetes().client.ApiException, urllib3.exceptions.HTTPError, OSError):
            # The right is missing, or a proxy does not stream. Any other trouble shows in the next listing.
            self._unwatchable.add(selection.path)
            return False
        return True

    def patch(self, path: str, body: Object) -> Object:
        return self.call("PATCH", path, body, "application/merge-patch+json", fieldManager=FIELD_MANAGER)

    def apply(self, path: str, body: Object, **query: Any) -> Object:
        kind = "application/apply-patch+yaml"
        return self.call("PATCH", path, body, kind, fieldManager=FIELD_MANAGER, force="true", **query)

    def resources(self, api_version: str) -> list[Object]:
        if not self._resources.get(api_version):
            listed = (self.get(root_of(api_version)) or {}).get("resources", [])
            self._resources[api_version] = [resource for resource in listed if "/" not in resource["name"]]
        return self._resources[api_version]

    def path_of(self, manifest: Object, default_namespace: str) -> str | None:
        """None while the cluster does not serve the object's kind."""
        api_version, metadata = manifest["apiVersion"], manifest["metadata"]
        for resource in self.resources(api_version):
            if resource["kind"] == manifest["kind"]:
                scope = (
                    f"/namespaces/{metadata.get('namespace') or default_namespace}" if resource["namespaced"] else ""
                )
                return f"{root_of(api_version)}{scope}/{resource['name']}/{metadata['name']}"
        return None

    def capabilities(self) -> list[str]:
        """What Helm calls .Capabilities.APIVersions."""
        groups = self.call("GET", "/apis")["groups"]
        versions = ["v1", *(version["groupVersion"] for group in groups for version in group["versions"])]
        kinds = []
        for version in versions:
            # An aggregated API whose backend is down, typically metrics.
            with Tolerating(503):
                kinds += [f"{version}/{resource['kind']}" for resource in self.resources(version)]
        return versions + kinds


def _is_about_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return getattr(error, "reason", None) in CERTIFICATE_FAULTS


def root_of(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
