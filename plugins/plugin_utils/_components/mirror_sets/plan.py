"""The mirror sets that send pulls where gpu_registry_mirrors wants them, when no value can change the reference.

Rules are only ever added: the Machine Config Operator drains every node when one goes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.openshift import mirror_rules
from ....module_utils._kube.openshift.mirror_rules import DIGEST_SET, KINDS, SOURCE_POLICY, TAG_SET, Kind
from ....module_utils._registry import mirrors
from ....module_utils._shared import reference
from ....module_utils._shared.steps import step
from ..._model.facts import Cluster
from ..._model.findings import Finding, some
from ..._model.work import PlatformWork
from ..._settings.settings import Settings
from . import pulls, rollout, routes
from .pulls import Pull
from .routes import NEVER, Scope, Table

NAME = "gpufleet-mirrors"
FORMAT = "1"
SETS_SINCE = (4, 13)
# Before it, the API server refuses a set beside an ImageContentSourcePolicy. Only late 4.13 and 4.14 have the fix.
COEXIST_SINCE = (4, 15)
# OpenShift 4.N is Kubernetes 1.(N + 13).
KUBERNETES_AHEAD = 13
DRAINS = "the Machine Config Operator drains every node of the cluster in turn, without a reboot"
DRAINING = step("drain_for_mirrors", f"for the mirror rules, {DRAINS}")
RELOADING = step("reload_for_mirrors", "for the mirror rules, CRI-O reloads on every node, without a drain")
Entry = Object


def plan(settings: Settings, cluster: Cluster, found_at: dict[str, str | None], will_apply: bool) -> PlatformWork:
    """`found_at` has each image that the nodes pull, with the mirror that is known to have it."""
    work, objects = PlatformWork(), routes.objects_of(cluster)
    kinds = _kinds(cluster, objects)
    theirs = [found for found in objects if found["metadata"]["name"] != NAME]
    ours = {found["kind"]: found for found in objects if found["metadata"]["name"] == NAME}
    planned = {name: _object(KINDS[name], routes.entries(found)) for name, found in ours.items()}
    before = scopes = routes.table(objects)
    draining = []
    # Tags come first, because their narrow sources would hide what a digest adds to a wide one.
    for ref in sorted(found_at, key=lambda ref: "@" in ref):
        pull = pulls.of(ref, scopes, settings.registry_mirrors)
        if not pull.wanted or {pull.wanted, found_at[ref]} & set(pull.route.mirrors):
            continue
        if blocker := _obstacle(pull, kinds):
            work.blockers.append(blocker)
        elif not will_apply:
            (work.blockers if pull.route.pulls == "tag" else work.warnings).append(_not_applied(pull, kinds))
        else:
            for covers, entry in _entries(pull, settings.registry_mirrors):
                kind = kinds[covers]
                spec = routes.entries(planned[kind.name]) if kind.name in planned else []
                planned[kind.name] = _object(kind, _with(spec, entry))
                wording = "mirror {source} to {mirrors:3} in the {kind} {name}"
                about = {"source": entry["source"], "mirrors": entry["mirrors"]}
                work.do(step("add_mirror", wording, kind=kind.name, name=NAME, **about))
            work.warnings += _login_warning(pull, settings)
            earlier, scopes = scopes, routes.table([*theirs, *planned.values()])
            draining += [ref] if _drains(earlier, scopes) else []
    changed = [found for name, found in planned.items() if found["spec"] != ours.get(name, {}).get("spec")]
    if not changed:
        if will_apply and planned and settings.registry_mirrors and _is_rolling_out(cluster):
            waiting = step("await_mirrors", "wait until the pools have the mirror rules")
            work.do(waiting, mirror_sets=list(planned.values()), **rollout.UNDISTURBED)
        return work
    work.blockers += _foreign_formats([ours[found["kind"]] for found in changed if found["kind"] in ours])
    # The only node of a cluster is never drained. Saved Nodes may be a few of many.
    drains = (cluster["is_saved"] or len(cluster["nodes"]) > 1) and _drains(before, scopes)
    work.do(DRAINING if drains else RELOADING, mirror_sets=changed)
    work.include(rollout.plan(settings, cluster, _release(cluster), drains))
    if drains:
        is_allowed = settings.allow_reboot or cluster["is_saved"]
        (work.warnings if is_allowed else work.blockers).append(_drain_finding(draining, settings))
    return work


def _is_rolling_out(cluster: Cluster) -> bool:
    """As after a run that was cut off."""
    pools = (cluster["openshift"] or {}).get("pools", {})
    return any(not (pool["is_settled"] or pool["paused"]) for pool in pools.values())


def _release(cluster: Cluster) -> tuple[int, int]:
    versions = (found for found in cluster["other_inputs"] if found["kind"] == "ClusterVersion")
    for entry in (entry for found in versions for entry in found["status"].get("history") or []):
        told = re.match(r"(\d{1,3})\.(\d{1,3})", entry.get("version") or "")
        # Saved Nodes without a ClusterVersion are given 4.0.
        if entry["state"] == "Completed" and told and told[0] != "4.0":
            return int(told[1]), int(told[2])
    minor = re.match(r"v?1\.(\d{1,3})", cluster["version"])
    return (4, int(minor[1]) - KUBERNETES_AHEAD) if minor else COEXIST_SINCE


def _kinds(cluster: Cluster, objects: list[Object]) -> dict[str, Kind]:
    """The kind to make, for each way of pulling that this cluster can mirror."""
    release, live = _release(cluster), cluster["mirror_rules"]
    served = live["served"] if live else list(KINDS) if release >= SETS_SINCE else [SOURCE_POLICY.name]
    is_tied = release < COEXIST_SINCE and {found["kind"] for found in objects} == {SOURCE_POLICY.name}
    usable = (SOURCE_POLICY,) if is_tied else (SOURCE_POLICY, DIGEST_SET, TAG_SET)
    return {kind.pulls: kind for kind in usable if kind.name in served}


def _obstacle(pull: Pull, kinds: dict[str, Kind]) -> Finding | None:
    if not pull.wanted or not pulls.is_well_formed(pull.wanted) or "[" in pull.wanted + pull.ref:
        message = f"gpu_registry_mirrors moves {pull.ref} to {pull.wanted}, which no mirror set can name."
        return Finding("bad_setting", message, "Give a host name or an IPv4 address, and a path in lower case.")
    if pull.route.pulls in kinds:
        return None
    message = f"{pull.ref} is pulled by {pull.route.pulls}, and no value of the plan moves it. "
    if pull.route.pulls == "digest":
        message += f"The cluster serves neither {DIGEST_SET.name} nor {SOURCE_POLICY.name}."
        return Finding("image_not_mirrored", message, "Mirror it yourself, and take it out of gpu_registry_mirrors.")
    message += f"That takes an {TAG_SET.name}, which needs 4.13, and before 4.15 no {SOURCE_POLICY.name}."
    fix = f"Name {pull.wanted} or a digest where the image is set. Or convert the policies with `oc adm migrate icsp`."
    return Finding("image_not_mirrored", message, fix)


def _login_warning(pull: Pull, settings: Settings) -> list[Finding]:
    """containers/image gives a pod's login only to the host that the reference names."""
    host = mirrors.host_of(str(pull.wanted))
    logins = {mirrors.host_of(f"{name}/x") for name, access in settings.registries.items() if access.get("username")}
    if host not in logins - {mirrors.host_of(pull.ref)}:
        return []
    message = f"A mirror rule sends the nodes to {host}, and such a pull does not get its login from gpu_registries."
    fix = "Make sure that the cluster's global pull secret, openshift-config/pull-secret, has that login."
    return [Finding("pull_secret_unused", message, fix)]


