"""Have a host's modules compiled while it is in service. Of the hosts that are alike, one compiles for all."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..._model.findings import Blocked, Finding
from ..._model.results import Failed, Result
from ..._model.work import Call
from ..file_lock import locked
from ..runner import Runner

FIX = (
    "The node was not drained, and its driver is as it was. Choose a gpu_driver_version that supports this kernel, "
    "or mend this node's compiler, and run again. gpu_driver_build=drained leaves the build to the packages."
)


@dataclass
class Prebuild:
    runner: Runner
    # It looks at what the host has. With more arguments it compiles, or takes another host's build.
    call: Call
    run: Callable[[Call], Result]
    is_shared: bool

    def ensure(self) -> None:
        """Raises Failed for a driver that does not compile, and Blocked for trouble that is this host's own."""
        try:
            refusal = next(filter(None, map(self._refusal, self.run(self.call).get("lacking", []))), None)
        except Failed as error:
            raise Blocked(Finding("prebuild_failed", str(error), "Correct that, and run again.")) from None
        if refusal:
            raise Failed(f"{self.runner.host}: {refusal}\n{FIX}")

    def _refusal(self, build: Result) -> str | None:
        if build["is_required"]:
            return self._get(build["key"], build["kernel"])
        try:
            trouble = self._get(build["key"], build["kernel"])
        except Failed as error:
            trouble = str(error)
        self.runner.report({"warnings": [f"{self.runner.host}: A rollback may fail. {trouble}"] * bool(trouble)})
        return None

    def _with(self, title: str, **more: object) -> Result:
        return self.run(replace(self.call, title=title, arguments={**self.call.arguments, **more}))

    def _compile(self, key: str, kernel: str) -> Result:
        result = self._with(f"Compile the modules for {kernel}, at low priority", compile=[key])
        return {"refusal": result["refused"].get(key), "host": self.runner.host, **result["compiled"].get(key, {})}

    def _get(self, key: str, kernel: str) -> str | None:
        """Returns why it does not compile."""
        archive = self.runner.scratch / "gpufleet-builds" / f"{Path(key).name}.zip"
        if not self.is_shared:
            return self._compile(key, kernel)["refusal"] or None
        with locked(archive):
            if not (note := archive.with_suffix(".json")).exists():
                return self._compile_for_all(key, kernel, archive, note)
        found = json.loads(note.read_text())
        if found["refusal"]:
            return f"On {found['host']}, which is alike: {found['refusal']}"
        try:
            received = {key: {"path": self.runner.put(archive), "sha256": found["sha256"]}}
        except OSError as error:
            raise Failed(f"{self.runner.host}: {_cannot_copy(error)}") from None
        self._with(f"Take the modules for {kernel} that {found['host']} has compiled", received=received)
        return None

    def _compile_for_all(self, key: str, kernel: str, archive: Path, note: Path) -> str | None:
        found = self._compile(key, kernel)
        try:
            if "path" in found:
                self.runner.fetch(found["path"], archive)
        except OSError as error:
            self.runner.report({"warnings": [f"{self.runner.host}: {_cannot_copy(error)}"]})
            return None
        # Neither, if another run has compiled it there meanwhile.
        if "path" in found or found["refusal"]:
            note.write_text(json.dumps(found))
        return found["refusal"] or None


def _cannot_copy(error: OSError) -> str:
    return (
        f"Cannot copy the compiled modules: {error.strerror}. With gpu_driver_build=local each node compiles its own."
    )
