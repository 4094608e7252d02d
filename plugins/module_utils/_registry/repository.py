"""Authenticated requests to one repository. Threads share its token."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import headers, tokens
from .access import Login, Origin
from .connections import Reply, Request
from .docker_config import DockerConfig, UnusableLogin
from .errors import Unavailable
from .transport import Transport, back_off, resolve

# Tokens in a row that may be called invalid before any has worked.
MAX_STILLBORN = 3
MAX_ROUNDS = 20


@dataclass
class _Grant:
    authorization: str = field(repr=False)
    expires: float = math.inf
    has_worked: bool = False


class Repository:
    def __init__(self, transport: Transport, name: str, configs: Sequence[DockerConfig]) -> None:
        self._transport, self._name, self._configs = transport, name, configs
        self.access = transport.access
        self.url = f"{self.access.api}{name}/"
        self._home = Origin.of(self.url)
        self._lock = threading.Lock()
        # A mirror may redirect to another registry, which then gets an anonymous token of its own.
        self._grants: dict[Origin, _Grant] = {}
        self._refusals: dict[Origin, Unavailable] = {}
        self._stillborn = 0
        self._login_note = f"without a login; if it is private, set username and password in {self.access.entry}"

    def request(self, method: str, url: str, accept: str) -> Reply:
        """Any reply but a refusal or an overload, which are raised."""
        request = Request(method, url, {"Accept": accept})
        bare_replies = 0
        for _round in range(MAX_ROUNDS):
            with self._lock:
                grants = dict(self._grants)
            reply = self._transport.send(request, {origin: grant.authorization for origin, grant in grants.items()})
            used = grants.get(reply.origin)
            if reply.status == 403:
                raise self._denied(reply.origin)
            if reply.status != 401:
                if used:
                    used.has_worked, self._stillborn = True, 0
                return reply
            if used:
                self._drop(used, reply)
            elif not self._authorize(reply):
                if bare_replies >= self._transport.limits.retries:
                    message = f"{reply.origin} answers HTTP 401 without saying how to log in; check it and any proxy."
                    raise Unavailable("denied", message)
                back_off(bare_replies)
                bare_replies += 1
        raise Unavailable("unreachable", f"{self._home} keeps asking for a new login; try again later.")

    def unexpected(self, reply: Reply) -> Unavailable:
        """For a reply that no registry gives."""
        if reply.status == 400 and self.access.plain_http and b"HTTPS" in reply.body:
            return Unavailable("unreachable", f"{reply.origin} speaks TLS; remove plain_http from {self.access.entry}.")
        what = "a web page" if "html" in reply.header("Content-Type").lower() else "something else"
        message = f"{reply.origin} answers HTTP {reply.status} with {what} in place of a registry's reply"
        return Unavailable("unreachable", f"{message}; check the host, and any proxy or captive portal.")

    def _drop(self, used: _Grant, reply: Reply) -> None:
        """Start again without the token: for an expired one nvcr.io names a realm that anonymous clients cannot use."""
        offered = headers.challenges(reply.header("WWW-Authenticate"))
        is_invalid = any(challenge.parameters.get("error") == "invalid_token" for challenge in offered)
        with self._lock:
            if self._grants.get(reply.origin) is not used:
                return
            if not used.has_worked and time.monotonic() < used.expires:
                # Token servers issue tokens without rights, so a fresh one that fails is a refusal.
                if not is_invalid or self._stillborn >= MAX_STILLBORN:
                    raise self._denied(reply.origin)
                self._stillborn += 1
            del self._grants[reply.origin]

    def _authorize(self, reply: Reply) -> bool:
        """False if there is no challenge to answer."""
        origin = reply.origin
        with self._lock:
            if origin not in self._grants and origin not in self._refusals:
                try:
                    challenge = self._challenge(reply)
                    if challenge is None:
                        return False
                    self._grants[origin] = self._answer(challenge, reply)
                except Unavailable as refusal:
                    self._refusals[origin] = refusal
            if origin in self._refusals:
                raise Unavailable(self._refusals[origin].status, self._refusals[origin].message)
            return True

    def _challenge(self, reply: Reply) -> headers.Challenge | None:
        challenge = headers.answerable_challenge(reply.header("WWW-Authenticate"))
        if challenge or reply.origin != self._home:
            return challenge
        # Some registries give their challenge only at the root. Its scope is not this repository's.
        root = self._transport.send(Request("GET", self.access.api), {})
        if root.origin == self._home and (challenge := headers.answerable_challenge(root.header("WWW-Authenticate"))):
            challenge.parameters.pop("scope", None)
        return challenge

    def _answer(self, challenge: headers.Challenge, reply: Reply) -> _Grant:
        login = self._login() if reply.origin == self._home else None
        if challenge.scheme == "basic":
            if not login:
                raise self._denied(reply.origin)
            return _Grant(login.basic)
        realm = resolve(reply, challenge.parameters["realm"])
        if login and Origin.of(realm).scheme == "http" and not self.access.plain_http:
            login = None
            self._login_note = f"without the login, as the token server {Origin.of(realm)} has no TLS; give it TLS"
        scope = challenge.parameters.get("scope", "").strip() or f"repository:{self._name}:pull"
        token = tokens.fetch(self._transport, realm, challenge.parameters.get("service"), scope, login)
        if token is None:
            raise self._denied(reply.origin)
        return _Grant(f"Bearer {token.value}", time.monotonic() + token.lifetime)

    def _login(self) -> Login | None:
        logins = (config.login(self.access.host, self._name) for config in self._configs)
        try:
            login = self.access.login or next(filter(None, logins), None)
        except UnusableLogin as error:
            self._login_note = f"without a login, as {error}; repair that, or set one in {self.access.entry}"
            return None
        if login:
            self._login_note = f"with the login from {login.source}; check that login and its rights"
        return login

    def _denied(self, origin: Origin) -> Unavailable:
        if origin != self._home:
            message = f"{self._home} sends the request on to {origin}, which refuses it and is never given the login"
            return Unavailable("denied", f"{message}; check that host, or name it directly.")
        message = f"The repository is private or does not exist: {self.access.host} refuses access {self._login_note}."
        return Unavailable("denied", message)
