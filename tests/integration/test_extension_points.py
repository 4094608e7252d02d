"""A host concern and a cluster component each take one file and one entry in a list. CONTRIBUTING.md has both."""

import re
import shutil

import pytest
from lab import processes
from lab.hosts import Host
from lab.paths import PROJECT, RUN
from support.ansible_runs import playbook

HOST = Host("toy")
BANNER = HOST.root / "etc/motd.d/gpu"
CONFIG_MAP = "/api/v1/namespaces/greeter/configmaps/greeting"
LISTS = {"_host/banner.py": ("concerns.py", "CONCERNS"), "_components/greeter.py": ("components.py", "COMPONENTS")}
TEMPLATE = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting}\ndata: {text: {{ .Values.text | quote }}}\n"


@pytest.fixture(scope="module")
def run(api, lab_hosts):
    lab_hosts(HOST, join=True)
    copy = RUN / "extended/ansible_collections/gpufleet/nvidia"
    for part in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(PROJECT / part, copy / part, symlinks=True)
    shutil.copy(PROJECT / "galaxy.yml", copy)
    examples = dict(
        re.findall(r"(?s)```python\n# plugins/plugin_utils/(\S+)\n(.*?)```", (PROJECT / "CONTRIBUTING.md").read_text())
    )
    for name, (listing, variable) in LISTS.items():
        file = copy / "plugins/plugin_utils" / name
        file.write_text(examples[name])
        with file.with_name(listing).open("a") as added:
            added.write(f"from .{file.stem} import {file.stem.title()}\n{variable}.append({file.stem.title()}())\n")
    (chart := RUN / "greeter").joinpath("templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: greeter, version: 1.0.0}")
    (chart / "templates/greeting.yaml").write_text(TEMPLATE)
    processes.run("helm", "package", chart, "--destination", RUN)
    env = {"ANSIBLE_COLLECTIONS_PATH": str(RUN / "extended")}
    asked = {"gpu_banner_text": "GPU node", "gpu_greeter_chart": str(RUN / "greeter-1.0.0.tgz")}
    return lambda name, **more: playbook(copy / f"playbooks/{name}.yml", ["toy"], env=env, **asked | more)


def test_both_are_planned_applied_verified_and_removed(api, run):
    planned = run("plan").passed()
    assert "write the banner" in planned.steps("toy")
    assert [found["component"] for found in planned.plan["releases"]] == ["greeter"]
    assert not BANNER.exists() and not api.get(CONFIG_MAP)
    run("site", gpu_plan_approved=planned.plan, gpu_banner_text="Another").failed("plan_changed", "gpu_banner_text")

    run("site").passed()
    assert (BANNER.read_text(), api.get(CONFIG_MAP)["data"]) == ("GPU node\n", {"text": "hello"})
    run("verify").passed()
    BANNER.write_text("Edited")
    run("verify").failed("The banner differs")
    BANNER.write_text("GPU node\n")
    api.patch(CONFIG_MAP, {"data": {"text": None}})
    run("verify", gpu_verify_timeout=5).failed("greeting")

    run("remove", gpu_remove_confirm=True).passed()
    assert not BANNER.exists() and not api.get(CONFIG_MAP)
