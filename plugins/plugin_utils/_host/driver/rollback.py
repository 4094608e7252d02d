"""Keep a change of the driver reversible, and plan the return to the last known good one."""

from __future__ import annotations

from dataclasses import asdict

from ....module_utils._node import paths
from ....module_utils._node.packages.names import LOOSELY_COUPLED
from ....module_utils._shared.steps import step
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding, some
from ..._model.package_facts import Answer
from ..._model.records import Record
from ..._model.work import Work
from ..._settings.settings import Settings
from ..packages import held_set, locked
from .progress import KnownGood, Progress

BY_VERSION = "Set gpu_driver_version to the version that you want, and run site.yml."
NOTHING_EARLIER = Finding("no_previous_driver", "No earlier driver of this collection is recorded here.", BY_VERSION)


def announce(work: Work, progress: Progress, record: Record, options: str | None, is_returning: bool) -> None:
    """The change is unverified before anything else is written."""
    steps = {key: work.actions.get(key, []) for key in ("install", "stored", "uninstall")}
    # A run with no packages to install leaves the transaction that an earlier one recorded.
    text = progress.during(record, options, steps if steps["stored"] else progress.transaction, is_returning)
    work.actions["files"] = [{"path": paths.PROGRESS, "content": text}, *work.actions.get("files", [])]
    work.actions["commits"] = True


def judge_reversal(
    work: Work, facts: NodeFacts, settings: Settings, progress: Progress, record: Record, answer: Answer | None
) -> None:
    """Whether a change that ends with `record` could be rolled back."""
    if not (good := progress.last_known_good):
        if (loaded := facts["driver"]["loaded"]) and loaded["version"] != record.version:
            message = (
                f"Driver {loaded['version']} is not a finished install of this collection, so it cannot be put back."
            )
            work.warnings.append(Finding("no_way_back", message, "Try the change on one node first, with --limit."))
        return
    if answer and "unobtainable" in answer:
        lacking = answer["unobtainable"] + answer["foreign"]
    else:
        lacking = held_set.not_at_hand(facts, good.record.packages.items())
    if not lacking:
        work.actions["way_back"] = good.record.version
    elif not good.is_same_driver(record):
        message = f"Driver {good.record.version} could not be put back: the files of {some(lacking)} cannot be had."
        is_required = settings.driver_require_way_back and not (progress.is_unverified and not answer)
        fix = "Name a mirror that has them in gpu_driver_repository"
        fix = "Export from a host that has that driver" if locked.in_use(facts) else fix
        fix += ", or set gpu_driver_require_way_back=false." if is_required else "."
        (work.blockers if is_required else work.warnings).append(Finding("no_way_back", message, fix))


def destination(work: Work, progress: Progress, is_automatic: bool) -> tuple[KnownGood, bool]:
    """Where a rollback goes, and whether that is the previous driver. An automatic one never goes that far."""
    stays = is_automatic or (progress.is_unverified and not progress.is_returning) or progress.has_returned
    if not (good := progress.last_known_good if stays else progress.previous):
        raise Blocked(NOTHING_EARLIER)
    if progress.has_returned and not (is_automatic or progress.is_unverified):
        message = f"The node was already rolled back, to driver {good.record.version}, and stays there."
        work.warnings.append(Finding("no_previous_driver", message, BY_VERSION))
    return good, not stays


def plan_packages(
    work: Work, facts: NodeFacts, record: Record, good: KnownGood, progress: Progress, answer: Answer | None
) -> None:
    """From the store alone."""
    old, here = good.record, held_set.driver_packages_here(facts)
    if old != record:
        work.write(paths.RECORD.format("driver"), old.text())
    work.actions["record"] = asdict(old)
    if old == record and held_set.is_whole(facts, old):
        held_set.hold(work, facts, old)
        if not progress.is_unverified or here.keys() <= good.all_packages().keys():
            return
    _require_files_and_modules(facts, good)
    # One that is gone without its file having been kept was not displaced by us.
    gone = held_set.not_at_hand(facts, good.others.items())
    wanted = {name: full for name, full in good.all_packages().items() if name not in gone}
    ours = {*here, *record.packages, *wanted}
    unrelated = {*good.all_packages(), *(name for name in LOOSELY_COUPLED if name not in record.packages)}
    leaving = sorted((ours & facts["packages"]["installed"].keys()) - unrelated)
    specs = list(map("=".join, wanted.items()))
    moving = [f"{name}={full}" for name, full in wanted.items() if not held_set.is_installed(facts, name, full)]
    if moving or leaving:
        transaction = {"install": specs, "stored": specs, "uninstall": leaving}
        work.actions.update(held_set.from_store(facts, old, transaction, ours))
    else:
        work.actions.update(hold=list(old.packages), manager=facts["packages"]["manager"])
    if leaving:
        work.do(held_set.removing(leaving))
    wording = "go back to driver {version}, from the files on the node ({count} packages)"
    work.do(step("restore_driver", wording, version=old.version, count=len(old.packages)))
    # Since the change was committed, other packages may have come to need the new driver.
    if moving and not progress.is_unverified:
        about = {"manager": facts["packages"]["manager"], "component": "driver", "released": sorted(ours)}
        work.package_request = about | {"rehearse": moving, "uninstall": leaving}
        work.blockers += _objections(old, answer, leaving) if answer else []


def _require_files_and_modules(facts: NodeFacts, good: KnownGood) -> None:
    old, kernel = good.record, facts["kernel"]
    if lacking := held_set.not_at_hand(facts, old.packages.items()):
        message = f"Driver {old.version} cannot be put back: {paths.STORE} lacks the files of {some(lacking)}."
        raise Blocked(Finding("no_way_back", message, BY_VERSION))
    possible = good.kernels if old.prebuilt else kernel["with_headers"]
    if lacking := [name for name in kernel["targets"] if name not in possible]:
        message = f"Driver {old.version} cannot be put back: it would have no module for kernel {some(lacking)}."
        raise Blocked(Finding("no_way_back", message, BY_VERSION))


def _objections(old: Record, answer: Answer, leaving: list[str]) -> list[Finding]:
    others = sorted(set(answer.get("removals", [])) - set(leaving))
    if detail := answer.get("detail") or (others and f"It would remove {', '.join(others)}."):
        message = f"Driver {old.version} cannot be put back from the files on the node:\n{detail}"
        return [Finding("packages_unresolvable", message, f"Remove what conflicts. Or: {BY_VERSION}")]
    return []


def would_move_on(settings: Settings, as_locked: Settings, good: KnownGood, options: str | None) -> list[Finding]:
    old = good.record
    differing = {
        "gpu_driver_version": settings.driver_version not in (None, old.version),
        "gpu_driver_branch": settings.driver_branch not in (None, old.branch),
        "gpu_driver_kernel_module": settings.driver_kernel_module not in ("auto", old.kernel_module),
        "gpu_driver_package_source": settings.driver_package_source not in ("auto", old.source),
        "gpu_mirror_lock_file": as_locked.driver_version not in (settings.driver_version, old.version),
        "gpu_driver_module_options": options != good.options,
    }
    if not (names := " and ".join(name for name, differs in differing.items() if differs)):
        return []
    message = f"The node goes back to driver {old.version}, but {names} would move it forward again."
    return [Finding("rollback_not_in_inventory", message, "Change the inventory before the next run of site.yml.")]
