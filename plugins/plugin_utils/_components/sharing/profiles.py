"""Which MIG devices a profile makes of a GPU.

The table follows assets/state-mig-manager/0400_configmap.yaml of NVIDIA/gpu-operator, v23.9.0 to v26.7.0. From v26.3.0
the MIG manager generates configs of the same names from the hardware (pkg/mig/builder in NVIDIA/mig-parted).
"""

from __future__ import annotations

from dataclasses import dataclass

from ..._images.releases import Release

# How many of each kind of MIG device. None is a whole GPU, with MIG off.
Layout = dict[str, int] | None

GENERATED_SINCE = (26, 3, 0)
# Device ids by the PCI ID database: GA100, then GH100, then GB100 and GB102.
AMPERE = range(0x2080, 0x2100)
CHIPS_WITH_MIG = (AMPERE, range(0x2300, 0x2400), range(0x2900, 0x2A00))
# From here on, the id does not tell.
FIRST_UNCERTAIN = 0x2B00


@dataclass(frozen=True)
class Model:
    name: str
    # The first release whose default config has the model.
    since: Release
    profiles: dict[str, dict[str, int]]


def _profiles(counts: dict[str, int], balanced: dict[str, int]) -> dict[str, dict[str, int]]:
    return {f"all-{kind}": {kind: count} for kind, count in counts.items()} | {"all-balanced": balanced}


def _seven(eighth: int, quarter: int, half: int, whole: int) -> dict[str, dict[str, int]]:
    """A GPU of seven slices, by the gigabytes in its profiles' names."""
    small, medium, large = f"1g.{eighth}gb", f"2g.{quarter}gb", f"3g.{half}gb"
    others = {f"{small}.me": 1, f"1g.{quarter}gb": 4, f"4g.{half}gb": 1, f"7g.{whole}gb": 1}
    return _profiles({small: 7, medium: 3, large: 2} | others, {small: 2, medium: 1, large: 1})


def _four(quarter: int, others: dict[str, int]) -> dict[str, dict[str, int]]:
    small, medium = f"1g.{quarter}gb", f"2g.{quarter * 2}gb"
    return _profiles({small: 4, f"{small}.me": 1, medium: 2, f"4g.{quarter * 4}gb": 1} | others, {small: 2, medium: 1})


_RTX = {"1g.24gb.gfx": 4, "1g.24gb.me.all": 1, "1g.24gb-me": 4, "4g.96gb.gfx": 1}
_RTX |= {"2g.48gb.gfx": 2, "2g.48gb.me.all": 1, "2g.48gb-me": 2}
MODELS = {
    device_id: Model(name, since, profiles)
    for name, device_ids, since, profiles in (
        ("A30", "20b7", (23, 9, 0), _four(6, {"2g.12gb.me": 1})),
        ("A100 or A800 40GB", "20b0 20b1 20f1 20f6", (23, 9, 0), _seven(5, 10, 20, 40)),
        ("A100 or A800 80GB", "20b2 20b5 20f3 20f5", (23, 9, 0), _seven(10, 20, 40, 80)),
        ("H100 or H800 80GB", "2330 2331 2322", (23, 9, 0), _seven(10, 20, 40, 80)),
        ("H800", "2324", (24, 9, 0), _seven(10, 20, 40, 80)),
        ("H100 or H800 NVL", "2321 233a", (23, 9, 0), _seven(12, 24, 47, 94)),
        ("H100 or PG506 96GB", "233d 20b6", (23, 9, 0), _seven(12, 24, 48, 96)),
        ("GH200", "2342", (23, 9, 1), _seven(12, 24, 48, 96)),
        ("H20", "2329", (24, 6, 0), _seven(12, 24, 48, 96)),
        ("H200", "2335", (24, 6, 0), _seven(18, 35, 71, 141)),
        ("H200 NVL", "233b", (24, 9, 1), _seven(18, 35, 71, 141)),
        ("GH200 144GB", "2348", (24, 9, 0), _seven(18, 36, 72, 144)),
        ("B200", "2901", (25, 3, 0), _seven(23, 45, 90, 180)),
        ("GB200", "2941", (25, 3, 3), _seven(23, 47, 93, 186)),
        ("RTX PRO 6000", "2bb5", (25, 3, 3), _four(24, _RTX)),
        ("B300", "3182", (25, 10, 0), _seven(34, 67, 135, 269)),
        ("GB300", "31c2", (25, 10, 0), _seven(35, 70, 139, 278)),
    )
    for device_id in device_ids.split()
}
# From the first release and before the second, the default config leaves the model out of a profile, or a device.
GAPS: dict[tuple[str, str], tuple[Release, Release]] = {
    ("233b", "all-1g.35gb"): ((25, 10, 0), GENERATED_SINCE),
    **{(gpu, "all-1g.24gb"): ((25, 3, 0), (25, 3, 3)) for gpu in ("233a", "233d", "20b6", "2342", "2329")},
    **{(gpu, "all-balanced"): ((23, 9, 0), (24, 6, 1)) for gpu in ("2321", "233a")},
}


def lacks_mig(device_id: str) -> bool:
    number = int(device_id, 16)
    return number < FIRST_UNCERTAIN and not any(number in chip for chip in CHIPS_WITH_MIG)


def needs_reset(device_id: str) -> bool:
    """To change its MIG mode. Where the GPU cannot be reset, as in a virtual machine, that takes a reboot."""
    return int(device_id, 16) in AMPERE


def first_release(device_id: str, profile: str, release: Release) -> Release:
    """The first release from `release` on that has the profile for this model."""
    start, end = GAPS.get((device_id, profile), (release, release))
    return max(MODELS[device_id].since, end if start <= release < end else release)


def by_default(profile: str, gpus: list[str]) -> list[Layout] | None:
    """Each GPU's layout, or None if the table lacks one."""
    known = [MODELS[gpu].profiles[profile] for gpu in gpus if gpu in MODELS and profile in MODELS[gpu].profiles]
    return list(known) if gpus and len(known) == len(gpus) else None


def by_config(entries: object, gpus: list[str]) -> list[Layout] | None:
    """The same from the entries of a mig-parted config; None if they leave a GPU out, or are not understood."""
    found: dict[int, Layout] = {}
    try:
        for entry in entries if isinstance(entries, list) else ():
            named = entry.get("device-filter") or []
            ids = [f"{int(word, 16) >> 16:04x}" for word in ([named] if isinstance(named, str) else named)]
            devices = {kind.replace("+", "."): int(count) for kind, count in (entry.get("mig-devices") or {}).items()}
            for index, gpu in enumerate(gpus):
                if (not ids or gpu in ids) and (entry["devices"] == "all" or index in entry["devices"]):
                    found[index] = devices if entry["mig-enabled"] else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return list(found.values()) if gpus and len(found) == len(gpus) else None
