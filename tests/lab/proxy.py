"""A stand-in forward proxy with a password. A name under .lab.test can be reached only through it."""

import sys
from urllib.parse import quote

from . import processes
from .paths import RUN, STANDINS

USER, PASSWORD = "gate", "pr0xy-s3cret$@"


def start(name="proxy", port=3128, login=True):
    """Returns its URL."""
    if not processes.is_started(name):
        _log(name).write_text("")
        logins = [f"{USER}:{PASSWORD}"] if login else []
        processes.start(name, sys.executable, STANDINS / "web_proxy.py", port, _log(name), *logins)
        processes.wait_for("the proxy", lambda: processes.listens("127.0.0.1", port), log=name)
    return f"http://{USER}:{quote(PASSWORD)}@127.0.0.1:{port}" if login else f"http://127.0.0.1:{port}"


def stop(name="proxy"):
    processes.stop(name)


def requests(name="proxy"):
    """Such as "CONNECT registry.lab.test:5443", "GET http://..." and, for a refusal, "407 ..."."""
    return _log(name).read_text().splitlines()


def _log(name):
    return RUN / f"{name}.requests"
