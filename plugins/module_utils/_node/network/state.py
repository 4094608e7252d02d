"""The private CAs in the node's trust store, and the proxy in the runtime's environment."""

import functools
import glob
import hashlib
import os
import re
from typing import Any, Dict, List, NamedTuple, Optional

from .. import paths
from ..shell import read, read_bytes, which
from ..system import cri

CERTIFICATE = "gpufleet-ca-{}.crt"
# In a unit's folder of drop-ins. The last EnvironmentFile wins, and any of them overrides Environment=.
DROP_IN, VARIABLES = "zz-gpufleet-proxy.conf", "gpufleet-proxy.env"
UNIT_FOLDER = "/etc/systemd/system/{}.d"
RECORD = paths.RECORD.format("network")
# From a change until the runtime has restarted with it. In /run, as a reboot does that too.
PENDING = "/run/gpufleet/network-restart-pending"
RELOAD = "reload\n"
# Up to a line's last @, since someone else's URL may lack its scheme, or have a slash in its password.
LOGIN = re.compile(r"(?m)^((?:\w+=)?(?:\w+://)?)(.+)(?=@)")
PLACEHOLDER = "<hidden login>"
# MicroK8s's wrapper reads it after the unit's environment.
MICROK8S_VARIABLES = "/var/snap/microk8s/current/args/containerd-env"
ASSIGNMENT = re.compile(r"(?m)^\s*(export\s+)?(HTTPS?|NO)_PROXY=")


class Store(NamedTuple):
    anchors: str
    bundle: str
    # Makes the bundle from the anchors, after one was added and after one was deleted.
    add: List[str]
    drop: List[str]


EXTRACT, UPDATE = ["update-ca-trust", "extract"], ["update-ca-certificates"]
STORES = {
    "suse": Store("/etc/pki/trust/anchors", "/var/lib/ca-certificates/ca-bundle.pem", UPDATE, UPDATE),
    "arch": Store(
        "/etc/ca-certificates/trust-source/anchors",
        "/etc/ca-certificates/extracted/tls-ca-bundle.pem",
        EXTRACT,
        EXTRACT,
    ),
    "redhat": Store(
        "/etc/pki/ca-trust/source/anchors", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", EXTRACT, EXTRACT
    ),
    # Last, as other systems can have its folder too. Without --fresh it leaves the links to a deleted anchor.
    "debian": Store(
        "/usr/local/share/ca-certificates", "/etc/ssl/certs/ca-certificates.crt", UPDATE, [*UPDATE, "--fresh"]
    ),
}


def facts() -> Dict[str, Any]:
    """_model/runtime_facts.py describes them."""
    usable = (name for name, store in STORES.items() if os.path.isdir(store.anchors) and which(store.add[0]))
    name = next(usable, None)
    ours = [path for file in (DROP_IN, VARIABLES) for path in glob.glob(UNIT_FOLDER.format("*") + "/" + file)]
    anchors = glob.glob(STORES[name].anchors + "/" + CERTIFICATE.format("*")) if name else []
    return {
        "store": name,
        "anchors": {path: hashlib.sha256(read_bytes(path) or b"").hexdigest() for path in anchors},
        "untrusted": untrusted(STORES[name], anchors) if name and anchors else [],
        "files": {path: masked(read(path) or "", _salt()) for path in ours},
        "exposed": [path for path in ours if path.endswith(VARIABLES) and os.lstat(path).st_mode & 0o077],
        "salt": _salt() if ours else None,
        "microk8s_has_proxy": bool(ASSIGNMENT.search(read(MICROK8S_VARIABLES) or "")),
        "record": read(RECORD),
        "pending": read(PENDING),
    }


@functools.lru_cache(maxsize=None)
def _salt() -> str:
    return os.urandom(16).hex()


@functools.lru_cache(maxsize=None)
def _proof(login: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", login.encode(), salt.encode(), 200_000).hex()


def masked(text: str, salt: str) -> str:
    """Facts show at -vvv. Only someone who has the login can tell whether it is the one in the text."""
    return LOGIN.sub(lambda found: found.group(1) + _proof(found.group(2), salt), text)


def hidden(text: str) -> str:
    return LOGIN.sub(lambda found: found.group(1) + PLACEHOLDER, text)


def untrusted(store: Store, anchors: List[str]) -> List[str]:
    def digits(path: str) -> str:
        return re.sub(r"-----.*?-----|\s", "", read(path) or "")

    bundle = digits(store.bundle)
    return [path for path in anchors if digits(path) not in bundle]


def live_proxy(socket_path: str) -> Optional[Dict[str, str]]:
    """What the process behind the socket goes by. None if it overwrote that to set its title, as k3s can."""
    pid = cri.server_pid(socket_path)
    entries = (read(f"/proc/{pid}/environ") or "").split("\0") if pid and pid > 1 else []
    given = {name: value for name, _separator, value in (entry.partition("=") for entry in entries)}
    if "PATH" not in given:
        return None
    # Go tries the upper case first.
    return {name: given.get(name) or given.get(name.lower(), "") for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")}


def shown_proxy(unit: str, socket_path: str) -> Optional[Dict[str, str]]:
    """For facts. Not even a proof of someone else's login leaves the node."""
    live = live_proxy(socket_path)
    is_ours = os.path.exists(UNIT_FOLDER.format(unit) + "/" + DROP_IN)
    return live and {name: masked(value, _salt()) if is_ours else hidden(value) for name, value in live.items()}
