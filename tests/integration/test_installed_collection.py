"""The collection as users install it: by the commands of docs/usage.md, run inside the clone, for use away from it."""

import os
import re
import shutil
import tarfile

import pytest
from lab.hosts import Host
from lab.paths import CHART, PROJECT, RUN
from lab.processes import run
from support.ansible_runs import playbook

MANUAL = (PROJECT / "docs/usage.md").read_text()
COMMANDS = {
    "package" if "collection build" in block else "git": block
    for block in re.findall(r"(?s)```sh\n(.*?)```", MANUAL)
    if "ansible-galaxy" in block
}


@pytest.fixture(scope="module")
def clone():
    copy = RUN / "source"
    # Other lanes' files come and go in the last two.
    left_out = shutil.ignore_patterns(".git", ".venv*", ".*_cache", ".ansible", "__pycache__", "gpu-reports")
    shutil.copytree(PROJECT, copy, symlinks=True, ignore=left_out)
    for command in ("init -q", "add -A", "-c user.name=lab -c user.email=lab@example.com commit -qm copy"):
        run("git", *command.split(), cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["git", "package"])
def test_the_manuals_commands_leave_the_clone_alone_and_install_a_playbook_that_works(api, lab_hosts, clone, way):
    home = RUN / f"a user's {way}"
    home.mkdir()
    env = {"HOME": str(home), "ANSIBLE_PYTHON_INTERPRETER": "auto_silent"}
    commands = [line for line in COMMANDS[way].splitlines() if line.startswith("ansible-galaxy")]
    script = "\n".join(commands).replace("/path/to/the/clone", str(clone))
    run("bash", "-ec", script, cwd=clone, env=os.environ | env, input="")
    assert run("git", "status", "--porcelain", cwd=clone) == ""
    for package in clone.glob("*.tar.gz"):
        with tarfile.open(package) as archive:
            assert not [
                name for name in archive.getnames() if name.startswith(("tests", "collections", "molecule", "."))
            ]

    shutil.copy(CHART, home / "chart.tgz")
    (host,) = lab_hosts(Host(f"from-{way}", containerd="1.7", user="ops"), join=True)
    variables = {"gpu_operator_chart": "chart.tgz", "gpu_report_dir": ""}
    result = playbook(
        "gpufleet.nvidia.site", {host.name: {"ansible_become": True}}, cwd=home, env=env, **variables
    ).passed()
    assert f"{host.name}: 1 allocatable; CUDA sample passed" in result.output
    assert (home / "gpu-reports/plan.json").exists()
