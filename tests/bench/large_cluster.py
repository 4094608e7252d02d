"""What a cluster's size costs the controller: the same three hosts among ever more Nodes, on the real API server."""

import json
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from lab import cluster, hosts, processes
from lab.hosts import Host
from support.ansible_runs import maintain, site
from support.saved_nodes import node

from .fresh_process import in_fresh_process

HOSTS = [Host(f"host-{number}", containerd="2.1") for number in (1, 2, 3)]
NAMES = [host.name for host in HOSTS]
SOME, MANY = 1000, 5000
RUNS = {"A converged site.yml": (site, NAMES), "A rolling reboot": (maintain, "reboot", NAMES)}
EVERY_REQUEST = cluster.AUDIT | {
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [{"level": "Metadata", "users": ["lab-provisioner"]}],
}
# The collections that grow with a cluster.
GROWING = ("nodes", "pods", "leases")
# The plan's, and the roll's first. The roll may then make one more in each period, whatever its number of hosts.
MOST_WHOLE_LISTS, PERIOD_SECONDS = 2, 30


class Cost(NamedTuple):
    requests: int
    seconds: float
    cpu_seconds: float
    largest_mib: int
    whole_lists: int
    unpaged: int


def grow(numbers):
    """They keep the taint that a new Node gets, and so have no pods."""
    api = cluster.api()

    def add(number):
        made = node(f"other-{number}", "debian12", allocatable=8)
        made["metadata"] = {key: made["metadata"][key] for key in ("name", "labels", "annotations")}
        made["metadata"]["labels"] |= {f"nvidia.com/gpu.deploy.{it}": "false" for it in ("driver", "container-toolkit")}
        api.call("POST", "/api/v1/nodes", made)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, numbers))


def play(function, *arguments):
    started = time.monotonic()
    function(*arguments).passed()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def measure(run):
    with cluster.AUDIT_LOG.open() as log:
        log.seek(0, 2)
        spent = in_fresh_process(play, *run)
        events = list(map(json.loads, log))
    lists = [
        (it["objectRef"]["resource"], parse_qs(urlsplit(it["requestURI"]).query))
        for it in events
        if it["verb"] == "list" and it["objectRef"]["resource"] in GROWING
    ]
    whole = sum(kind == "nodes" and query.keys() <= {"limit"} for kind, query in lists)
    return Cost(len(events), *spent, whole, sum("limit" not in query for _kind, query in lists))


def verdicts(costs):
    """Each target's name, its figure, and the most that it may be."""
    for name, field in {
        "Requests": "requests",
        "Time": "seconds",
        "CPU time": "cpu_seconds",
        "Memory": "largest_mib",
    }.items():
        growth = max(getattr(costs[MANY][run], field) / getattr(costs[SOME][run], field) for run in RUNS)
        yield f"{name}, {MANY} Nodes against {SOME}", growth, MANY / SOME
    every = [cost for by_run in costs.values() for cost in by_run.values()]
    yield "Lists that are not paged", sum(cost.unpaged for cost in every), 0
    lists = max(cost.whole_lists - cost.seconds // PERIOD_SECONDS for cost in every)
    yield f"Lists of all Nodes, beyond one in {PERIOD_SECONDS} s", lists, MOST_WHOLE_LISTS


def main():
    costs, size = {}, len(HOSTS)
    try:
        cluster.start(EVERY_REQUEST)
        hosts.start(*HOSTS, join=True)
        site(NAMES, gpu_max_unavailable=len(HOSTS)).passed()
        # The further Nodes have no kubelet to keep them Ready, and the stand-in operator would poll all of them.
        processes.stop("operator")
        processes.stop("kube-controller-manager")
        cluster.start_controller_manager("--controllers=*,-node-lifecycle-controller")
        for wanted in (SOME, MANY):
            grow(range(size, wanted))
            size, costs[wanted] = wanted, {name: measure(run) for name, run in RUNS.items()}
            for name, cost in costs[size].items():
                print(
                    f"{name} among {size} Nodes: {cost.requests} requests, of which {cost.whole_lists} list all Nodes, "
                    f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU seconds, {cost.largest_mib} MiB.",
                    flush=True,
                )
    finally:
        hosts.stop_all()
        cluster.stop()
    results = list(verdicts(costs))
    for name, figure, most in results:
        print(f"{name}: {figure:.1f}. The target of at most {most:g} is {'met' if figure <= most else 'MISSED'}.")
    return int(any(figure > most for _name, figure, most in results))


if __name__ == "__main__":
    sys.exit(main())
