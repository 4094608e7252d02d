"""A converged site.yml against the floor: a play of one ping on the same hosts."""

import json
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

from lab.paths import PROJECT, RUN
from support.ansible_runs import Run

from .fleet import Fleet
from .fresh_process import in_fresh_process

# For each size of fleet. The last has no target for wall time, which is the figure that varies.
ROUNDS = {10: 3, 50: 3, 100: 1}
MOST_SLOWDOWN = {10: 3, 50: 2.2}
MOST_MODULE_RUNS = 1
# Against a host between the first two sizes, one between the last two costs 1 if growth is linear, 2.5 if quadratic.
MOST_STEEPENING = 1.5
FOLDER = RUN / "bench"
PING = [{"hosts": "gpu_nodes", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}]
LAB_CACHES = ("PYTHONPATH", "ANSIBLE_CALLBACK_PLUGINS")


class Cost(NamedTuple):
    seconds: float
    # Of ansible-playbook and all that it starts on the controller.
    cpu_seconds: float
    largest_mib: float
    module_runs: int


def play(playbook):
    with (FOLDER / "output").open("w+") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            ["ansible-playbook", "-i", FOLDER / "hosts.yml", playbook],
            cwd=PROJECT,
            env={name: value for name, value in os.environ.items() if name not in LAB_CACHES},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _pid, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        output.seek(0)
        run = Run(os.waitstatus_to_exitcode(status), output.read(), None)
    # The recap of 100 hosts would fill all that a failure shows.
    assert run.code == 0, run.output.partition("PLAY RECAP")[0][-6000:]
    return run.passed(), seconds, usage


def measure(fleet, playbook):
    run, seconds, usage = in_fresh_process(play, playbook)
    assert run.changed == dict.fromkeys(fleet.names, 0), run
    if playbook == "site.yml":
        assert f"and {len(fleet.names) - 3} more: 1 allocatable; CUDA sample passed" in run.output, run
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, fleet.take_python_starts())


def compare(fleet):
    """The median costs of the floor and of site.yml, which take turns. Both find their SSH connections open."""
    group = {"hosts": dict.fromkeys(fleet.names), "vars": {"gpu_report_dir": str(FOLDER)}}
    (FOLDER / "hosts.yml").write_text(json.dumps({"gpu_nodes": group}))
    measure(fleet, FOLDER / "ping.yml")
    rounds = [
        (measure(fleet, FOLDER / "ping.yml"), measure(fleet, "site.yml")) for _ in range(ROUNDS[len(fleet.names)])
    ]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def prepare():
    FOLDER.mkdir()
    (FOLDER / "group_vars").symlink_to(PROJECT / "inventories/lab/group_vars")
    (FOLDER / "ping.yml").write_text(json.dumps(PING))
    return Fleet()


def verdicts(floors, sites):
    """Each target's name, its figure, and the most that it may be."""
    few, some, many = ROUNDS
    for size, most in MOST_SLOWDOWN.items():
        yield f"Times the floor on {size} hosts", sites[size].seconds / floors[size].seconds, most
    yield "Module runs for each host", max(cost.module_runs for cost in sites.values()), MOST_MODULE_RUNS
    for name, field in (("CPU time", "cpu_seconds"), ("Memory", "largest_mib")):
        yield (
            f"{name}, {many} hosts against {few}",
            getattr(sites[many], field) / getattr(sites[few], field),
            many / few,
        )
    early, late = ((sites[b].cpu_seconds - sites[a].cpu_seconds) / (b - a) for a, b in ((few, some), (some, many)))
    yield f"CPU time for one more host, above {some} against below", late / early, MOST_STEEPENING


def main():
    fleet, floors, sites = prepare(), {}, {}
    try:
        for size in ROUNDS:
            fleet.grow_to(size)
            floor, site = floors[size], sites[size] = compare(fleet)
            print(
                f"{size:>3} hosts: ping {floor.seconds:.1f} s, site.yml {site.seconds:.1f} s. On the controller "
                f"that took {site.cpu_seconds:.1f} CPU seconds, and {site.largest_mib:.0f} MiB in the largest process.",
                flush=True,
            )
    finally:
        fleet.stop()
    results = list(verdicts(floors, sites))
    for name, figure, most in results:
        print(f"{name}: {figure:.2f}. The target of at most {most:g} is {'met' if figure <= most else 'MISSED'}.")
    return int(any(figure > most for _name, figure, most in results))


if __name__ == "__main__":
    sys.exit(main())
