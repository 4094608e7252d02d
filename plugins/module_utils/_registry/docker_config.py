"""Logins from the files that `docker login` and `podman login` write, and from the credential helpers they name."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import threading
from pathlib import Path
from typing import Any

from .._shared.reference import DOCKER_HUB
from .access import Login, canonical_host
from .errors import BadOption

HELPER_TIMEOUT = 20
# The protocol of github.com/docker/docker-credential-helpers.
HELPER_HAS_NONE = b"credentials not found in native keychain"
HELPER_TOKEN_USER = "<token>"
DOCKER_HUB_KEY = "https://index.docker.io/v1/"


class UnusableLogin(Exception):
    """Its text is a clause. Public images can still be checked."""


def default_paths() -> list[Path]:
    docker = Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")  # noqa: PTH111
    paths = [Path(podman), docker] if (podman := os.environ.get("REGISTRY_AUTH_FILE")) else [docker]
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113


def _scope(key: str) -> str:
    """The path of a URL is an API version. Without a scheme it is a namespace, as Podman writes it."""
    _scheme, is_url, rest = key.rpartition("://")
    host, _slash, path = rest.partition("/")
    return canonical_host(host) + (f"/{path}".rstrip("/") if not is_url else "")


class DockerConfig:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            config = json.loads(path.read_bytes().strip() or b"{}")
        except OSError as error:
            raise BadOption(f"Cannot read the Docker config file {path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise BadOption(f"The Docker config file {path} is not JSON.") from error
        if not isinstance(config, dict):
            raise BadOption(f"The Docker config file {path} is not a JSON object.")
        self._auths = self._section(config, "auths", dict)
        self._helpers = self._section(config, "credHelpers", str)
        self._store = str(config.get("credsStore") or "")
        self._answers: dict[str, Login | UnusableLogin | None] = {}
        self._lock = threading.Lock()

    def _section(self, config: dict[str, Any], name: str, kind: type) -> dict[str, Any]:
        section = config.get(name) or {}
        if not isinstance(section, dict) or not all(isinstance(value, kind) for value in section.values()):
            raise BadOption(f"In the Docker config file {self.path}, {name} is not as `docker login` writes it.")
        # URLs come first, so that a plain key for the same host replaces them.
        return {_scope(key): section[key] for key in sorted(section, key=lambda key: "://" not in key)}

    def login(self, host: str, repository: str) -> Login | None:
        if (helper := self._helpers.get(host, self._store)) and (login := self._from_helper(helper, host)):
            return login
        scope = f"{host}/{repository}"
        while scope:
            if login := self._from_entry(self._auths.get(scope, {})):
                return login
            scope = scope.rpartition("/")[0]
        return None

    def _from_entry(self, entry: dict[str, Any]) -> Login | None:
        username, password, token = (str(entry.get(key) or "") for key in ("username", "password", "identitytoken"))
        if entry.get("auth"):
            try:
                username, password = base64.b64decode(f"{entry['auth']}==").decode().split(":", 1)
            except ValueError:
                raise UnusableLogin(f"its auth in {self.path} is not user:password in base64") from None
        return Login(str(self.path), username, password, token) if username or token else None

    def _from_helper(self, helper: str, host: str) -> Login | None:
        # Once for each host: a helper may be slow, or may prompt.
        with self._lock:
            if host not in self._answers:
                try:
                    self._answers[host] = _ask(f"docker-credential-{helper}", host)
                except UnusableLogin as error:
                    self._answers[host] = error
            answer = self._answers[host]
        if isinstance(answer, UnusableLogin):
            raise answer
        return answer


def _ask(program: str, host: str) -> Login | None:
    if not re.fullmatch(r"[\w.-]+", program):
        raise UnusableLogin("the credential helper's name is not a program's name")
    server = DOCKER_HUB_KEY if host == DOCKER_HUB else host
    try:
        # Ansible's run_command has no timeout.
        done = subprocess.run(  # pylint: disable=ansible-bad-function
            [program, "get"], input=server.encode(), capture_output=True, timeout=HELPER_TIMEOUT, check=False
        )
    except OSError as error:
        raise UnusableLogin(f"{program} cannot be run ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise UnusableLogin(f"{program} did not answer in {HELPER_TIMEOUT} seconds") from None
    if done.returncode:
        if HELPER_HAS_NONE in done.stdout:
            return None
        raise UnusableLogin(f"{program} exited with {done.returncode}")
    try:
        answer = json.loads(done.stdout)
        username, secret = str(answer["Username"]), str(answer["Secret"])
    except (ValueError, KeyError, TypeError):
        raise UnusableLogin(f"{program} did not answer with a login") from None
    if not secret:
        return None
    return Login(program, identity_token=secret) if username == HELPER_TOKEN_USER else Login(program, username, secret)
