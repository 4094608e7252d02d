"""Take back our files that someone other than root can write."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils._node.facts import permissions
from ....module_utils._node.packages import repository_files
from ....module_utils._shared.steps import step
from ..._model.facts import NodeFacts
from ..._model.work import Work


def restore(work: Work, facts: NodeFacts, texts: Mapping[str, str | None]) -> None:
    """Comes after the other steps, since any write of a file also sets its owner and mode."""
    handled = {*(file["path"] for file in work.actions.get("files", [])), *work.actions.get("remove", [])}
    for path, text in texts.items():
        if path in facts["loose_files"] and path not in handled and text is not None:
            work.do(step("restrict_file", "let only root write {path}", path=path))
            work.write(path, text)


def for_modules(facts: NodeFacts) -> dict[str, str | None]:
    return {path: facts["files"][path] for path in permissions.MODULE_FILES}


def for_repository(facts: NodeFacts, component: str) -> dict[str, str | None]:
    manager = facts["packages"]["manager"] or ""
    files = repository_files.files_of(manager, component) if manager in repository_files.TEMPLATES else ()
    return {path: facts["packages"]["files"].get(path) for path in files}
