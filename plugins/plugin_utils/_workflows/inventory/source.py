"""The cluster that an inventory is read from, found just as the playbooks find it."""

from __future__ import annotations

import hashlib
import json

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ....module_utils._kube.api import libraries
from ....module_utils._kube.api.client import Api
from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.api.module import CONNECTION
from ....module_utils._shared import label_selectors
from . import hosts

# Raise it when hosts.Listing changes, so that an older cache is not read.
CACHE_FORMAT = 1


class Source:
    def __init__(self, given: dict[str, str], selector: str) -> None:
        """`given` are connection options. The others come from the environment."""
        try:
            self._query = {"labelSelector": selector} if selector and label_selectors.parse(selector) else {}
        except ValueError as error:
            message = f"selector has {str(error)!r}, which is not a term of a label selector."
            raise ClusterError("bad_setting", message, "Write it as for kubectl get nodes -l.") from error
        checked = ArgumentSpecValidator(CONNECTION).validate(given)
        if checked.error_messages:
            raise ClusterError("bad_setting", checked.error_messages[0], "Correct that K8S_AUTH_* variable.")
        libraries.require()
        self._options = checked.validated_parameters
        self._api = Api(self._options)

    def fingerprint(self) -> str:
        """Of all that decides the listing. The server's address follows a kubeconfig's current context."""
        decisive = [CACHE_FORMAT, self._api.server, self._options["kubeconfig"], self._options["context"], self._query]
        return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:16]

    def read(self) -> hosts.Listing:
        try:
            return hosts.listing(self._api.items("/api/v1/nodes", **self._query), is_selected=bool(self._query))
        except ClusterError as error:
            fix = "Check kubeconfig, context and the K8S_AUTH_* variables. The identity must be able to list Nodes."
            raise ClusterError(error.code, error.message, fix) from error
