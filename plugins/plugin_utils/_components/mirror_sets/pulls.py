"""The places to ask for an image on OpenShift, and the one answer that a node would get from them."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._registry import mirrors
from ....module_utils._shared import reference
from ..._model.facts import ImageAnswer
from . import routes
from .routes import Route

# CRI-O stays with the first place that has the manifest.
FOUND = ("present", "wrong_platform")
GLOBAL_SECRET = (
    "The nodes also pull with the cluster's global pull secret, which the plan does not read. Copy its login for "
    "{host} into gpu_registries; `oc extract secret/pull-secret -n openshift-config --to=-` shows it."
)


class Answer(ImageAnswer, total=False):
    # The mirror that has it.
    pulled_from: str | None
    # The reference that the status is about, where that is not `ref`.
    asked: str
    # The rules leave no place to ask.
    is_barred: bool
    # By architecture, the text of the file that the request named.
    file: dict[str, str | None] | None


@dataclass(frozen=True)
class Pull:
    ref: str
    route: Route
    # Where gpu_registry_mirrors wants it from, if the reference does not say so itself.
    wanted: str | None

    @property
    def rounds(self) -> tuple[list[str], list[str]]:
        """The source is asked last and only if need be: from a disconnected site, that ends in a timeout."""
        listed = [*self.route.mirrors, *filter(None, [self.wanted])]
        first = [place for place in dict.fromkeys(listed) if is_well_formed(place)]
        # A user who asks for a mirror is not served by the source.
        last = [] if self.route.scope.is_blocked or (self.wanted and first) else [self.ref]
        return (first, last) if first else (last, [])

    @property
    def is_barred(self) -> bool:
        return not self.rounds[0]


def is_well_formed(ref: str) -> bool:
    try:
        reference.parse(ref)
    except reference.Malformed:
        return False
    return True


def of(ref: str, scopes: routes.Table, prefixes: dict[str, str]) -> Pull:
    route = routes.route(scopes, ref)
    moved = mirrors.rewrite(route.ref, prefixes)
    return Pull(ref, route, None if moved == route.ref else moved)


def is_found(answers: list[Answer]) -> bool:
    return any(answer["status"] in FOUND for answer in answers)


def settle(pull: Pull, answers: list[Answer]) -> Answer:
    """`answers` are in the order of the pull's rounds."""
    route = pull.route
    if not answers:
        return Answer(
            ref=pull.ref,
            status="unreachable",
            digest=None,
            architectures=None,
            missing_architectures=[],
            nearest_tags=[],
            message=f"{route.gap} The source is barred by {routes.NEVER} in {route.rules}.".strip(),
            is_barred=True,
        )
    at_mirrors = [answer for answer in answers if answer["ref"] != pull.ref]
    # A mirror that does not answer the controller may still serve the nodes, so that outranks another's "missing".
    unsure = [answer for answer in at_mirrors if answer["status"] != "missing"]
    chosen = next((answer for answer in answers if answer["status"] in FOUND), (unsure or answers)[0])
    result = chosen.copy()
    result["ref"] = pull.ref
    if chosen["ref"] != pull.ref:
        result["asked"] = chosen["ref"]
        result["pulled_from"] = chosen["ref"] if chosen["status"] in FOUND else None
    return result


def detour(pull: Pull, answer: Answer | None) -> tuple[str, str] | None:
    """The cause and fix if the cluster's rule for an image does not serve it. Nodes may not reach what we do."""
    route = pull.route
    if pull.wanted or not route.source:
        return None
    host = mirrors.host_of(pull.ref)
    if pull.is_barred:
        then = f"The nodes may not ask {host} either, because of {routes.NEVER}."
    else:
        then = f"So the nodes pull from {host} itself, which fails in a disconnected cluster."
    if route.gap:
        other = next(mirror for listed in route.scope.mirrors.values() for mirror in listed)
        prefix = host if route.source.startswith("*.") else route.source
        fix = f'If that mirror has the {route.pulls}s, add "{prefix}": "{other}" to gpu_registry_mirrors.'
        return f"{route.gap} {then}", fix
    if pull.is_barred or (answer and answer["status"] == "present" and not answer.get("pulled_from")):
        cause = f"The mirrors of {route.source} in {route.rules} do not answer with the manifest. {then}"
        return cause, "Copy what is missing to the mirror, and give its login and CA in gpu_registries."
    return None
