"""What only a run shows of a roll-out: hooks, a canary that turns out busy, the window, and the output."""

import json
import re
from datetime import datetime, timedelta, timezone

import pytest
from lab import charts
from lab.busy_fleet import is_cordoned, traces
from lab.hosts import Host
from lab.paths import RUN
from lab.watcher import Watcher
from support.ansible_runs import maintain, playbook, site

HOSTS = [Host(name) for name in ("one", "two", "three", "four")]
ALL = [host.name for host in HOSTS]
NAMES = ALL[:3]
LOG = RUN / "turns.log"
LINE = "{{ gpufleet_hook.node }} {{ gpufleet_hook.name }} {{ gpufleet_hook.result or '' }}"
NOTE = {"shell": f"echo {LINE} >>{LOG}", "delegate_to": "localhost"}
DEFAULT_CALLBACK = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"}


def hooks(**more):
    LOG.write_text("")
    files = {name: RUN / f"{name}.yml" for name in ("before_drain", "after_change", "before_uncordon", "on_failure")}
    for name, file in files.items():
        file.write_text(json.dumps([NOTE, *more.get(name, [])]))
    return {name: str(file) for name, file in files.items()}


@pytest.fixture(scope="module", autouse=True)
def previewed(api, lab_hosts):
    lab_hosts(*HOSTS, join=True)
    preview = site(["one"], "--check", "--diff").passed()
    site(ALL, gpu_max_unavailable=4).passed()
    return preview


def test_a_diff_shows_no_keys_and_no_records(previewed):
    assert "+blacklist nouveau" in previewed.output
    assert re.findall(r'BEGIN PGP|\\?"format\\?":', previewed.output) == []


def test_a_converged_run_has_no_empty_play_and_few_lines_for_each_host():
    output = site(NAMES, env=DEFAULT_CALLBACK).passed().output
    print(output)
    assert "no hosts matched" not in output
    assert all("TASK [" in play for play in output.split("PLAY [")[1:])
    assert len(re.findall(r"(?m)^\w+: \[three\]", output)) <= 4


def test_a_hook_that_ansible_cannot_parse_blocks_the_plan():
    result = maintain("reboot", NAMES, gpu_hooks=hooks(before_uncordon=[{"no_such_module": {}}]))
    result.failed("before_uncordon.yml, which is not a list of valid tasks", "no_such_module", "Nothing was changed")


@pytest.mark.parametrize(
    ("failing", "ran", "end"),
    [
        ("before_drain", 1, "untouched"),
        ("after_change", 2, "failed"),
        ("before_uncordon", 3, "held"),
    ],
)
def test_a_failing_hook_stops_the_run_with_its_stated_effect(failing, ran, end):
    broken = [{"fail": {"msg": "Slurm says no"}}]
    given = hooks(**{failing: broken, "on_failure": broken})
    maintain("reboot", NAMES, gpu_hooks=given).failed(f"The hook {failing} failed: Slurm says no")
    assert LOG.read_text().splitlines() == [*(f"one {name}" for name in list(given)[:ran]), f"one on_failure {end}"]
    assert [is_cordoned(name) for name in NAMES] == [end == "held", False, False]


@pytest.mark.parametrize(
    "task",
    [
        {"ping": {}, "delegate_to": "nowhere", "vars": {"ansible_ssh_executable": "/run/gpu-lab/no-ssh"}},
        {"meta": "end_host"},
        {"include_tasks": "missing.yml"},
    ],
    ids=["unreachable", "ended", "bad include"],
)
def test_a_hook_that_breaks_off_is_a_failure(task):
    (RUN / "no-ssh").write_text("#!/bin/sh\nexit 255\n")
    (RUN / "no-ssh").chmod(0o755)
    (RUN / "beside.yml").write_text(json.dumps([task]))
    given = hooks(before_drain=[{"import_tasks": "beside.yml"}])
    result = maintain("reboot", NAMES, gpu_hooks=given, gpu_max_unavailable=1).failed()
    assert ("one before_drain" in LOG.read_text(), "two: Claim" in result.text) == (True, False)


def test_the_next_run_repeats_the_hooks_and_finishes_the_node():
    given = hooks(before_drain=[{"assert": {"that": "gpufleet_hook.is_repeat"}}])
    maintain("reboot", ["one"], gpu_hooks=given, gpu_maintain_only_needed=True).passed()
    assert (len(LOG.read_text().splitlines()), is_cordoned("one"), traces("one")) == (3, False, [])


