"""Whatever fails, a node ends in service and verified, or cordoned."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.results import HostLost
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.lifecycle import TRANSITIONS, Event
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import maintenance
from support.service import Service

CHANGED = "claim drain apply verify"
UNDONE = "begin_rollback! roll_back verify_rollback"


class Change(maintenance.Change):
    def __init__(self, service, has_work=True, has_rollback=True):
        self.apply, self.verify, self.verify_rollback = service.apply, service.verify, service.verify_rollback
        self.review, self.roll_back = lambda _is_stale: has_work, lambda: service.roll_back() or has_rollback


def run(service, change=None):
    return maintenance.run(change or Change(service), service, False).state, " ".join(service.seen)


@pytest.mark.parametrize(
    ("failing", "end", "seen"),
    [
        ("", "done", f"{CHANGED} give_back"),
        ("claim", "untouched", "claim"),
        ("drain", "untouched", "claim drain give_back!"),
        ("apply", "returned", f"claim drain apply {UNDONE} give_back!"),
        ("verify", "returned", f"{CHANGED} {UNDONE} give_back!"),
        ("verify roll_back", "held", f"{CHANGED} begin_rollback! roll_back hold!"),
        ("verify verify_rollback", "held", f"{CHANGED} {UNDONE} hold!"),
        ("verify verify_rollback hold", "held", f"{CHANGED} {UNDONE} hold!"),
        ("give_back", "stopped", f"{CHANGED} give_back"),
    ],
)
def test_each_failure_has_its_end(failing, end, seen):
    assert run(Service(failing)) == (end, seen)


def test_a_node_that_an_earlier_run_left_half_changed_is_not_given_back_unverified():
    assert run(Service("drain", is_unfinished=True)) == ("held", "claim drain hold!")


@pytest.mark.parametrize(("is_unfinished", "seen"), [(False, "claim"), (True, CHANGED)])
def test_with_nothing_to_do_only_an_unfinished_node_is_drained(is_unfinished, seen):
    service = Service(is_unfinished=is_unfinished)
    assert run(service, Change(service, has_work=False)) == ("done", f"{seen} give_back")


def test_a_node_with_nothing_to_go_back_to_is_not_said_to_have_gone_back():
    service = Service("apply")
    assert run(service, Change(service, has_rollback=False))[0] == "failed"


def test_a_lost_host_is_neither_rolled_back_nor_given_back():
    def lose():
        raise HostLost("a was lost.")

    change = Change(service := Service())
    change.apply = lose
    assert run(service, change) == ("lost", "claim drain")


def test_every_state_says_where_a_failure_leads():
    assert [state for state, events in TRANSITIONS.items() if Event.FAILED not in events] == []
