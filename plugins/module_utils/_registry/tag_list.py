"""Fetch a repository's tags, page by page."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._shared import reference
from . import headers
from .errors import Unavailable
from .repository import Repository
from .transport import resolve

PAGE_SIZE = 1000
MAX_PAGES = 200
# Signatures, attestations and bills of materials are stored under tags too.
NOT_AN_IMAGE = re.compile(r"^sha(256|512)-|\.(sig|att|sbom|vex)$")


@dataclass(frozen=True)
class Listing:
    tags: frozenset[str]
    problem: Unavailable | None
    """What cut it short."""


def fetch(repository: Repository) -> Listing:
    tags: set[str] = set()
    problem = None
    try:
        _collect(repository, tags)
    except Unavailable as error:
        problem = error
    return Listing(frozenset(tag for tag in tags if not NOT_AN_IMAGE.search(tag)), problem)


def _collect(repository: Repository, tags: set[str]) -> None:
    first = url = f"{repository.url}tags/list?n={PAGE_SIZE}"
    visited: set[str] = set()
    while url not in visited:
        if len(visited) == MAX_PAGES:
            raise Unavailable("unreachable", f"{repository.access.host} lists more than {MAX_PAGES} pages of tags.")
        visited.add(url)
        reply = repository.request("GET", url, "application/json")
        if reply.status == 400 and url == first:
            # The page is larger than this registry allows.
            url = f"{repository.url}tags/list"
            continue
        if reply.status == 404:
            raise Unavailable("missing", f"{repository.access.host} has no such repository.")
        # A repository whose tags were all deleted lists null.
        listed = reply.document().get("tags", False)
        if reply.status != 200 or not isinstance(listed, list | None):
            raise repository.unexpected(reply)
        page = [tag for tag in listed or () if isinstance(tag, str) and reference.TAG.fullmatch(tag)]
        tags.update(page)
        if link := headers.next_page(reply.header("Link")):
            url = resolve(reply, link)
        elif len(page) == PAGE_SIZE:
            # Some mirrors page without a Link.
            url = f"{first}&last={page[-1]}"
