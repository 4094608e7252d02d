"""Image references, read as container runtimes read them (github.com/distribution/reference)."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass

DOCKER_HUB = "docker.io"
MAX_REPOSITORY = 255
MAX_TAG = 128
# The algorithms that runtimes accept, with the number of hexadecimal digits of each.
DIGEST_LENGTHS = {"sha256": 64, "sha384": 96, "sha512": 128}

_LABEL = r"[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*"
HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[(?P<ipv6>[0-9A-Fa-f:]+)\])(?::(?P<port>[0-9]+))?")
PATH_PART = re.compile(r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*")
TAG = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.-]{{0,{MAX_TAG - 1}}}")

# The first pattern that is found gives the cause. It may name what was `found`, and the `length` of the whole.
TEXT_FAULTS = {
    r"\A\Z": "it is empty",
    r"\{\{|\$\{": "it holds a template that was never filled in",
    r"\s": "it holds white space",
    r"^[A-Za-z][A-Za-z0-9+.-]*://": "it starts with the URL scheme {found}",
    r"^[^@]*@.*/": "a path follows its @, where only a digest may stand",
    r"^(sha256:)?[0-9a-f]{64}$": "it is a digest or an image id without a repository",
}
REPOSITORY_FAULTS = {
    r"^$": "it names no repository",
    r"^/": "its path starts with an empty part, so the repository is empty or ends with a slash",
    r"//|/$": "its path has an empty part",
    r"[A-Z]": "its repository has upper-case letters",
    r"[^a-z0-9._/-]": "its repository holds the character {found!a}",
}
TAG_FAULTS = {
    r"^$": "its tag is empty",
    r"(^|:)sha\d+:": "a digest follows a colon instead of @",
    r"/": "a path follows its tag, so the repository already has a tag",
    r":": "it has two tags",
    r"^-": "its tag starts with a hyphen, so the version is empty",
    r"^\.": "its tag starts with a full stop",
    r"\+": "its tag holds a +, which no tag may",
    rf"^.{{{MAX_TAG}}}.": f"its tag has {{length}} characters, and the limit is {MAX_TAG}",
    r"[^A-Za-z0-9_.-]": "its tag holds the character {found!a}",
}


class Malformed(ValueError):
    """Its text is the cause, as a clause that fits after "because"."""


@dataclass(frozen=True)
class Reference:
    host: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    @property
    def name(self) -> str:
        return f"{self.host}/{self.repository}"

    @property
    def pulled_as(self) -> str:
        """What a runtime asks the registry for: a digest wins over a tag."""
        return self.digest or self.tag or "latest"

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def parse(text: str) -> Reference:
    _check(text, TEXT_FAULTS)
    named, at, digest = text.partition("@")
    host, rest = split_host(named)
    repository, colon, tag = rest.partition(":")
    check_host(host)
    _check_repository(repository)
    if colon:
        _check(tag, TAG_FAULTS)
    if at:
        check_digest(digest)
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    if len(repository) > MAX_REPOSITORY:
        raise Malformed(f"its repository has {len(repository)} characters, and the limit is {MAX_REPOSITORY}")
    return Reference(host, repository, tag or None, digest or None)


def _check(text: str, faults: dict[str, str]) -> None:
    for pattern, cause in faults.items():
        if found := re.search(pattern, text):
            raise Malformed(cause.format(found=found[0], length=len(text)))


def is_host(word: str) -> bool:
    """Whether a reference's first part names a registry, and not a path on Docker Hub."""
    return word == "localhost" or bool(re.search(r"[.:A-Z]", word))


def split_host(named: str) -> tuple[str, str]:
    """The host and the rest of any text, well-formed or not."""
    first, slash, rest = named.partition("/")
    if not slash or not is_host(first):
        return DOCKER_HUB, named
    return DOCKER_HUB if first == "index.docker.io" else first, rest


def check_host(host: str) -> None:
    match = HOST.fullmatch(host)
    if not match:
        raise Malformed(f"its registry {host} is not a host name or an address with an optional port")
    if match["port"] and (len(match["port"]) > 5 or not 0 < int(match["port"]) < 65536):
        raise Malformed(f"its registry's port {match['port']} is not between 1 and 65535")
    if match["ipv6"]:
        try:
            ipaddress.IPv6Address(match["ipv6"])
        except ValueError:
            raise Malformed(f"its registry {host} is not an IPv6 address") from None


def _check_repository(repository: str) -> None:
    _check(repository, REPOSITORY_FAULTS)
    for part in repository.split("/"):
        if not PATH_PART.fullmatch(part):
            raise Malformed(f"its path part {part} starts or ends with a separator, or has two in a row")


def check_digest(digest: str) -> None:
    algorithm, colon, digits = digest.partition(":")
    if not colon or algorithm not in DIGEST_LENGTHS:
        raise Malformed("what follows its @ is not a digest such as sha256:<64 hexadecimal digits>")
    length = DIGEST_LENGTHS[algorithm]
    found = len(digits) - len(digits.lstrip("0123456789abcdefABCDEF"))
    if found != length:
        raise Malformed(f"its digest has {found} hexadecimal digits, and {algorithm} needs {length}")
    if len(digits) > length:
        raise Malformed("text follows the digest")
    if digits != digits.lower():
        raise Malformed("its digest has upper-case letters")