def _not_applied(pull: Pull, kinds: dict[str, Kind]) -> Finding:
    message = f"The plan checks {pull.wanted}, but no {kinds[pull.route.pulls].name} sends {pull.ref} there."
    return Finding("image_not_mirrored", message, "Run site.yml, which makes one, or make it yourself.")


def _entries(pull: Pull, prefixes: dict[str, str]) -> Iterator[tuple[str, Entry]]:
    """For the image's repository alone, so that other people's pulls stay as they are."""
    route, source = pull.route, reference.parse(pull.ref).name
    ending = route.ref.removeprefix(source)
    mirror = str(pull.wanted).removesuffix(ending)
    wider = str(pull.wanted).removesuffix(route.rest)
    if route.source == source or not route.source:
        yield route.pulls, {"source": source, "mirrors": [mirror]}
    elif route.pulls == "digest" and mirrors.rewrite(f"{route.source}/x/x", prefixes) == f"{wider}/x/x":
        # The user's prefix covers the existing source, and a digest means the same anywhere. This saves a drain.
        yield "digest", {"source": route.source, "mirrors": [wider]}
    else:
        # A narrower source hides the wider one altogether, so it has to repeat it.
        between = route.rest.removesuffix(ending)
        policy = {"mirrorSourcePolicy": NEVER} if route.scope.is_blocked else {}
        for covers, inherited in route.scope.mirrors.items():
            places = [mirror] * (covers == route.pulls) + [place + between for place in inherited]
            if places:
                yield covers, {"source": source, "mirrors": list(dict.fromkeys(places))} | policy


def _with(spec: list[Entry], entry: Entry) -> list[Entry]:
    same = [old for old in spec if old["source"] == entry["source"]]
    places = [place for each in (entry, *same) for place in each.get("mirrors") or []]
    joined = {key: value for each in (*same, entry) for key, value in each.items()}
    joined["mirrors"] = list(dict.fromkeys(places))
    return sorted([*(old for old in spec if old not in same), joined], key=lambda each: str(each["source"]))


def _object(kind: Kind, spec: list[Entry]) -> Object:
    metadata = {"name": NAME, "annotations": {mirror_rules.FORMAT_ANNOTATION: FORMAT}}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": {kind.key: spec}}


def _foreign_formats(objects: list[Object]) -> list[Finding]:
    return [
        Finding("record_unreadable", f"The {found['kind']} {NAME} has the format {told}.", "Use a newer release.")
        for found in objects
        if (told := found["metadata"].get("annotations", {}).get(mirror_rules.FORMAT_ANNOTATION, FORMAT)) != FORMAT
    ]


def _drains(before: Table, after: Table) -> bool:
    """pkg/daemon/drain.go, isSafeContainerRegistryConfChanges: only more mirrors for digests are safe."""
    for source, new in after.items():
        old = before.get(source, Scope(is_blocked=new.is_blocked))
        # It finds a mirror by its place alone, and meets that for digests first.
        known = set(old.mirrors["tag"]) - set(old.mirrors["digest"])
        if new != old and (new.is_blocked != old.is_blocked or set(new.mirrors["tag"]) - known):
            return True
    return False


def _drain_finding(refs: list[str], settings: Settings) -> Finding:
    message = f"Mirroring {some(refs, 3)} changes the rules for tags, so {DRAINS}, whatever gpu_max_unavailable says."
    avoid = "name the mirror's copy where the image is set"
    fix = f"To avoid that, {avoid}." if settings.allow_reboot else f"Set gpu_allow_reboot=true, or {avoid}."
    return Finding("mirror_drains_nodes", message, fix)
