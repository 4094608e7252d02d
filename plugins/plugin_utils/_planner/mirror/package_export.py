"""What an export asks of each host, and the repositories that their answers add up to."""

from __future__ import annotations

import copy
import re
from dataclasses import dataclass, field, replace

from ....module_utils._node import paths
from ....module_utils._node.packages.manager import Request, pairs
from ..._host import concerns
from ..._host.concern import Host
from ..._host.driver import plan as driver
from ..._host.packages import findings as package_findings
from ..._host.packages import held_set as packages
from ..._host.packages.desired import DesiredPackages
from ..._host.rdma import ofed
from ..._host.toolkit import plan as toolkit
from ..._model import package_index, records
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding, Verdict, some
from ..._model.node_plan import NodePlan
from ..._model.package_facts import Answer
from ..._model.package_index import LockedSet
from ..._model.results import Result
from ..._model.work import Work
from ..._platforms import kernel_headers, linux
from ..._settings.settings import Settings

NOT_EXPORTED = "Give it repositories that it reaches, and set gpu_mirror_packages=false for it."


@dataclass
class Survey(Verdict):
    """One host's."""

    host: str = ""
    system: str = ""
    manager: str = ""
    # For _package_export, by component.
    parts: dict[str, Request] = field(default_factory=dict)
    # The components that someone else has installed. A twin may have them too, so they stop no export.
    preinstalled: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    sets: list[LockedSet] = field(default_factory=list)
    # Of name=version.
    groups: list[list[str]] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)
    has_leftovers: bool = False

    def requests(self) -> dict[str, Request]:
        """Those whose repositories answered."""
        return {one["component"]: self.parts[one["component"]]["bare"] for one in self.sets}

    def object_to(self, component: str, finding: Finding) -> None:
        if component not in self.preinstalled:
            self.blockers.append(finding.on(self.host))
            return
        message = f"The {component} is preinstalled, and cannot be exported: {finding.message}"
        self.warnings.append(Finding("packages_not_exported", message, finding.fix, [self.host]))


def is_wanted(plan: NodePlan, settings: Settings) -> bool:
    sources = {plan.driver["source"], plan.toolkit["source"], plan.rdma and plan.rdma.ofed == "host" and "host"}
    return settings.mirror.packages and not plan.platform and bool(sources & {"host", "preinstalled"})


def as_twin(facts: NodeFacts, settings: Settings) -> NodeFacts:
    """A host without GPUs stands for those that gpu_driver_device_ids names, as an image does."""
    if facts["gpus"] or not settings.driver_device_ids:
        return facts
    twin = copy.deepcopy(facts)
    twin["gpus"] = [{"address": "", "device_id": name, "bound_to": None} for name in settings.driver_device_ids]
    return twin


def _bare(facts: NodeFacts) -> NodeFacts:
    """The host before any of NVIDIA's packages."""
    bare = copy.deepcopy(facts)
    installed = facts["packages"]["installed"]
    bare["packages"]["installed"] = {name: installed[name] for name in installed if name.startswith("linux-image-")}
    bare["driver"]["built"] = dict.fromkeys(facts["driver"]["built"])
    for compiler in bare["compilers"].values():
        compiler["is_installed"] = False
    bare["files"] |= dict.fromkeys((paths.PROGRESS, paths.RDMA_PROGRESS))
    return bare


def ask(plan: NodePlan, facts: NodeFacts, settings: Settings) -> Survey:
    """For the versions that the plan has."""
    manager, kernels = facts["packages"]["manager"] or "", facts["kernel"]["targets"]
    system = package_index.system_name(facts["os"], facts["machine"])
    survey = Survey(host=plan.host, system=system, manager=manager, kernels=kernels)
    sources = {"driver": plan.driver["source"], "toolkit": plan.toolkit["source"]}
    sources |= {"rdma": "host"} if plan.rdma and plan.rdma.ofed == "host" else {}
    if manager not in package_index.ENDINGS or not linux.is_supported(facts):
        if "host" in sources.values():
            survey.warnings.append(_other_manager(survey, manager))
        return survey
    pinned = replace(
        settings,
        driver_branch=None if plan.driver["version"] else settings.driver_branch,
        driver_version=plan.driver["version"],
        driver_kernel_module=plan.driver["kernel_module"] or "auto",
        toolkit_version=plan.toolkit["version"],
    )

    def work(component: str, state: NodeFacts) -> Work:
        if component == "toolkit":
            return toolkit.plan_for_host(state, pinned, None)[0]
        if component == "rdma":
            ofed.plan_packages(found := Work(), state, pinned, None)
            return found
        add_ons = concerns.add_ons(Host(pinned, facts, plan), None)
        return driver.plan_for_host(state, pinned, plan.gpus, records.read(facts, "driver"), None, None, add_ons)[0]

    here = packages.driver_packages_here(facts)
    is_packaged = {"driver": here and settings.driver_source == "auto", "toolkit": toolkit.installed_version(facts)}
    survey.preinstalled = [name for name, source in sources.items() if source == "preinstalled" and is_packaged[name]]
    for component in (name for name, source in sources.items() if source == "host" or name in survey.preinstalled):
        try:
            bare, actual = (work(component, state).package_request or {} for state in (_bare(facts), facts))
        except Blocked as error:
            survey.object_to(component, error.findings[0])
            continue
        is_built = component != "toolkit" and not bare["prebuilt"]
        with_headers = [kernel for kernel in kernels if is_built and kernel in facts["kernel"]["with_headers"]]
        survey.parts[component] = {
            "bare": bare,
            "actual": actual or None,
            "spare": [kernel_headers.exact(facts, kernel) for kernel in with_headers],
            # For a rollback on a twin that has not kept their files.
            "former": list(map("=".join, here.items())) if component == "driver" else [],
        }
    return survey


