"""Whether a control-plane node can be taken out. Talos checked this itself until the upgrade API of 1.13."""

from __future__ import annotations

from ..._model.findings import Finding, Verdict, some


def judge(members: dict[str, bool]) -> Verdict:
    if unwell := [name for name, is_well in members.items() if not is_well]:
        message = f"This control-plane node must reboot, and etcd is unhealthy or still joining on {some(unwell)}."
        return Verdict([Finding("etcd_quorum", message, "Repair or remove that member: see `talosctl etcd status`.")])
    if len(members) == 2:
        message = "etcd has two members, so it would lose its quorum while this node reboots."
        return Verdict([Finding("etcd_quorum", message, "Add a third control-plane node, or remove one.")])
    if len(members) == 1:
        message = "This is the only control-plane node, so the Kubernetes API is down while it reboots."
        fix = "Its data is kept. Save a copy first: `talosctl etcd snapshot`."
        return Verdict(warnings=[Finding("single_control_plane", message, fix)])
    return Verdict()
