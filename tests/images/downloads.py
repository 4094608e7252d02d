"""What the base images are made of. `python -m images.downloads` fetches it once, outside the sandbox."""

import fcntl
import tempfile

import yaml
from lab import build
from lab.paths import CACHE, PROJECT
from lab.processes import run

# The programs of both builds. The lab's rpm packages of those names are empty, and only have to be found.
PROGRAMS = "cpio curl dnf dnf-plugins-core gcc gnupg kmod libc6-dev make openssh-client rpm rpm2cpio skopeo systemd"
DEFINITION = yaml.safe_load((PROJECT / "awx/execution-environment.yml").read_text())["dependencies"]
INTERPRETER = [DEFINITION["python_interpreter"]["package_system"].replace("python", "python=")]
REQUIREMENTS = [
    *(DEFINITION[name]["package_pip"] for name in ("ansible_core", "ansible_runner")),
    *(PROJECT / "requirements.txt").read_text().splitlines(),
    # ansible-builder's own steps install these.
    *("bindep", "pyyaml", "packaging", "dumb-init==1.2.5"),
]
ROOTFS = build.cache_folder("images-system", PROGRAMS) / "rootfs"
PYTHON = build.cache_folder("images-python", INTERPRETER)
WHEELS = build.cache_folder("images-wheels", (INTERPRETER, REQUIREMENTS))


def _system(_folder):
    build._bootstrap(ROOTFS, PROGRAMS)
    build.forget_debian_mirror(ROOTFS)


def _wheels(folder):
    with tempfile.TemporaryDirectory() as venv:
        run(PYTHON / "bin/python", "-m", "venv", venv)
        run(f"{venv}/bin/pip", "wheel", f"--wheel-dir={folder}", *REQUIREMENTS)


def ensure():
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "images-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build.once(ROOTFS.parent, "Debian 12 for the base images", _system)
        build.once(PYTHON, INTERPRETER[0], lambda prefix: build.install_conda(prefix, INTERPRETER))
        build.once(WHEELS, "the execution environment's Python packages", _wheels)


if __name__ == "__main__":
    ensure()
