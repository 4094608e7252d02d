"""Check many images at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import zip_longest

from .._shared.reference import Reference
from . import files, manifests, tag_list, tag_order
from .access import Access, canonical_host
from .docker_config import DockerConfig
from .errors import Status, Unavailable
from .repository import Repository
from .transport import Limits, Transport


@dataclass(frozen=True)
class Wanted:
    ref: str
    reference: Reference
    architectures: tuple[str, ...] = ()
    file: str | None = None


@dataclass
class Verdict:
    ref: str
    status: Status
    message: str
    digest: str | None = None
    architectures: list[str] | None = None
    missing_architectures: list[str] = field(default_factory=list)
    nearest_tags: list[str] = field(default_factory=list)
    file: dict[str, str | None] | None = None


class Client:
    def __init__(self, registries: Mapping[str, Access], configs: Sequence[DockerConfig], limits: Limits) -> None:
        self._registries, self._configs, self._limits = registries, configs, limits
        self._transports: dict[str, Transport] = {}
        self._repositories: dict[tuple[str, str], Repository] = {}
        self._listings: dict[Repository, tag_list.Listing] = {}

    def check(self, images: Sequence[Wanted]) -> list[Verdict]:
        places = [(self.repository(image.reference), image.reference.pulled_as) for image in images]
        in_depth = {place for place, image in zip(places, images, strict=True) if image.architectures}
        with ThreadPoolExecutor(self._limits.workers) as pool:
            lookups = {place: pool.submit(_look_up, *place, place in in_depth) for place in _round_robin(places)}
            verdicts = [_judge(image, lookups[place].result()) for place, image in zip(places, images, strict=True)]
            # Only now, so that trouble with a list cannot change a status.
            absent = [index for index, verdict in enumerate(verdicts) if verdict.status == "missing"]
            unlisted = list({places[index][0] for index in absent} - set(self._listings))
            self._listings.update(zip(unlisted, pool.map(tag_list.fetch, unlisted), strict=True))
            list(pool.map(_read_file, (repository for repository, _target in places), images, verdicts))
        for index in absent:
            _suggest(verdicts[index], images[index].reference, self._listings[places[index][0]])
        return verdicts

    def tags(self, name: Reference) -> list[str]:
        """Raises Unavailable if the list is not whole."""
        repository = self.repository(name)
        if repository not in self._listings:
            self._listings[repository] = tag_list.fetch(repository)
        listing = self._listings[repository]
        if listing.problem:
            raise listing.problem
        return tag_order.in_version_order(listing.tags)

    def repository(self, image: Reference) -> Repository:
        host = canonical_host(image.host)
        if host not in self._transports:
            self._transports[host] = Transport(self._registries.get(host) or Access(host), self._limits)
        key = (host, image.repository)
        if key not in self._repositories:
            self._repositories[key] = Repository(self._transports[host], image.repository, self._configs)
        return self._repositories[key]


def _round_robin(places: list[tuple[Repository, str]]) -> list[tuple[Repository, str]]:
    """Each once, and the repositories in turn, so that their tokens are fetched side by side and early."""
    queues = defaultdict(list)
    for place in dict.fromkeys(places):
        queues[place[0]].append(place)
    return [place for turn in zip_longest(*queues.values()) for place in turn if place]


def _look_up(repository: Repository, target: str, with_architectures: bool) -> manifests.Image | Unavailable:
    try:
        return manifests.look_up(repository, target, with_architectures)
    except Unavailable as error:
        return error


def _judge(wanted: Wanted, found: manifests.Image | Unavailable) -> Verdict:
    if isinstance(found, Unavailable):
        return Verdict(wanted.ref, found.status, found.message)
    offered = found.architectures if wanted.architectures else None
    lacking = sorted(set(wanted.architectures) - set(offered or ()))
    if not lacking:
        return Verdict(wanted.ref, "present", f"{wanted.reference.host} has it.", found.digest, offered)
    built = f"for {', '.join(offered)}" if offered else "for no Linux architecture"
    message = f"It is built {built}, and is needed for {', '.join(lacking)}."
    return Verdict(wanted.ref, "wrong_platform", message, found.digest, offered, lacking)


def _read_file(repository: Repository, wanted: Wanted, verdict: Verdict) -> None:
    if wanted.file and verdict.status == "present" and verdict.digest:
        verdict.file = files.read(repository, verdict.digest, wanted.architectures, wanted.file)


def _suggest(verdict: Verdict, image: Reference, listing: tag_list.Listing) -> None:
    verdict.nearest_tags = tag_order.nearest(image.tag, listing.tags)
    if image.digest and image.tag and image.tag in listing.tags:
        # Only the pinned digest is gone.
        verdict.nearest_tags = [image.tag, *verdict.nearest_tags][: tag_order.NEAREST]
    if listing.problem and listing.problem.status == "missing" and not listing.tags:
        verdict.message = f"{verdict.message.removesuffix('.')}, and lists no such repository."