def test_a_canary_that_turns_out_busy_is_passed_by_and_another_takes_its_place(api):
    container = {"name": "a", "image": charts.CUDA_SAMPLE}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "late"},
        "spec": {"nodeName": "one", "containers": [container]},
    }
    arrive = {"command": {"cmd": "kubectl create -f -", "stdin": json.dumps(pod)}, "delegate_to": "localhost"}
    given = hooks(before_drain=[arrive | {"when": "inventory_hostname == 'one'"}])
    with Watcher() as watcher:
        maintain("reboot", NAMES, gpu_hooks=given, gpu_max_unavailable=2).partly("busy, not changed", "default/late")
    api.call("DELETE", "/api/v1/namespaces/default/pods/late?gracePeriodSeconds=0")
    assert (watcher.reboots, watcher.most_out) == ({"two": 1, "three": 1}, 1)
    assert "one on_failure passed_by" in LOG.read_text()
    assert (is_cordoned("one"), traces("one")) == (False, [])


def window(opens, closes):
    clocks = (f"{datetime.now(timezone.utc) + timedelta(minutes=minutes):%H:%M}" for minutes in (opens, closes))
    return "-".join(clocks) + " UTC"


def test_no_node_begins_outside_the_window_and_a_later_run_does_what_is_left():
    given = {"gpu_maintain_only_needed": True}
    with Watcher() as watcher:
        maintain("reboot", NAMES, gpu_rollout_window=window(60, 120), **given).partly("postponed, not changed")
        assert watcher.most_out == 0
        # Shorter than the time that is assumed of a node when none has been measured.
        maintain("reboot", NAMES, gpu_rollout_window=window(-5, 12), **given).passed()
    assert watcher.reboots == {"one": 1}


def test_a_node_that_is_out_stays_out_until_it_verifies():
    maintain("out", ["two"], gpu_maintain_reason="{ a fan }").passed()
    assert "{ a fan }" in playbook("playbooks/verify.yml", NAMES).passed().text
    playbook("playbooks/remove.yml", NAMES, "--limit=two", gpu_remove_confirm=True).failed("node_out")
    HOSTS[1].ssh("mv /sys/module/nvidia /sys/module/away")
    maintain("back", ["two"]).failed("It stays out")
    site(NAMES, gpu_rollout_partial_ok=True).passed()
    assert is_cordoned("two")
    HOSTS[1].ssh("mv /sys/module/away /sys/module/nvidia")
    maintain("back", NAMES).passed()
    assert (is_cordoned("two"), traces("two")) == (False, [])


@pytest.mark.parametrize("forks", [2, 25])
def test_a_slow_node_does_not_hold_up_the_others(forks):
    """The second goes on only once the last is back, which a batch of the second and third would never allow."""
    hold = {"wait_for": {"path": str(LOG), "search_regex": "four before_uncordon", "timeout": 90}}
    given = hooks(before_drain=[hold | {"delegate_to": "localhost", "when": "inventory_hostname == 'two'"}])
    with Watcher() as watcher:
        maintain("reboot", ALL, f"--forks={forks}", gpu_hooks=given, gpu_max_unavailable=2).passed()
    changed = [line.split()[0] for line in LOG.read_text().splitlines() if "after_change" in line]
    assert (changed, watcher.most_out <= 2) == (["one", "three", "four", "two"], True)


def test_one_fork_is_enough():
    with Watcher() as watcher:
        maintain("reboot", NAMES, "--forks=1", gpu_max_unavailable=3).passed()
    assert (watcher.reboots, watcher.most_out) == (dict.fromkeys(NAMES, 1), 1)


def test_a_canary_whose_exporter_does_not_come_back_is_in_service_and_stops_the_others(api):
    path = "/apis/apps/v1/namespaces/gpu-operator/daemonsets"
    probe = {"tcpSocket": {"port": 9400}, "initialDelaySeconds": 3600}
    pod = {
        "nodeSelector": {"nvidia.com/gpu.deploy.dcgm-exporter": "true"},
        "containers": [{"name": "a", "image": charts.CUDA_SAMPLE, "readinessProbe": probe}],
    }
    template = {"metadata": {"labels": {"app": "silent"}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": "silent"}}, "template": template}
    api.call("POST", path, {"metadata": {"name": "silent-exporter"}, "spec": spec})
    try:
        with Watcher() as watcher:
            maintain("reboot", NAMES, gpu_verify_timeout=15).failed("pod silent-exporter-", "failed, in service")
    finally:
        api.call("DELETE", f"{path}/silent-exporter")
    assert (watcher.reboots, is_cordoned("one"), traces("one")) == ({"one": 1}, False, [])
