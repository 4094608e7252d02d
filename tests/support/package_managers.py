"""Ask a lab host's own package manager, as its administrator would. `run` runs a command there."""

import re

LISTINGS = {
    "apt": "dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Version}\\n' | sed -n 's/^.i  *//p'",
    "dnf": "rpm -qa --qf '%{NAME} %{VERSION}\\n'",
    "zypper": "rpm -qa --qf '%{NAME} %{VERSION}\\n'",
    "pacman": "pacman -Q",
}
HOLDS = {
    "apt": "apt-mark showhold",
    "dnf": "sed -n 's/^exclude=//p' /etc/dnf/dnf.conf",
    "zypper": "zypper locks | awk -F'|' '/^ *[0-9]/ {print $2}'",
    "pacman": "pacman-conf IgnorePkg",
}


def installed(run, manager):
    """Without revisions."""
    return {name: re.split("[-_]", version)[0] for name, version in map(str.split, run(LISTINGS[manager]).splitlines())}


def nvidia(run, manager):
    return {name: version for name, version in installed(run, manager).items() if "nvidia" in name}


def held(run, manager):
    return set(run(HOLDS[manager]).split())
