"""The proxy and the private CAs for one module's package traffic. Nothing of them stays on the node."""

import contextlib
import glob
import os
import shutil
import tempfile
from typing import Any, Dict, Iterator, List, Optional

from ..shell import read, run

# The modules' option. The action that runs them fills it in, so that no task or result holds a password.
OPTION = {
    "type": "dict",
    "options": {
        "environment": {"type": "dict", "no_log": True},
        "certificates": {"type": "list", "elements": "str"},
        "mirror_authorization": {"type": "str", "no_log": True},
        "mirror_certificates": {"type": "str"},
    },
}
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
)
SYSTEM_FOLDER = "/etc/ssl/certs"
BUNDLE = "ca-certificates.crt"

_current: Dict[str, Any] = {}


@contextlib.contextmanager
def applied(given: Optional[Dict[str, Any]]) -> Iterator[None]:
    """Through the environment, which other users cannot read, and which all four package managers take a proxy from."""
    before = dict(os.environ)
    with contextlib.ExitStack() as stack:
        _current.update(given or {})
        os.environ.update(_current.get("environment") or {})
        try:
            if _current.get("certificates"):
                _trust(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpufleet-trust-")))
            yield
        finally:
            _current.clear()
            os.environ.clear()
            os.environ.update(before)


def _write(path: str, text: str) -> str:
    with open(path, "wb") as file:
        file.write(text.encode())
    # apt downloads as an unprivileged user.
    os.chmod(path, 0o644)
    return path


def _trust(folder: str) -> None:
    os.chmod(folder, 0o755)
    system = next(filter(None, map(read, SYSTEM_BUNDLES)), "")
    bundle = _write(os.path.join(folder, BUNDLE), "\n".join([system, *_current["certificates"]]))
    earlier = f'#include "{os.environ["APT_CONFIG"]}";\n' if os.environ.get("APT_CONFIG") else ""
    apt_config = _write(os.path.join(folder, "apt.conf"), f'{earlier}Acquire::https::CaInfo "{bundle}";\n')
    os.environ.update(APT_CONFIG=apt_config, SSL_CERT_FILE=bundle)
    _current["folder"] = folder


def dnf_options() -> List[str]:
    return [f"--setopt=sslcacert={_current['folder']}/{BUNDLE}"] if "folder" in _current else []


def with_trust() -> List[str]:
    """Goes before a command that has no option for CAs, and shows it alone a trust store that has them."""
    if "folder" not in _current or run(["unshare", "--mount", "true"]).rc:
        return []
    store = os.path.join(_current["folder"], "certs")
    if not os.path.exists(store):
        os.mkdir(store)
        os.chmod(store, 0o755)
        for file in [
            *filter(os.path.isfile, glob.glob(SYSTEM_FOLDER + "/*")),
            os.path.join(_current["folder"], BUNDLE),
        ]:
            shutil.copy(file, store)
        for number, certificate in enumerate(_current["certificates"]):
            _write(os.path.join(store, f"gpufleet-{number}.pem"), certificate)
        # Of a certificate that it has twice it only warns.
        run(["openssl", "rehash", store])
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {SYSTEM_FOLDER} && exec "$@"', store]


def of_mirror() -> Dict[str, str]:
    return {key: _current.get("mirror_" + key) or "" for key in ("authorization", "certificates")}
