"""Runs tests on the oldest and the newest ansible-core, with Helm 3 and 4. A deprecation warning is a failure."""

import argparse
import os
import subprocess
import sys

from lab.paths import PROJECT
from lab.processes import LabError

from . import deprecations, environments

USUAL_HELM = {"2.16": "3", "newest": "4"}
IN_THE_LAB = {
    "scenario": "molecule --base-config molecule/base.yml test --scenario-name default",
    "examples": "pytest -q tests/versions",
}
PARTS = ["unit", *IN_THE_LAB]
# The unit tests include it, on the oldest and the newest.
INTERNALS = "tests/unit/test_ansible_internals.py"


def command_for(part, helm):
    if part == "unit":
        return ["pytest", "-q", "tests/unit"]
    script = f"helm version --short | grep '^v{helm}' && exec {IN_THE_LAB[part]}"
    return ["env", f"GPU_LAB_HELM={helm}", "python", "-m", "lab", "run", "--", "sh", "-c", script]


def faults(command, environment, excused):
    """Shows the command's output as it comes, and returns what is wrong with the run."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = ""
    with subprocess.Popen(command, cwd=PROJECT, env=environment, text=True, **pipes) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            output += line
    return sorted(deprecations.found_in(output) - excused) + [f"exit status {process.returncode}"] * bool(
        process.returncode
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m versions", description=__doc__)
    parser.add_argument("--core", nargs="+", choices=USUAL_HELM, default=list(USUAL_HELM), help="by default both")
    parser.add_argument("--helm", nargs="+", choices=["3", "4"], help="by default 3 for 2.16, and 4 for the newest")
    parser.add_argument(
        "--only", nargs="+", choices=[*PARTS, "internals"], default=[*PARTS, "internals"], help="by default all"
    )
    chosen = parser.parse_args()

    summary, has_failed = [], False
    for core in chosen.core:
        programs, version = environments.ensure(core)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "ANSIBLE_DEPRECATION_WARNINGS": "true"}
        excused = deprecations.without_the_collection(environment)
        summary += [f"ansible-core {version} also prints, without the collection: {line}" for line in sorted(excused)]
        for part in (part for part in chosen.only if part in PARTS):
            for helm in (chosen.helm or [USUAL_HELM[core]]) if part in IN_THE_LAB else [""]:
                title = f"ansible-core {version}, {part}" + (helm and f" with Helm {helm}")
                print(f"\n== {title}", flush=True)
                found = faults(command_for(part, helm), environment, excused)
                summary.append("\n  ".join([f"{title}: {'FAILED' if found else 'passed'}", *found]))
                has_failed |= bool(found)
    if "internals" in chosen.only:
        for programs, folder, release in environments.between(environments.ensure("newest")[1]):
            script = f"python -m ansible playbook --version | grep 'core {release}\\.' && exec pytest -q {INTERNALS}"
            path = f"{programs}{os.pathsep}{os.environ['PATH']}"
            found = faults(["sh", "-c", script], os.environ | {"PATH": path, "PYTHONPATH": str(folder)}, set())
            summary.append(
                "\n  ".join([f"ansible-core {release}, internals: {'FAILED' if found else 'passed'}", *found])
            )
            has_failed |= bool(found)
    print("", *summary, sep="\n")
    return int(has_failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"versions: {error}")
