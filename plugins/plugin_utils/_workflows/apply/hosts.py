"""The stages that change hosts outside a roll-out: before the first drain, or for a role on its own."""

from __future__ import annotations

from ....module_utils._kube.nodes import gpu_recording
from ....module_utils._node import paths
from ..._model.findings import Blocked, Finding
from ..._model.left import Left, unreachable
from ..._model.results import Failed, HostLost, Result
from ..._model.work import Call
from .. import state
from ..kube import Kube
from ..runner import Runner
from . import actions, talos
from .linux_host import LinuxHost


def _host(runner: Runner) -> LinuxHost:
    return LinuxHost(runner, runner.settings()[0], state.record(runner).plan)


def record_on_nodes(runner: Runner) -> Result:
    run, kube = state.run_plan(runner), Kube(runner, runner.settings()[0])
    if run.gpu_records:
        with kube.api("Record the GPUs") as api:
            runner.report(gpu_recording.write(api, run.gpu_records, [], runner.is_check))
    # Before any drain, whose pods would move there.
    if (queue := run.rollout.queue).joining or queue.leaving:
        with kube.api("Cordon the busy nodes") as api:
            runner.report({"changed": runner.is_check or queue.apply(api)})
    return {}


def record_on_host(runner: Runner) -> Result:
    """For gpu_driver on its own, which leaves nothing on a host whose driver is not ours."""
    if (host := _host(runner)).plan.driver["source"] == "host":
        _record(host)
    return {}


def _record(host: LinuxHost) -> None:
    """Before a reboot can lose one."""
    if text := host.plan.gpu_count.host_record:
        files = {"folders": [paths.STATE_DIR], "files": [{"path": paths.GPUS, "content": text}]}
        host.call(Call("_node_files", "Record the GPUs", files))


def in_service(runner: Runner) -> Result:
    """Whatever disturbs nothing."""
    host, run = _host(runner), state.run_plan(runner)
    is_at_once, is_in_roll = runner.host in run.rollout.at_once, runner.host in run.rollout.before_chart.maintenance
    if runner.host in run.left and runner.host not in run.rollout.busy:
        return {"skipped": True}
    if host.plan.platform:
        return talos.in_service(host) if is_at_once else {}
    try:
        _record(host)
        if is_at_once:
            host.apply(commits=True)
        elif is_in_roll:
            host.download()
        # So that a later run, with gpu_maintain_only_needed, knows which hosts this one has not come to.
        if run.action == "reboot" and host.plan.disruption == "reboot":
            host.call(actions.ASK_FOR_REBOOT)
    except (HostLost, Failed) as error:
        if is_at_once or host.plan.moves_to("host") or len(run.expected) == 1:
            raise
        failed = Left("broken", [Finding("download_failed", str(error), "Correct that, and run again.")])
        state.LEFT.put(runner, failed if isinstance(error, Failed) else Left("unreachable", [unreachable(str(error))]))
    else:
        if runner.host in run.builders and host.settings.driver_build == "shared":
            _build_for_all(host)
    return {}


def _build_for_all(host: LinuxHost) -> None:
    """A driver that does not compile stops the run. After other trouble, the next host of the kind compiles."""
    try:
        host.prebuild()
    except Blocked as error:
        state.LEFT.put(host.runner, Left("broken", error.findings))
    except HostLost as error:
        state.LEFT.put(host.runner, Left("unreachable", [unreachable(str(error))]))


def concern(runner: Runner, name: str) -> Result:
    """For a role on its own."""
    host = _host(runner)
    host.download([name])
    host.prebuild([name])
    host.apply([name], commits=True, is_downloaded=True)
    return {}
