"""What `make test-compat` shows in the lab, in process. Release 1.0 (a07f5ec) made the data. Never update it."""

import hashlib
import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.approval import format_1
from lab import rbac
from lab.paths import PROJECT
from support.approving import Run

APPROVALS = json.loads((PROJECT / "tests/data/approved-by-1.0.json").read_text())
# The arguments with which 1.0 planned each.
PLANS = {
    "first installation": {},
    "reboot": {"facts": {"driver": {"conflicting_modules": ["nouveau"]}}, "gpu_allow_reboot": True},
    "the operator's driver": {"gpu_driver_source": "operator"},
}
WORDS = "e91e72e22be0656f40f27987158d3f5881bf7d583cff524f7883d6f26251aa20"
RIGHTS = {
    "read": "20a7dd72473798d68448218310464db4b606628954d1cf83f0392b7a7f77bb6d",
    "provision": "7dab96e38a4b6ac31d379eac3dbfcaa5c2b34b27832b6334d0de3a41659f4975",
    "okd": "7079e9f18db50a1703ec27cc24bb9b203c156edc1bb8d436a844055f906df5bb",
    "remove": "52f02dbe4aa0ea283ce201623af8eb400675ab0b22bf06af5b688de6ff716fe2",
}


@pytest.mark.parametrize("form", ["plan", "fingerprint"])
@pytest.mark.parametrize("case", PLANS)
def test_an_approval_by_1_0_holds_for_the_same_run_and_for_no_other(case, form):
    given = json.dumps(APPROVALS[case]) if form == "plan" else APPROVALS[case]["fingerprint"]
    assert Run("provision", "ab", gpu_plan_approved=given, **PLANS[case]).said == ""
    assert "plan_changed" in Run("provision", "abc", gpu_plan_approved=given, **PLANS[case]).codes


def test_an_approved_reboot_covers_loading_the_driver_without_one():
    assert Run("provision", "ab", gpu_plan_approved=json.dumps(APPROVALS["reboot"]), gpu_allow_reboot=True).said == ""


@pytest.mark.parametrize("name", RIGHTS)
def test_the_labs_accounts_have_the_rights_of_1_0(name):
    """So every test in the lab shows that those suffice. A new feature's rights belong in a file of their own."""
    assert hashlib.sha256(json.dumps(rbac.manifests(name), sort_keys=True).encode()).hexdigest() == RIGHTS[name]


def test_the_words_by_which_1_0_approved_a_step_stay():
    worded = {kind: wording for kind, wording in format_1.WORDING.items() if wording}
    assert hashlib.sha256(json.dumps(worded, sort_keys=True).encode()).hexdigest() == WORDS


def test_no_kind_of_step_that_1_0_approved_is_renamed():
    code = "".join(path.read_text() for path in (PROJECT / "plugins").rglob("*.py") if path.name != "format_1.py")
    assert [kind for kind in format_1.WORDING if f'"{kind}"' not in code] == []
