"""A client of the Talos Image Factory (siderolabs/image-factory v1.5.0, docs/api.md)."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from .._registry import libraries, manifests, options
from .._registry.access import Access, Origin, canonical_host
from .._registry.client import Client, Verdict
from .._registry.connections import Reply, Request
from .._registry.errors import BadOption, Unavailable
from .._registry.repository import Repository
from .._registry.transport import Limits, Transport
from .._shared import reference

SETTING = "gpu_talos_factory"
# The first request for a Talos version makes the factory download that version's list of extensions.
API_LIMITS = Limits(timeout=30, workers=1)
# The first request for an installer is answered only once it is built. A second one joins the same build.
BUILD_TIMEOUT = 300
SCHEMATIC_ID = re.compile(r"[0-9a-f]{64}")
LOWER_CASE_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
LONGEST_QUOTE = 300


class FactoryError(Exception):
    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(f"{message} {fix}")
        self.code, self.message, self.fix = code, message, fix


def _unusable(message: str, fix: str) -> FactoryError:
    return FactoryError("talos_factory_unusable", message, fix)


class Factory:
    def __init__(self, url: str, registries: Mapping[str, Any], limits: Limits = API_LIMITS) -> None:
        """`url` may be a bare host. `registries` is as in gpu_registries."""
        if libraries.urllib3 is None:
            raise _unusable("The controller's Python lacks urllib3.", "Install it.")
        self.host, is_http = _address(url)
        try:
            self._registries = options.registries(dict(registries))
        except BadOption as error:
            raise _unusable(str(error), "Correct gpu_registries.") from None
        given = self._registries.get(self.host) or Access(self.host)
        self._access = self._registries[self.host] = replace(given, plain_http=is_http or given.plain_http)
        self.url = self._access.api.removesuffix("/v2/")
        self._transport = Transport(self._access, limits)

    def register(self, schematic_text: str) -> str:
        """The factory's id, which is not the computed one where the factory adds an owner. Repeating it is harmless."""
        reply = self._ask("POST", "/schematics", schematic_text.encode())
        if reply.status == 400 and _is_text(reply):
            raise FactoryError(
                "talos_schematic_refused",
                f"The Image Factory {self.host} refuses the schematic: {_said(reply)}.",
                f"Correct the schematic, or set {SETTING} to a factory that is new enough for its fields.",
            )
        given = reply.document().get("id")
        if reply.status not in (200, 201) or not isinstance(given, str) or not SCHEMATIC_ID.fullmatch(given):
            raise self._unexpected(reply)
        return given

    def schematic(self, schematic_id: str) -> str | None:
        """None if the factory lacks it, or is older than v0.9.0 and hands out none."""
        reply = self._ask("GET", f"/schematics/{quote(schematic_id, safe='')}")
        if reply.status == 404:
            return None
        # An empty reply would read as an empty schematic, and cost the node its extensions.
        if reply.status != 200 or not re.search(rb"(?m)^customization:", reply.body):
            raise self._unexpected(reply)
        return reply.body.decode(errors="replace")

    def extensions(self, talos_version: str) -> dict[str, str]:
        """Each official extension's image, whose tag holds its version."""
        tag = _tag(talos_version)
        reply = self._ask("GET", f"/version/{quote(tag, safe='')}/extensions/official")
        if reply.status == 404 and _is_text(reply) and b"not available" in reply.body:
            raise FactoryError(
                "talos_version_unavailable",
                f"The Image Factory {self.host} does not offer Talos {tag}.",
                f"Upgrade the node to a version that {self.url}/versions lists, or set {SETTING} to another factory.",
            )
        try:
            # Go writes an empty list as null.
            listed = json.loads(reply.body) or []
            found = {str(entry["name"]): str(entry["ref"]) for entry in listed}
        except (ValueError, TypeError, KeyError, RecursionError):
            raise self._unexpected(reply) from None
        if reply.status != 200:
            raise self._unexpected(reply)
        return found

    def installer(self, schematic_id: str, talos_version: str, platform: str | None, secure_boot: bool) -> str:
        # An image's name has no capitals, which equinixMetal has. The name without a platform is the older form.
        name = f"{platform}-installer" if platform and LOWER_CASE_NAME.fullmatch(platform) else "installer"
        return f"{self.host}/{name}{'-secureboot' if secure_boot else ''}/{schematic_id}:{_tag(talos_version)}"

    def check_installer(self, ref: str, architectures: Sequence[str] = (), timeout: float = BUILD_TIMEOUT) -> Verdict:
        """Waits for the image to be built. Only here does the factory say that it lacks an extension."""
        try:
            (wanted,) = options.images([ref], list(architectures))
        except BadOption as error:
            raise _unusable(str(error), "Correct the installer's name.") from None
        host = canonical_host(wanted.reference.host)
        access = self._registries.get(host) or Access(host)
        limits = self._transport.limits
        try:
            # A host that drops connections is not given a build's time.
            Transport(access, limits).send(Request("GET", access.api), {})
            builder = Repository(Transport(access, replace(limits, timeout=timeout)), wanted.reference.repository, ())
            reply = builder.request("GET", f"{builder.url}manifests/{wanted.reference.pulled_as}", manifests.ACCEPT)
        except Unavailable as error:
            return Verdict(ref, error.status, error.message)
        if reply.status in (400, 404) and _is_text(reply):
            return Verdict(ref, "missing", f"{host} cannot build it: {_said(reply)}.")
        return Client(self._registries, (), limits).check([wanted])[0]

    def _ask(self, method: str, path: str, body: bytes | None = None) -> Reply:
        login = self._access.login
        request = Request(method, self.url + path, {"Content-Type": "application/yaml"} if body else {}, body)
        try:
            reply = self._transport.send(request, {Origin.of(self.url): login.basic} if login else {})
        except Unavailable as error:
            raise _unusable(
                f"The Image Factory {self.host} cannot be asked. {error.message}",
                f"Restore the way to it, or set {SETTING} to a factory that the controller and the nodes reach.",
            ) from None
        if reply.status in (401, 403):
            found = "refuses the login, or the schematic is another owner's" if login else "asks for a login"
            raise _unusable(
                f"The Image Factory {self.host} {found} (HTTP {reply.status}).",
                f"{'Check' if login else 'Set'} username and password for {self.host} in gpu_registries.",
            )
        return reply

    def _unexpected(self, reply: Reply) -> FactoryError:
        if reply.status == 400 and b"HTTPS" in reply.body:
            fix = f"Use https:// in {SETTING}, with no plain_http for that host in gpu_registries."
            return _unusable(f"{reply.origin} speaks TLS.", fix)
        what = "a web page" if "html" in reply.header("Content-Type").lower() else "something else"
        return _unusable(
            f"{reply.origin} answers HTTP {reply.status} with {what} in place of an Image Factory's reply.",
            f"Check {SETTING}, and any proxy or captive portal.",
        )


