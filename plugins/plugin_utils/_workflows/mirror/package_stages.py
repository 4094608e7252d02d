"""The stages of the export and the import of packages."""

from __future__ import annotations

import functools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, cast
from urllib.parse import unquote, urlsplit

from ....module_utils._node.packages.web import Site
from ..._model import findings
from ..._model.findings import Blocked, Finding, some
from ..._model.package_facts import Answer
from ..._model.results import Result, failure_text
from ..._planner.mirror import package_export
from ..._planner.mirror.package_export import Survey
from ..._planner.reports import plan as report
from .. import package_access, state
from ..runner import Runner
from ..ticker import ticking
from .package_publishing import Folder, Server, publish
from .package_store import PackageStore

GO_ON = "Correct that and run again, which goes on from here."


@dataclass
class Packages:
    runner: Runner

    def _on_host(self, module: str, **arguments: Any) -> Result:
        with ticking(self.runner.show, self.runner.host, "Export the packages"):
            result = self.runner.module(module, **arguments)
        if result.get("failed"):
            message = f"Cannot export the packages: {failure_text(result)[-500:]}"
            raise Blocked(Finding("copy_failed", message, GO_ON, [self.runner.host]))
        return result

    def _export(self, survey: Survey, **arguments: Any) -> Result:
        cluster = state.survey(self.runner).cluster
        access = package_access.arguments(self.runner.settings()[0], cluster, uses_mirror=False)
        return self._on_host("_package_export", manager=survey.manager, **arguments, **access)

    def survey(self) -> Result:
        """The answer goes into a file, as hundreds of packages for each host would slow every later task."""
        settings, planned = self.runner.settings()[0], state.record(self.runner).plan
        survey = Survey(host=self.runner.host)
        try:
            if package_export.is_wanted(planned, settings):
                facts = self._on_host("node_facts")["ansible_facts"]["gpufleet"]
                survey = package_export.ask(planned, package_export.as_twin(facts, settings), settings)
            if survey.parts:
                package_export.record(survey, self._export(survey, state="surveyed", requests=survey.parts))
        except Blocked as error:
            survey.blockers += [finding.on(self.runner.host) for finding in error.findings]
        with tempfile.NamedTemporaryFile("w", dir=self.runner.scratch, delete=False) as file:
            json.dump(state.pack(survey), file)
        return {"survey": file.name}

    def assign(self, folder: str, surveys: list[str], hosts: list[str]) -> Result:
        found = _read(surveys)
        for warning in findings.as_data(findings.merged(it for survey in found for it in survey.warnings)):
            self.runner.show("\n".join(report.finding_lines("WARNING", warning)))
        _require_all(hosts, [survey.host for survey in found])
        if blockers := [blocker for survey in found for blocker in survey.blockers]:
            raise Blocked(*blockers)
        wanted = package_export.add_up(found)
        package_store = PackageStore(Path(folder))
        lacking = package_store.lacking(wanted)
        for system in package_store.leaving(wanted):
            self.runner.show(
                f"{system}: no host of this export has that system, so its packages are dropped from {folder}"
            )
        for system, contents in wanted.items():
            self.runner.show(f"{system}: {len(contents.packages)} packages, {len(lacking[system])} to download")
        return {"orders": package_export.assign(found, lacking)}

    def download(self, folder: str, survey: str, order: list[list[str]]) -> Result:
        if self.runner.is_check:
            return {"changed": True}
        (found,), package_store = _read([survey]), PackageStore(Path(folder))
        result = self._export(found, state="downloaded", requests=found.requests(), groups=order)
        for number, file in enumerate(result["files"], 1):
            name = PurePosixPath(file["path"]).name
            package_store.take(found.system, name, file["sha256"], functools.partial(self._copy, file["path"]))
            self.runner.show(f"{self.runner.host}: [{number}/{len(result['files'])}] {name}")
        # Not after a failed copy: the next export takes them from there.
        self._on_host("_package_export", manager=found.manager, state="clean")
        if "problem" in result:
            request = next(iter(found.requests().values()))
            answer = Answer(problem=result["problem"], detail=result["detail"])
            raise Blocked(package_export.problem(request, answer).on(self.runner.host))
        return {"changed": True}

    def _copy(self, remote: str, local: Path) -> None:
        try:
            self.runner.fetch(remote, local)
        except OSError as error:
            message = f"Cannot copy {remote} from the host: {error.strerror}"
            raise Blocked(Finding("copy_failed", message, GO_ON, [self.runner.host])) from None

    def index(self, folder: str, surveys: list[str], hosts: list[str]) -> Result:
        found = _read(surveys)
        _require_all(hosts, [survey.host for survey in found])
        wanted = package_export.add_up(found)
        return {"changed": bool(wanted) and PackageStore(Path(folder)).finish(wanted, self.runner.is_check)}

    def publish(self, folder: str) -> Result:
        settings, package_store, is_trial = self.runner.settings()[0], PackageStore(Path(folder)), self.runner.is_check
        if is_trial and not package_store.index.exists():
            return {"changed": True}
        url = settings.mirror.repository or ""
        served = settings.mirror.repository_dir or (url.startswith("file:") and unquote(urlsplit(url).path))
        destination = Folder(Path(served)) if served else Server(Site(url, **package_access.of_mirror(settings, url)))
        count = publish(package_store, destination, settings.mirror.parallel, is_trial, self.runner.show)
        return {"changed": bool(count), "files": count}


def _read(paths: list[str]) -> list[Survey]:
    return [cast(Survey, state.unpack(json.loads(Path(path).read_bytes()), Survey)) for path in paths]


def _require_all(hosts: list[str], present: list[str]) -> None:
    if lost := sorted(set(hosts) - set(present)):
        message = f"The export has lost {some(lost)}, so it would lack packages."
        raise Blocked(Finding("copy_failed", message, "Run again, or leave those hosts out with --limit."))
