"""A driver upgrade by release 1.0 and by the working tree, against the floor: apt and the module swap alone."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from lab import cluster, hosts
from lab.busy_fleet import driver_of
from lab.hosts import Host
from lab.packages import DRIVER_VERSIONS
from lab.paths import PROJECT, RUN
from lab.watcher import Watcher
from support import ansible_runs, released
from support.ansible_runs import site

from .converged_site import LAB_CACHES

SIZE, WIDTH, ONE_BY_ONE = 20, 4, 3
MOST_OUTAGE, MOST_TIME = 0.5, 0.6
FIRST, SECOND, THIRD = DRIVER_VERSIONS
IMAGE = RUN / "provisioned-by-1.0"
SWAP = """systemctl stop nvidia-persistenced && rmmod nvidia_uvm nvidia &&
apt-get install -y --allow-downgrades --allow-change-held-packages /var/lib/gpufleet/packages/driver/*_{}-* &&
modprobe --all nvidia nvidia-uvm && systemctl start nvidia-persistenced"""


def run(tree, fleet, version, *options, **variables):
    without_caches = dict.fromkeys(LAB_CACHES, str(RUN / "nothing"))
    names = [host.name for host in fleet]
    # Both releases get the inventory that was written for 1.0.
    with mock.patch.object(ansible_runs, "GROUP_VARS", released.FOLDER / "inventories/lab/group_vars"):
        return site(names, *options, cwd=tree, env=without_caches, gpu_driver_version=version, **variables).passed()


def start(size, old_tree):
    cluster.start()
    first = Host("first", containerd="2.1")
    hosts.start(first)
    run(old_tree, [first], FIRST, gpu_cluster_enabled=False)
    hosts.save(first, IMAGE)
    hosts.stop(first.name)
    fleet = [Host(f"gpu-{number + 1}", containerd="2.1", image=IMAGE) for number in range(size)]
    for begin in range(0, size, 10):
        hosts.start(*fleet[begin : begin + 10], join=True)
    for host in fleet:
        # Real hosts do not have the lab's bytecode cache.
        host.write("/usr/lib/python3/dist-packages/lab.pth", "")
    run(old_tree, fleet, FIRST)
    return fleet


def upgrade(tree, fleet, changed, version, width):
    """The run's seconds, and those for which the median node was cordoned."""
    limit, began = ",".join(host.name for host in changed), time.monotonic()
    with Watcher() as watcher:
        run(tree, fleet, version, f"--limit={limit}", gpu_max_unavailable=width)
        seconds = time.monotonic() - began
    assert ({driver_of(host) for host in changed}, watcher.most_out) == ({version}, width)
    return seconds, statistics.median(watcher.uncordoned_at[it.name] - watcher.cordoned_at[it.name] for it in changed)


def swap(host, version):
    """To the driver before the last, whose files the host has kept."""
    began = time.monotonic()
    host.ssh(SWAP.format(version))
    seconds = time.monotonic() - began
    assert driver_of(host) == version
    return seconds


def measure(size):
    """For the outage and for the whole roll-out: the seconds of 1.0, of the working tree, and of the floor."""
    old_tree = released.unpack()
    fleet = start(size, old_tree)
    few, width = fleet[:ONE_BY_ONE], min(WIDTH, size - 1)
    whole = [upgrade(old_tree, fleet, fleet, SECOND, width)[0], upgrade(PROJECT, fleet, fleet, THIRD, width)[0]]
    outage = [upgrade(old_tree, fleet, few, FIRST, 1)[1], upgrade(PROJECT, fleet, few, SECOND, 1)[1]]
    outage.append(statistics.median(swap(host, FIRST) for host in few))
    began = time.monotonic()
    with ThreadPoolExecutor(width) as pool:
        list(pool.map(lambda host: swap(host, SECOND), fleet))
    return outage, [*whole, time.monotonic() - began]


def main(size=SIZE):
    try:
        outage, whole = measure(size)
    finally:
        hosts.stop_all()
        cluster.stop()
    results = [("A node out of service", outage, MOST_OUTAGE), (f"{size} nodes, {WIDTH} at a time", whole, MOST_TIME)]
    for name, (old, new, floor), most in results:
        print(
            f"{name}: {new:.1f} s, against {old:.1f} s for 1.0 and a floor of {floor:.1f} s. That is {new / old:.2f} "
            f"times 1.0. The target of at most {most:g} is {'met' if new / old <= most else 'MISSED'}."
        )
    return int(any(new / old > most for _name, (old, new, _floor), most in results))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
