"""What a change needs to be allowed, and whether it is. A right is [verb, API group, resource, namespace]."""

from __future__ import annotations

from collections.abc import Iterator

from ..api.client import Api, Object
from . import drift
from .release import Changes, Release

Right = list[str]
RBAC = "rbac.authorization.k8s.io"
REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def of_release(release: Release, changes: Changes) -> list[Right]:
    needs = []
    if changes.release or changes.objects:
        # Helm's record of the release, which we mark.
        needs += [[verb, "", "secrets", release.namespace] for verb in ("create", "update", "patch")]
        events = ("pre-upgrade", "post-upgrade") if release.installed else ("pre-install", "post-install")
        for hook in release.rendered.hooks:
            if any(event in hook["metadata"]["annotations"]["helm.sh/hook"] for event in events):
                needs += _to_write(release, hook, ("create", "delete"))
    if changes.secret_work.write:
        needs += [[verb, "", "secrets", release.namespace] for verb in ("create", "patch")]
    if changes.secret_work.obsolete:
        needs.append(["delete", "", "secrets", release.namespace])
    manifests = {drift.name_of(found): found for found in release.rendered.crds + release.rendered.objects}
    for difference in changes.crds + changes.objects:
        if difference.wanted:
            manifest = manifests[difference.name]
            needs += _to_write(release, manifest, _verbs(release, manifest, is_new=difference.live is None))
    return [list(right) for right in dict.fromkeys(map(tuple, needs))]


def _verbs(release: Release, manifest: Object, is_new: bool) -> tuple[str, ...]:
    if is_new:
        # The chart's CRDs are made by a server-side apply, which is a patch.
        return ("create", "patch") if manifest in release.rendered.crds else ("create",)
    return ("patch", "update") if release.is_custom(manifest) else ("patch",)


def _to_write(release: Release, manifest: Object, verbs: tuple[str, ...]) -> Iterator[Right]:
    group = manifest["apiVersion"].rpartition("/")[0]
    # The chart's own kinds may not be served yet.
    known = [
        (crd["names"]["plural"], crd["scope"] == "Namespaced")
        for crd in (found["spec"] for found in release.rendered.crds)
        if (crd["group"], crd["names"]["kind"]) == (group, manifest["kind"])
    ] or [
        (resource["name"], resource["namespaced"])
        for resource in release.api.resources(manifest["apiVersion"])
        if resource["kind"] == manifest["kind"]
    ]
    for resource, is_namespaced in known[:1]:
        namespace = (manifest["metadata"].get("namespace") or release.namespace) if is_namespaced else ""
        yield from ([verb, group, resource, namespace] for verb in verbs)
        if group == RBAC and "roleRef" in manifest:
            yield ["bind", group, f"{manifest['roleRef']['kind'].lower()}s", namespace]
        elif group == RBAC:
            yield ["escalate", group, resource, namespace]


def lacking(api: Api, needs: list[Right]) -> list[Right]:
    return [right for right in needs if not _is_allowed(api, *right)]


def _is_allowed(api: Api, verb: str, group: str, resource: str, namespace: str) -> bool:
    resource, _slash, subresource = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace}
    return bool(api.call("POST", REVIEWS, {"spec": {"resourceAttributes": asked}})["status"]["allowed"])