def _address(url: str) -> tuple[str, bool]:
    """The host as images name it, and whether to use plain HTTP. Errors leave the URL out: it may hold a login."""
    scheme, _separator, host = url.strip().lower().rstrip("/").rpartition("://")
    try:
        reference.check_host(host)
        # Images would take a single word for a Docker Hub account.
        is_usable = scheme in ("", "http", "https") and bool(re.search(r"[.:]|^localhost$", host))
    except reference.Malformed:
        is_usable = False
    if not is_usable:
        raise _unusable(
            f"{SETTING} is not the address of an Image Factory.",
            "Give only a scheme, a full host name and a port, as https://factory.example:8443. "
            "A login goes in gpu_registries.",
        )
    return host, scheme == "http"


def _tag(talos_version: str) -> str:
    return "v" + talos_version.removeprefix("v")


def _is_text(reply: Reply) -> bool:
    """As the factory's own errors are. A registry's are JSON, and Go's complaint about plain HTTP has no type."""
    return reply.header("Content-Type").startswith("text/plain")


def _said(reply: Reply) -> str:
    words = " ".join(reply.body[: 4 * LONGEST_QUOTE].decode(errors="replace").split())
    return "".join(filter(str.isprintable, words))[:LONGEST_QUOTE].rstrip(".")