def _other_manager(survey: Survey, manager: str) -> Finding:
    message = f"Packages are exported with apt and dnf, and {survey.system} uses {manager}."
    return Finding("packages_not_exported", message, NOT_EXPORTED, [survey.host])


def problem(request: Request, answer: Answer) -> Finding:
    desired = DesiredPackages(**{name: request[name] for name in DesiredPackages.__dataclass_fields__})
    return package_findings.problem(desired, request["manager"], answer)


def record(survey: Survey, result: Result) -> None:
    """The host's answers."""
    survey.descriptions, survey.has_leftovers = result["descriptions"], result["has_leftovers"]
    for component, answer in result["answers"].items():
        request = survey.parts[component]["bare"]
        if answer.get("problem") == "packages_not_exported":
            survey.warnings.append(_other_manager(survey, answer["detail"]))
            continue
        if "problem" in answer:
            survey.object_to(component, problem(request, answer))
            continue
        survey.groups += answer["groups"]
        survey.sets.append(
            {
                "component": component,
                "version": answer["version"],
                "kernel_module": request["kernel_module"],
                "source": request["source"],
                "prebuilt": request["prebuilt"],
                "members": answer["members"],
                "hosts": [survey.host],
                "kernels": survey.kernels if component != "toolkit" else [],
            }
        )
        if answer["unpublished"]:
            message = f"The host has {some(answer['unpublished']).replace('=', ' ')}, and no repository offers it."
            fix = "A node that lacks those headers cannot be provisioned from this export. Install them there yourself."
            survey.warnings.append(Finding("packages_not_exported", message, fix, [survey.host]))


@dataclass
class Contents:
    """Of one repository."""

    manager: str
    sets: list[LockedSet] = field(default_factory=list)
    # By file name: name and version, and for apt the entry in its index.
    packages: dict[str, tuple[str, str]] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    def file_of(self, spec: str) -> str:
        return package_index.file_name(self.manager, *pairs([spec])[0])

    def signed_checksum(self, file: str) -> str | None:
        found = re.search(r"(?m)^SHA256: (\w+)$", self.descriptions.get(file, ""))
        return found[1] if found else None


def add_up(surveys: list[Survey]) -> dict[str, Contents]:
    """By system. The order of the hosts does not matter."""
    found: dict[str, Contents] = {}
    for survey in sorted((survey for survey in surveys if survey.sets), key=lambda survey: survey.host):
        contents = found.setdefault(survey.system, Contents(survey.manager))
        for spec in (spec for group in survey.groups for spec in group):
            contents.packages[contents.file_of(spec)] = pairs([spec])[0]
            contents.descriptions.setdefault(contents.file_of(spec), survey.descriptions.get(spec, ""))
        for one in survey.sets:
            others = (it for it in contents.sets if it["component"] == one["component"])
            same = next((it for it in others if records.is_same_build(it, one)), None)
            if not same:
                contents.sets.append(copy.deepcopy(one))
                continue
            same["members"] |= one["members"]
            same["hosts"] += one["hosts"]
            same["kernels"] = sorted({*same["kernels"], *one["kernels"]})
    return dict(sorted(found.items()))


def assign(surveys: list[Survey], lacking: dict[str, set[str]]) -> dict[str, list[list[str]]]:
    """Each lacking file goes to one host. That is one with the remains of an earlier export, if there is any."""
    orders, left = {}, copy.deepcopy(lacking)
    for survey in sorted(surveys, key=lambda survey: (not survey.has_leftovers, survey.host)):
        groups = []
        for group in survey.groups:
            files = {package_index.file_name(survey.manager, *pairs([spec])[0]): spec for spec in group}
            groups.append([spec for file, spec in files.items() if file in left[survey.system]])
            left[survey.system] -= files.keys()
        if any(groups) or survey.has_leftovers:
            orders[survey.host] = list(filter(None, groups))
    return orders
