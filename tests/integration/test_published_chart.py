"""Our values, a published chart, and the real ClusterPolicy CRD. Name the package in GPU_LAB_CHART."""

import os

import pytest
import yaml
from lab import hosts
from lab.paths import CHART, RUN
from lab.processes import run
from support.ansible_runs import site
from support.shared_data import shared

pytestmark = pytest.mark.skipif(not os.environ.get("GPU_LAB_CHART"), reason="GPU_LAB_CHART names no published chart")


@pytest.mark.parametrize("containerd", ["1.6", "1.7"])
def test_the_real_crd_stores_every_field(api, lab_hosts, containerd):
    crd = shared("crds/nvidia.com_clusterpolicies.yaml")
    (host,) = lab_hosts(hosts.Host(f"containerd-{containerd[-1]}", containerd=containerd), join=True)
    plan = site([host.name], "--check").passed().plan
    assert plan["warnings"] == []
    assert [plan["values"][part]["enabled"] for part in ("driver", "toolkit")] == [False, False]

    (RUN / "values.yml").write_text(yaml.safe_dump(plan["values"]))
    rendered = run("helm", "template", CHART, "-f", RUN / "values.yml", "--show-only", "templates/clusterpolicy.yaml")
    run("kubectl", "apply", "--server-side", "-f", crd)
    run("kubectl", "wait", "--for=condition=Established", "-f", crd)
    # Strict validation makes the API server refuse what it would otherwise drop.
    stored = run("kubectl", "create", "--dry-run=server", "--validate=strict", "-o", "yaml", "-f", "-", input=rendered)
    assert list(missing(yaml.safe_load(rendered)["spec"], yaml.safe_load(stored)["spec"])) == []


def missing(sent, stored, path="spec"):
    for key, value in sent.items():
        if isinstance(value, dict) and key in stored:
            yield from missing(value, stored[key], f"{path}.{key}")
        elif stored.get(key) != value:
            yield f"{path}.{key}"
