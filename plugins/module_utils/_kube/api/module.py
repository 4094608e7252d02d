"""The options that find the cluster, and the shell of a module that takes them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import env_fallback

from ..._shared import secrets
from . import libraries
from .client import Api
from .credentials import Options
from .errors import ClusterError


def _option(kind: str, *variables: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "fallback": (env_fallback, [f"K8S_AUTH_{name}" for name in variables]), **more}


CONNECTION = {
    "kubeconfig": _option("str", "KUBECONFIG"),
    "context": _option("str", "CONTEXT"),
    "host": _option("str", "HOST"),
    "api_key": _option("str", "API_KEY", no_log=True),
    "validate_certs": _option("bool", "VALIDATE_CERTS", "VERIFY_SSL"),
    "ca_cert": _option("path", "CA_CERT", "SSL_CA_CERT"),
    "client_cert": _option("path", "CLIENT_CERT", "CERT_FILE"),
    "client_key": _option("path", "CLIENT_KEY", "KEY_FILE", no_log=False),
}


def validated(spec: dict[str, Any], **given: Any) -> Options:
    """As a module would get them: through JSON, with their defaults, and with those from the environment."""
    plain = json.loads(json.dumps({name: value for name, value in given.items() if value is not None}))
    result = ArgumentSpecValidator(spec).validate(plain)  # type: ignore[no-untyped-call]
    if result.error_messages:
        raise ClusterError("bad_setting", f"{result.error_messages[0]}.", "Correct that.")
    return Options(result.validated_parameters)


class ClusterModule(AnsibleModule):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(argument_spec=CONNECTION | options, supports_check_mode=True)  # type: ignore[no-untyped-call]

    def log(self, msg: Any, log_args: Any = None) -> None:
        """Keeps the arguments, which can hold secrets at any depth, out of the system log."""

    def connect(self) -> Api:
        libraries.require()
        return Api(self.params)

    def finish(self, work: Callable[[], dict[str, Any]]) -> None:
        invocation = {"module_args": secrets.hide(self.params)}
        try:
            result = work()
        except ClusterError as error:
            message = secrets.scrub(str(error), secrets.find(self.params))
            self.fail_json(msg=message, invocation=invocation)  # type: ignore[no-untyped-call]
        self.exit_json(**{"changed": False, **result}, invocation=invocation)  # type: ignore[no-untyped-call]
