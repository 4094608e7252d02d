"""Short questions to nvidia-smi. Ask only while the module is loaded, as nvidia-smi would load it."""

import re

from .shell import run

LIST = ["nvidia-smi", "-L"]


def count_gpus(listing: str) -> int:
    return len(re.findall(r"(?m)^GPU \d+:", listing))


def count_mig_devices(listing: str) -> int:
    return len(re.findall(r"(?m)^ *MIG ", listing))


def is_persistent() -> bool:
    return "Enabled" in run(["nvidia-smi", "--query-gpu=persistence_mode", "--format=csv,noheader"]).out
