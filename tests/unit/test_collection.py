import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from lab.paths import PROJECT


def test_every_private_module_has_its_action_routed():
    routed = yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]
    assert set(routed) == {path.stem for path in (PROJECT / "plugins/modules").glob("_*.py")}


@pytest.mark.parametrize(("kind", "folder"), [("module", "modules"), ("filter", "filter")])
def test_ansible_doc_reads_every_plugin(kind, folder):
    names = [f"gpufleet.nvidia.{path.stem}" for path in (PROJECT / "plugins" / folder).glob("*.py")]
    shown = subprocess.run(
        [Path(sys.executable).with_name("ansible-doc"), "--json", "--type", kind, *names],
        env=os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        input="",
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(json.loads(shown.stdout)) == set(names)


def test_every_code_in_a_plan_is_in_the_manual():
    source = "".join(path.read_text() for path in (PROJECT / "plugins").rglob("*.py"))
    codes = set(re.findall(r'(?:Finding|Problem|ClusterError|Unresolvable)\(\s*"(\w+)"', source))
    only_while_verifying = {"not_ready", "sample_failed"}
    assert (
        codes - only_while_verifying - set(re.findall(r"`(\w+)`", (PROJECT / "docs/blockers.md").read_text())) == set()
    )
    assert "no_gpu" in codes
