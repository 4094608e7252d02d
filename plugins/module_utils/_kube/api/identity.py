"""Whom the cluster takes the credentials for."""

from __future__ import annotations

import base64
import json
from pathlib import Path

from ..._shared.versions import numbers
from . import credentials
from .client import Api, Object
from .errors import ClusterError

# The first Kubernetes release that serves each version of SelfSubjectReview by default.
REVIEWS = {(1, 28): "v1", (1, 27): "v1beta1"}


def of(api: Api, server_version: str) -> str | None:
    """One request at most. An older server cannot be asked, so the credentials' own claim must do."""
    release = numbers(server_version, 2)
    if version := next((name for since, name in REVIEWS.items() if release >= since), None):
        review = {"apiVersion": f"authentication.k8s.io/{version}", "kind": "SelfSubjectReview"}
        try:
            answer = api.call("POST", f"/apis/{review['apiVersion']}/selfsubjectreviews", review)
            return str(answer["status"]["userInfo"]["username"])
        except ClusterError as error:
            if error.status is None:
                raise
    return claimed(credentials.as_kubeconfig(api.configuration)["users"][0]["user"])


def claimed(user: Object) -> str | None:
    """Of a kubeconfig's user. The server, too, looks at a certificate before a token."""
    try:
        if "client-certificate" in user:
            return _common_name(Path(user["client-certificate"]).read_bytes())
        _header, claims, _signature = user.get("token", "").split(".")
        subject = str(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["sub"])
    except (ImportError, LookupError, OSError, TypeError, ValueError):
        return None
    # Any other issuer's subject is mapped to a name by the server's own settings.
    return subject if subject.startswith("system:serviceaccount:") else None


def _common_name(pem: bytes) -> str:
    # ansible-core needs this library, but it is slow to import.
    from cryptography import x509

    return str(x509.load_pem_x509_certificate(pem).subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value)
