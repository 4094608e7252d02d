"""Check the options of image_info that an argument spec cannot."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .._shared import reference, secrets
from . import docker_config, manifests
from .access import REGISTRY_KEYS, Access, Login, canonical_host, entry_for
from .client import Wanted
from .errors import BadOption
from .transport import Limits

# Go's names for the architectures that Linux runs on.
ARCHITECTURES = (
    *("amd64", "arm64", "ppc64le", "s390x", "riscv64", "386", "arm", "loong64"),
    *("mips", "mipsle", "mips64", "mips64le", "ppc64"),
)
RANGES = {"timeout": (0.1, 600), "retries": (0, 10), "workers": (1, 64)}


def limits(options: dict[str, Any]) -> Limits:
    given = {name: options[name] for name in RANGES if options[name] is not None}
    for name, value in given.items():
        least, most = RANGES[name]
        if not least <= value <= most:
            raise BadOption(f"{name} is {value}. It must be from {least} to {most}.")
    return Limits(**given)


def images(entries: list[Any], architectures: list[str]) -> list[Wanted]:
    default = _architectures(architectures)
    return [_image(entry, default) for entry in entries]


def _image(entry: Any, default: tuple[str, ...]) -> Wanted:
    fields = entry if isinstance(entry, dict) else {"ref": entry}
    if unknown := sorted(map(str, set(fields) - {"ref", "architectures", "file"})):
        raise BadOption(f"An entry of images has the key {unknown[0]}. The keys are ref, architectures and file.")
    ref, own = fields.get("ref"), fields.get("architectures")
    if not isinstance(ref, str):
        raise BadOption(f"An entry of images has {_kind(ref)} for its reference. Give it as text, in quotes.")
    architectures, file = default if own is None else _architectures(own), fields.get("file")
    if file is not None and not (isinstance(file, str) and file.startswith("/") and architectures):
        raise BadOption("An entry of images has a file. Give it as an absolute path, and with architectures.")
    return Wanted(ref, _parse(ref), architectures, file)


def repository(name: str) -> reference.Reference:
    parsed = _parse(name)
    if parsed.tag or parsed.digest:
        raise BadOption(f"repository is {name}, which has a tag or a digest. Give {parsed.name}.")
    return parsed


def _parse(text: str) -> reference.Reference:
    try:
        return reference.parse(text)
    except reference.Malformed as error:
        raise BadOption(f"{secrets.hide(text)!r} is not an image reference, because {error}.") from None


def _kind(value: Any) -> str:
    return "nothing" if value is None else f"a value of type {type(value).__name__}"


def _architectures(names: Any) -> tuple[str, ...]:
    listed = names if isinstance(names, list) else str(names).split(",")
    wanted = tuple(manifests.architecture(str(name).strip().removeprefix("linux/")) for name in listed)
    for name in wanted:
        if name not in ARCHITECTURES:
            raise BadOption(f"{name!r} is not an architecture. Use Kubernetes' names, such as amd64 and arm64.")
    return wanted


def registries(entries: dict[str, Any]) -> dict[str, Access]:
    return {access.host: access for access in (_access(str(host), entry) for host, entry in entries.items())}


def _access(host: str, entry: Any) -> Access:
    try:
        reference.check_host(host)
    except reference.Malformed:
        shown = host.rpartition("@")[2]
        raise BadOption(f"registries has the key {shown}. Give only the host and its port, if it has one.") from None
    where = entry_for(host)
    entry = {} if entry is None else entry
    if not isinstance(entry, dict) or set(entry) - set(REGISTRY_KEYS):
        raise BadOption(f"Cannot use {where}. It must be a mapping with only the keys {', '.join(REGISTRY_KEYS)}.")
    for key in ("username", "password", "ca_file"):
        if not isinstance(entry.get(key), str | None):
            raise BadOption(f"In {where}, {key} is {_kind(entry[key])}. Give it as text, in quotes.")
    if entry.get("password") and not entry.get("username"):
        raise BadOption(f"There is a password but no username in {where}. For nvcr.io the username is $oauthtoken.")
    try:
        plain_http = bool(boolean(entry.get("plain_http") or False))
    except TypeError:
        raise BadOption(f"In {where}, plain_http must be true or false.") from None
    login = Login(where, entry["username"], entry.get("password") or "") if entry.get("username") else None
    ca_file = _ca_file(entry["ca_file"], where) if entry.get("ca_file") else None
    return Access(canonical_host(host), login, ca_file, plain_http)


def _ca_file(path: str, where: str) -> str:
    path = os.path.expanduser(path)  # noqa: PTH111
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except (ssl.SSLError, ValueError):
        raise BadOption(f"The ca_file {path} in {where} holds no certificate. Give a PEM file.") from None
    except OSError as error:
        # What is given in place of a path may be the text of a certificate and its key.
        shown = "" if "\n" in path else f" {path}"
        raise BadOption(f"Cannot read the ca_file{shown} in {where}: {error.strerror}. Give a file's path.") from None
    return path


def docker_configs(path: str | None, warn: Callable[[str], None]) -> list[docker_config.DockerConfig]:
    if path:
        return [docker_config.DockerConfig(Path(path))]
    configs = []
    for default in docker_config.default_paths():
        try:
            configs.append(docker_config.DockerConfig(default))
        except BadOption as error:
            warn(f"{error} It is not used.")
    return configs
