"""Secrets stay out of plans and reports, and the files are their owner's alone."""

import json
import stat

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared import secrets
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared.redaction import redact
from lab.paths import PROJECT
from support import controller_runs, saved_nodes
from support.approving import Run

URLS = (
    "https://me:hun/ter2@mirror.example/repo",
    "https://me:2024/hunter2@mirror.example",
    "https://me:hun@x/ter2@mirror.example/repo",
    "https://me@corp.example:hun/ter2@mirror.example/repo",
    "https://mirror.example/repo?token=hunter2",
    "https://mirror.example/repo?sv=1&sig=hunter2&se=2",
    "https://mirror.example/repo?X-Amz-Signature=hunter2",
    "https://mirror.example/repo?key=hunter2",
    "http://me:hun/ter2@a.example,http://me:hunter2@mirror.example",
)
NAMES = ("MIRROR_PASS", "DB_PWD", "REGISTRY_AUTH", "NGC_APIKEY", "KEY_PASSPHRASE", "GITHUB_PAT")


def env(name, value):
    return {"driver": {"env": [{"name": name, "value": value}]}}


@pytest.mark.parametrize(
    "values",
    [
        *(env("MIRROR", url) for url in URLS),
        *(env(name, "hunter2") for name in NAMES),
        env("https_proxy", "me:hun/ter2@proxy.example:3128"),
        {"toolkit": {"args": ["--api-key=hunter2"]}},
        {"toolkit": {"config": "user: me\npassword: hunter2\n"}},
        {"toolkit": {"clientSecret": "hunter2"}},
    ],
    ids=json.dumps,
)
def test_a_secret_in_the_chart_values_is_in_neither_the_plan_nor_an_error(values):
    plan = Run("plan", "a", gpu_operator_values=values).plan
    for text in (json.dumps(plan), secrets.scrub(json.dumps(values), secrets.find(values))):
        assert secrets.HIDDEN in text
        assert "hun" not in text
        assert "ter2" not in text


@pytest.mark.parametrize("url", URLS)
def test_a_quoted_log_keeps_a_urls_host_and_no_part_of_its_password(url):
    text = redact(f"E: Failed to fetch {url} 401 Unauthorized")
    assert ("hun" in text, "ter2" in text, "mirror.example" in text) == (False, False, True)


@pytest.mark.parametrize(
    "values",
    [
        env("PASS_DEVICE_SPECS", "true"),
        env("ENABLE_AUTH", "true"),
        {"toolkit": {"args": ["--auth=false"]}},
        env("IMAGE", "registry.example:5000/nvidia/cuda@sha256:0a"),
        env("CHART", "oci://registry.example:5000/nvidia/chart:1@sha256:0a"),
        env("MIRROR", "https://mirror.example/@scope/repo?arch=amd64"),
        {"driver": {"licensingConfig": {"secretName": "licence"}, "args": ["--bypass=all"]}},
    ],
    ids=json.dumps,
)
def test_what_only_resembles_a_secret_is_shown(values):
    assert secrets.hide(values) == values


def test_an_approval_from_1_0_holds_where_more_is_hidden_now():
    approved = json.loads((PROJECT / "tests/data/approval-with-secrets-1.0.json").read_text())
    values = env("MIRROR_PASS", "hunter2") | {"toolkit": {"url": URLS[2]}}
    for given in (approved, approved["fingerprint"]):
        assert Run("provision", "a", gpu_operator_values=values, gpu_plan_approved=given).codes == []
        other = values | env("OTHER_PASS", "hunter2")
        assert Run("provision", "a", gpu_operator_values=other, gpu_plan_approved=given).codes == ["plan_changed"]


def test_a_new_approval_has_no_digest_of_a_secret_to_guess_against():
    one, other = (Run("plan", "a", gpu_operator_values=env("MIRROR_PASS", word)).plan for word in ("one", "other"))
    assert one["substance"] == other["substance"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("plan", "gpu_plan_nodes_file=nodes.yml gpu_cluster_enabled=false"), ("doctor", "gpu_doctor_file=nodes.yml")],
)
def test_a_report_is_for_its_owner_alone_even_over_an_older_one(tmp_path, name, settings):
    (tmp_path / "nodes.yml").write_text(saved_nodes.as_yaml([saved_nodes.node("a")]))
    report = tmp_path / f"gpu-reports/{name}.json"
    report.parent.mkdir()
    report.write_text("{}")
    report.chmod(0o644)
    values = json.dumps({"gpu_operator_values": env("MIRROR_PASS", "hunter2"), "gpu_image_check": "skip"})
    (tmp_path / "values.json").write_text(values)
    done = controller_runs.run(
        tmp_path, PROJECT / f"playbooks/{name}.yml", "-vvv", "-e", settings, "-e", "@values.json"
    )
    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    assert "hunter2" not in done.passed().output
    assert json.loads(report.read_text())["format"]
