"""OpenShift's rules for where nodes pull images from."""

from __future__ import annotations

from typing import NamedTuple

from ..api.client import Api, Object

FORMAT_ANNOTATION = "gpufleet.nvidia/format"


class Kind(NamedTuple):
    name: str
    api_version: str
    # The list under spec.
    key: str
    # "tag" or "digest". No kind covers both.
    pulls: str


TAG_SET = Kind("ImageTagMirrorSet", "config.openshift.io/v1", "imageTagMirrors", "tag")
DIGEST_SET = Kind("ImageDigestMirrorSet", "config.openshift.io/v1", "imageDigestMirrors", "digest")
SOURCE_POLICY = Kind("ImageContentSourcePolicy", "operator.openshift.io/v1alpha1", "repositoryDigestMirrors", "digest")
KINDS = {kind.name: kind for kind in (TAG_SET, DIGEST_SET, SOURCE_POLICY)}


def read(api: Api) -> Object | None:
    """The kinds that are `served`, and their `objects`. Called only where there is a ClusterVersion."""
    served, objects = [], []
    for kind in KINDS.values():
        for resource in api.resources(kind.api_version):
            if resource["kind"] == kind.name:
                served.append(kind.name)
                objects += [_slim(kind, found) for found in api.items(f"/apis/{kind.api_version}/{resource['name']}")]
    return {"served": served, "objects": objects}


def _slim(kind: Kind, found: Object) -> Object:
    annotations = found["metadata"].get("annotations") or {}
    kept = {name: value for name, value in annotations.items() if name == FORMAT_ANNOTATION}
    return {
        "kind": kind.name,
        "metadata": {"name": found["metadata"]["name"], "annotations": kept},
        "spec": {kind.key: (found.get("spec") or {}).get(kind.key) or []},
    }
