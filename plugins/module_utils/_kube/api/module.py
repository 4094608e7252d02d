"""The shell that every cluster module shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.parameters import env_fallback

from ..._shared import secrets
from . import libraries
from .client import Api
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


class ClusterModule(AnsibleModule):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(argument_spec=CONNECTION | options, supports_check_mode=True)  # type: ignore[no-untyped-call]

    def log(self, msg: Any, log_args: Any = None) -> None:
        """Keeps the arguments, which can hold secrets at any depth, out of the system log."""

    def connect(self) -> Api:
        libraries.require()
        return Api(self.params)

    def finish(self, work: Callable[[], dict[str, Any]], problem_is_result: bool = False) -> None:
        """Exit with the work's result. The planner takes a problem as a result, to list it with all the others."""
        invocation = {"module_args": secrets.hide(self.params)}
        try:
            result = work()
        except ClusterError as error:
            found = set(secrets.find(self.params))
            if not problem_is_result:
                message = secrets.scrub(str(error), found)
                self.fail_json(msg=message, invocation=invocation)  # type: ignore[no-untyped-call]
            result = {"problem": error.finding() | {"message": secrets.scrub(error.message, found)}}
        self.exit_json(**{"changed": False, **result}, invocation=invocation)  # type: ignore[no-untyped-call]
