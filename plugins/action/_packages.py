"""Private. One stage of the export or the import of packages."""

from __future__ import annotations

import functools
import json
import tempfile
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._node.packages.web import Site
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._ansible.ticker import ticking
from ..plugin_utils._host.packages import access as package_access
from ..plugin_utils._model import findings
from ..plugin_utils._model.findings import Blocked, Finding, some
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._model.package_facts import Answer
from ..plugin_utils._planner.mirror import package_export
from ..plugin_utils._planner.mirror.package_export import Survey
from ..plugin_utils._planner.reports import plan as report
from ..plugin_utils._workflows.mirror import package_publishing
from ..plugin_utils._workflows.mirror.package_store import PackageStore

GO_ON = "Correct that and run again, which goes on from here."


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.host = str(self.variables["inventory_hostname"])
        try:
            return dict(getattr(self, f"_{arguments.pop('stage')}")(**arguments))
        except Blocked as error:
            blockers = error.findings
        except OSError as error:
            blockers = [Finding("copy_failed", f"Cannot use {error.filename or 'a file'}: {error.strerror}.", GO_ON)]
        self.show(report.blockers(findings.as_data(findings.merged(blockers))))
        return {"failed": True, "msg": f"Stopped by {', '.join(sorted({it.code for it in blockers}))}; see above."}

    def _on_host(self, module: str, **arguments: Any) -> dict[str, Any]:
        with ticking(self.show, self.host, str(self._task.name)):
            result = self.module(module, **arguments)
        if result.get("failed"):
            said = " ".join(str(result.get(key) or "").strip() for key in ("msg", "module_stderr")).strip()
            raise Blocked(Finding("copy_failed", f"Cannot export the packages: {said[-500:]}", GO_ON, [self.host]))
        return dict(plain(result))

    def _export(self, survey: Survey, **arguments: Any) -> dict[str, Any]:
        cluster = self.variables.get("__gpu_plan_survey", {}).get("cluster")
        access = package_access.arguments(self.settings()[0], cluster, uses_mirror=False)
        return self._on_host("_package_export", manager=survey.manager, **arguments, **access)

    def _survey(self, plan: dict[str, Any]) -> dict[str, Any]:
        """The answer goes into a file, as hundreds of packages for each host would slow every later task."""
        settings, planned, survey = self.settings()[0], NodePlan.from_data(plan), Survey(host=self.host)
        try:
            if package_export.is_wanted(planned, settings):
                facts = self._on_host("node_facts")["ansible_facts"]["gpufleet"]
                survey = package_export.ask(planned, package_export.as_twin(facts, settings), settings)
            if survey.parts:
                package_export.record(survey, self._export(survey, state="surveyed", requests=survey.parts))
        except Blocked as error:
            survey.blockers += [finding.on(self.host) for finding in error.findings]
        with tempfile.NamedTemporaryFile("w", dir=vars(constants)["DEFAULT_LOCAL_TMP"], delete=False) as file:
            json.dump(asdict(survey), file)
        return {"survey": file.name}

    def _assign(self, folder: str, surveys: list[str], hosts: list[str]) -> dict[str, Any]:
        found = _read(surveys)
        for warning in findings.merged(warning for survey in found for warning in survey.warnings):
            lines = [f"WARNING {warning.code} on {some(warning.nodes)}", *report.wrap(warning.message)]
            self.show("\n".join([*lines, *report.wrap(f"Fix: {warning.fix}")]))
        _require_all(hosts, [survey.host for survey in found])
        if blockers := [blocker for survey in found for blocker in survey.blockers]:
            raise Blocked(*blockers)
        wanted = package_export.add_up(found)
        package_store = PackageStore(Path(folder))
        lacking = package_store.lacking(wanted)
        for system in package_store.leaving(wanted):
            self.show(f"{system}: no host of this export has that system, so its packages are dropped from {folder}")
        for system, contents in wanted.items():
            self.show(f"{system}: {len(contents.packages)} packages, {len(lacking[system])} to download")
        return {"orders": package_export.assign(found, lacking)}

    def _download(self, folder: str, survey: str, order: list[list[str]]) -> dict[str, Any]:
        if self._task.check_mode:
            return {"changed": True}
        (found,), package_store = _read([survey]), PackageStore(Path(folder))
        result = self._export(found, state="downloaded", requests=found.requests(), groups=order)
        for number, file in enumerate(result["files"], 1):
            name = PurePosixPath(file["path"]).name
            package_store.take(found.system, name, file["sha256"], functools.partial(self._copy, file["path"]))
            self.show(f"{self.host}: [{number}/{len(result['files'])}] {name}")
        # Not after a failed copy: the next export takes them from there.
        self._on_host("_package_export", manager=found.manager, state="clean")
        if "problem" in result:
            request = next(iter(found.requests().values()))
            answer = Answer(problem=result["problem"], detail=result["detail"])
            raise Blocked(package_export.problem(request, answer).on(self.host))
        return {"changed": True}

    def _copy(self, remote: str, local: Path) -> None:
        try:
            self._connection.fetch_file(remote, str(local))
        except AnsibleConnectionFailure:
            raise
        except AnsibleError as error:
            message = f"Cannot copy {remote} from the host: {' '.join(str(error).split())[-300:]}"
            raise Blocked(Finding("copy_failed", message, GO_ON, [self.host])) from None

    def _index(self, folder: str, surveys: list[str], hosts: list[str]) -> dict[str, Any]:
        found = _read(surveys)
        _require_all(hosts, [survey.host for survey in found])
        wanted = package_export.add_up(found)
        return {"changed": bool(wanted) and PackageStore(Path(folder)).finish(wanted, self.is_check)}

    def _publish(self, folder: str) -> dict[str, Any]:
        settings, package_store, is_trial = self.settings()[0], PackageStore(Path(folder)), self.is_check
        if is_trial and not package_store.index.exists():
            return {"changed": True}
        url = settings.mirror.repository or ""
        served = settings.mirror.repository_dir or (url.startswith("file:") and unquote(urlsplit(url).path))
        destination: package_publishing.Destination
        if served:
            destination = package_publishing.Folder(Path(served))
        else:
            destination = package_publishing.Server(Site(url, **package_access.of_mirror(settings, url)))
        count = package_publishing.publish(package_store, destination, settings.mirror.parallel, is_trial, self.show)
        return {"changed": bool(count), "files": count}


def _read(paths: list[str]) -> list[Survey]:
    return [Survey.from_data(json.loads(Path(path).read_bytes())) for path in paths]


def _require_all(hosts: list[str], present: list[str]) -> None:
    if lost := sorted(set(hosts) - set(present)):
        message = f"The export has lost {some(lost)}, so it would lack packages."
        raise Blocked(Finding("copy_failed", message, "Run again, or leave those hosts out with --limit."))
