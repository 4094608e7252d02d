"""python -m lab: `run` opens a sandbox; `up` and `down` start and stop things inside one."""

import argparse
import sys
from dataclasses import replace

from . import cluster, hosts, sandbox
from .processes import LabError


def main():
    parser = argparse.ArgumentParser(prog="python -m lab", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("run", help="run a command in a new sandbox").add_argument("command", nargs="+")
    verbs.add_parser("init").add_argument("command", nargs="+")
    up = verbs.add_parser("up", help="start hosts")
    up.add_argument("--cluster", action="store_true", help="also start the control plane, and join real kubelets")
    up.add_argument("names", nargs="*", metavar="HOST", help=", ".join(hosts.CATALOGUE))
    verbs.add_parser("down", help="stop all hosts and the control plane")
    arguments = parser.parse_args()

    if arguments.verb == "run":
        return sandbox.enter(arguments.command)
    if arguments.verb == "init":
        return sandbox.init(arguments.command)
    if not sandbox.is_inside():
        raise LabError("this works only inside the sandbox. Use `make molecule SCENARIO=name` or `make lab`.")
    if arguments.verb == "down":
        hosts.stop_all()
        cluster.stop()
        return 0
    if arguments.cluster:
        cluster.start()
    chosen = (replace(hosts.CATALOGUE[name], kubelet=arguments.cluster) for name in arguments.names)
    hosts.start(*chosen, join=arguments.cluster)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
