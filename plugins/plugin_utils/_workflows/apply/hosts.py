"""The stages that change Linux hosts."""

from __future__ import annotations

from ....module_utils._kube.nodes import gpu_recording
from ....module_utils._node import paths
from ..._model.results import Result
from ..._model.work import Call
from ..._planner.lifecycle import Outcome, State
from .. import state
from ..kube import Kube
from ..runner import Runner
from . import changes, maintenance
from .linux_host import LinuxHost
from .service import Service, Timeouts


def _host(runner: Runner) -> LinuxHost:
    return LinuxHost(runner, runner.settings()[0], state.record(runner).plan)


def record_on_nodes(runner: Runner) -> Result:
    if records := state.run_plan(runner).gpu_records:
        with Kube(runner, runner.settings()[0]).api("Record the GPUs") as api:
            runner.report(gpu_recording.write(api, records, [], runner.is_check))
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
    host, rollout = _host(runner), state.run_plan(runner).rollout
    _record(host)
    if runner.host in rollout.at_once:
        host.apply(commits=True)
    elif runner.host in rollout.before_chart.maintenance:
        host.download()
    return {}


def concern(runner: Runner, name: str) -> Result:
    """For a role on its own."""
    _host(runner).apply([name], commits=True)
    return {}


def maintain(runner: Runner, roll: str) -> Result:
    record, run, settings = state.record(runner), state.run_plan(runner), runner.settings()[0]
    if has_stopped(runner, state.hosts(runner, "ansible_play_hosts_all")):
        return {"skipped": True, **state.pack(record)}
    is_before_chart = roll == "before_chart"
    planned = (run.rollout.before_chart if is_before_chart else run.rollout.after_chart).maintenance[runner.host]
    kube = Kube(runner, settings, runner.host)
    service = Service(kube, run.run, Timeouts.of(settings.variables()), planned.order, planned.target)
    host = LinuxHost(runner, settings, record.plan, service.confirm)
    outcome = maintenance.run(changes.of(host, service, planned, run, is_before_chart), service, runner.is_check)
    record.plan, record.outcomes[roll] = host.plan, outcome
    return result_of(record, outcome)


def has_stopped(runner: Runner, hosts: list[str], failed: str = "__gpu_failed") -> bool:
    """Whether a host has joined the group `failed`, or one of `hosts` has dropped out of the play."""
    gone = set(state.hosts(runner, "ansible_play_hosts_all")) - set(state.hosts(runner, "ansible_play_hosts"))
    return bool(runner.variables["groups"].get(failed) or gone & set(hosts))


def result_of(record: state.Record, outcome: Outcome) -> Result:
    failure = {"failed": True, "msg": outcome.reason, "lifecycle_end": outcome.state}
    return state.pack(record) | ({} if outcome.state == State.DONE.value else failure)
