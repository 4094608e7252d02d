"""A Python from conda-forge and a virtual environment for each ansible-core, kept in the lab's cache."""

import functools
import re

from lab import build
from lab.paths import CACHE, PROJECT
from lab.processes import run

# pip takes the newest release that the Python supports, so raise the second Python when ansible-core drops it.
CORES = {"2.16": ("python=3.10", "ansible-core==2.16.*"), "newest": ("python=3.13", "ansible-core")}
LEFT_OUT = re.compile(r"#|-r |ansible-core|ansible-lint|mypy|pre-commit|ruff|types-")
OLDEST = 16


@functools.cache
def ensure(core):
    """Returns the folder of the environment's programs, and ansible-core's version."""
    python, wanted = CORES[core]
    CACHE.mkdir(parents=True, exist_ok=True)
    prefix = build.cache_folder("python", python)
    build.once(prefix, python, lambda folder: build.install_conda(folder, [python]))
    venv = build.cache_folder(f"core-{core}", python)
    build.once(venv, f"ansible-core {core}", lambda folder: run(prefix / "bin/python", "-m", "venv", folder))

    lines = (PROJECT / "requirements-dev.txt").read_text().splitlines()
    tools = [line for line in lines if line and not LEFT_OUT.match(line)]
    run(venv / "bin/pip", "install", "--upgrade", "--requirement", PROJECT / "requirements.txt", wanted, *tools)
    version = run(venv / "bin/python", "-c", "from ansible.release import __version__; print(__version__)")
    return venv / "bin", version.strip()


def between(newest):
    """Each release after the oldest and before `newest`: whose Python runs it, a folder for PYTHONPATH, its name."""
    for minor in range(OLDEST + 1, int(newest.split(".")[1])):
        # 2.18 is the first to support Python 3.13.
        programs, _version = ensure("2.16" if minor < 18 else "newest")
        wanted = f"ansible-core==2.{minor}.*"
        folder = build.cache_folder(f"only-core-2.{minor}", wanted)
        run(programs / "pip", "install", "--upgrade", "--no-deps", "--target", folder, wanted)
        yield programs, folder, f"2.{minor}"
