"""Which driver branch and module flavour a set of GPUs can use."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from . import gpu_ids

# The long-term branch that serves the most generations.
DEFAULT_BRANCH = 580
FIRST_OPEN_BRANCH = 515
FIRST_BRANCH_WITHOUT_PROPRIETARY = 620
# A later branch gets the rules of this one.
NEWEST_BRANCH = 620
# No branch before 580 lists any id from here on.
FIRST_ID_OF_580 = 0x3000
EITHER, OPEN, PROPRIETARY = ("open", "proprietary"), ("open",), ("proprietary",)


@dataclass(frozen=True)
class Generation:
    name: str
    first_id: int
    modules: tuple[str, ...]
    first_branch: int = 0
    last_branch: int = 9999


# Each row lasts until the next one, so an id that is newer than the table gets the newest rules.
# Ids: the PCI ID Project. Modules and branches: NVIDIA's installation guide and architecture matrix.
GENERATIONS = (
    Generation("Kepler or older", 0x0000, PROPRIETARY, last_branch=470),
    Generation("Maxwell/Pascal", 0x1340, PROPRIETARY, last_branch=580),
    Generation("Volta", 0x1D81, PROPRIETARY, last_branch=580),
    Generation("Turing", 0x1E00, EITHER),
    Generation("Ampere", 0x2080, EITHER),
    Generation("Turing", 0x2180, EITHER),
    Generation("Ampere", 0x2200, EITHER),
    Generation("Hopper", 0x2300, EITHER, first_branch=520),
    Generation("Ampere", 0x2400, EITHER),
    Generation("Ada", 0x2680, EITHER, first_branch=520),
    Generation("Blackwell or newer", 0x2900, OPEN, first_branch=570),
)
EXCEPTIONS = {
    device_id: Generation("Grace Hopper", device_id, OPEN, first_branch=520) for device_id in (0x2342, 0x2348)
}


class NoDriver(ValueError):
    pass


@dataclass(frozen=True)
class Choice:
    branch: str
    kernel_module: str


def parse_device_id(spelling: object) -> int:
    """As sysfs or lspci write it: 2330, 0x2330, 10de:2330 or [10DE:2330]."""
    match = isinstance(spelling, str) and re.fullmatch(
        r"\[?(?:10de:)?(?:0x)?([0-9a-f]{4})\]?", spelling.strip().lower()
    )
    if not match:
        raise NoDriver(f'{spelling!r} is not a quoted NVIDIA PCI device id such as "2330"')
    return int(match[1], 16)


def generation(spelling: object) -> Generation:
    device_id = parse_device_id(spelling)
    return EXCEPTIONS.get(device_id) or next(row for row in reversed(GENERATIONS) if device_id >= row.first_id)


def is_unlisted(spelling: object) -> bool:
    """Whether the GPU may be newer than the tables."""
    device_id = parse_device_id(spelling)
    return device_id >= GENERATIONS[-1].first_id and device_id not in gpu_ids.FIRST_BRANCH


def _first_branch(spelling: object) -> int:
    device_id = parse_device_id(spelling)
    unlisted = 580 if device_id >= FIRST_ID_OF_580 else generation(spelling).first_branch
    return gpu_ids.FIRST_BRANCH.get(device_id, unlisted)


def choose(
    device_ids: Iterable[object], branch: str | None = None, kernel_module: str = "auto", running: str | None = None
) -> Choice:
    """`running` is a driver that works on these GPUs. Its branch is not too old for them, whatever NVIDIA lists."""
    gpus = {f"{generation(found).name} ({parse_device_id(found):04x})": found for found in device_ids}
    rows = {name: generation(found) for name, found in gpus.items()}
    if not rows:
        raise NoDriver("no GPU was given")
    modules = [name for name in EITHER if all(name in row.modules for row in rows.values())]
    if not modules:
        raise NoDriver(f"no one driver serves {' and '.join(rows)}: some need open modules and some proprietary ones")
    number = int(branch) if branch else min(DEFAULT_BRANCH, *(row.last_branch for row in rows.values()))
    for gpu, row in rows.items():
        if number > row.last_branch:
            raise NoDriver(f"{gpu} is supported up to branch {row.last_branch}, not by {number}")
        if number < (first := _first_branch(gpus[gpu])) and str(number) != (running or "").partition(".")[0]:
            raise NoDriver(f"{gpu} is supported from branch {first}, not by {number}")
        if kernel_module not in ("auto", *row.modules):
            raise NoDriver(f"{gpu} cannot use {kernel_module} modules")
    in_branch = {"open": number >= FIRST_OPEN_BRANCH, "proprietary": number < FIRST_BRANCH_WITHOUT_PROPRIETARY}
    wanted = modules if kernel_module == "auto" else [kernel_module]
    if chosen := next((name for name in wanted if in_branch[name]), None):
        return Choice(str(number), chosen)
    raise NoDriver(f"branch {number} has no {wanted[0]} modules")
