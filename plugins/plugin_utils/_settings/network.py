"""The gpu_network_* variables."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._model.findings import Blocked, Finding
from . import certificates, no_proxy
from .groups import Group
from .values import Values

# Nothing in it means anything to a shell, to systemd or to a package manager's settings.
PROXY = re.compile(
    r"https?://(?:(?P<login>(?:[-\w.~:+,=!*]|%[0-9a-fA-F]{2})+)@)?"
    r"(?:[-\w.]+|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?/?",
    re.ASCII,
)


@dataclass(frozen=True)
class NetworkSettings(Group):
    ca_files: list[str]
    no_proxy: list[str]
    # It can hold a password.
    proxy: str | None
    # The content of ca_files: each certificate as PEM, by its fingerprint.
    certificates: dict[str, str]

    @classmethod
    def read(cls, values: Values) -> NetworkSettings:
        pems = certificates.read(values["ca_files"])
        direct = [_entry(entry) for listed in values["no_proxy"] for entry in listed.replace(",", " ").split()]
        return cls(values["ca_files"], direct, values["proxy"] and _proxy(values["proxy"]), pems)

    @property
    def login(self) -> str | None:
        """The proxy's user and password, as the URL has them."""
        found = PROXY.fullmatch(self.proxy or "")
        return found["login"] if found else None


def _proxy(url: str) -> str:
    found = PROXY.fullmatch(url)
    if not found or not 0 < int(found["port"] or 1) < 65536:
        # Never quoted, as a password in a malformed URL cannot be told from the rest.
        fix = "Write it as http://proxy.example:3128. In a user or password, percent-encode signs: @ is %40, $ is %24."
        raise Blocked(Finding("bad_setting", "gpu_network_proxy is not an http or https URL without a path.", fix))
    return url.rstrip("/")


def _entry(given: str) -> str:
    if entry := no_proxy.normal(given):
        return entry
    shown = "a login" if "@" in given else repr(given)
    fix = "Give names, domains such as .corp.example, addresses, or ranges such as 10.0.0.0/8."
    raise Blocked(Finding("bad_setting", f"gpu_network_no_proxy has {shown}, which no client would match.", fix))
