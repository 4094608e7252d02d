"""Which hosts of a roll may begin, and how they wait."""

import os
import random
import subprocess
import threading

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import order
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.order import Board, Place, Rank
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.reports.summary import Failure
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import state
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply.line import Answer, Line
from support.runner import Runner


def alike(hosts, rank=Rank.IDLE, kind="x", **more):
    return [Place(host, rank, kind, **more) for host in hosts]


def fill(places, room, board, forks=99):
    """Of the hosts that have a fork, those that begin."""
    begun = ""
    for place in [it for it in places if it.host not in board.over][:forks]:
        if place.host not in board.at_work and order.may_begin(place.host, places, room, board):
            board.at_work[place.host], begun = 1, begun + place.host
    return begun


@pytest.mark.parametrize(
    ("places", "at_work", "over", "proven", "begin"),
    [
        pytest.param(alike("abcd"), "", "", "", "a", id="the canary goes alone"),
        pytest.param(alike("abcd"), "", "a", "", "b", id="the next replaces one that was passed by"),
        pytest.param(alike("abcde"), "b", "ac", "x", "d", id="a slow node keeps only its own slot"),
        pytest.param(
            alike("ab") + alike("cd", kind="y"), "a", "c", "y", "d", id="a slow canary holds up only its kind"
        ),
        pytest.param(alike("ab") + alike("c", Rank.HAS_PODS, "y"), "a", "", "y", "", id="idle nodes go first"),
        pytest.param(alike("ab", domain="n") + alike("c", kind="y"), "a", "", "y", "", id="a domain stays together"),
        pytest.param(alike("a") + alike("b", goes_alone=True), "a", "", "x", "", id="etcd waits for the others"),
        pytest.param(alike("a", goes_alone=True) + alike("b"), "a", "", "x", "", id="the others wait for etcd"),
        pytest.param(alike("abc", Rank.OUT) + alike("d"), "", "", "", "abc", id="those that are out need no room"),
        pytest.param(alike("a", Rank.OUT) + alike("b", kind="y"), "a", "", "y", "", id="a held node must pass first"),
        pytest.param(alike("abc", Rank.UNFINISHED), "", "", "", "ab", id="unfinished ones need no canary"),
    ],
)
def test_who_begins_with_room_for_two(places, at_work, over, proven, begin):
    assert fill(places, 2, Board(dict.fromkeys(at_work, 1), list(over), list(proven))) == begin


def test_any_line_moves_to_its_end_with_any_number_of_forks():
    chance = random.Random(1)
    for _trial in range(300):
        room, forks, board = chance.randint(1, 4), chance.randint(1, 6), Board()
        traits = list(Rank), "xyz", [False] * 5 + [True], [None, None, "m", "n"]
        places, _batches = order.line([Place(host, *map(chance.choice, traits)) for host in "abcdefghijkl"], room)
        while len(board.over) < len(places):
            fill(places, room, board, forks)
            at_work = [place for place in places if place.host in board.at_work]
            assert at_work
            assert sum(place.rank > Rank.OUT for place in at_work) <= room
            done = chance.choice(at_work)
            del board.at_work[done.host]
            board.over.append(done.host)
            board.proven += [done.kind] * (chance.random() < 0.7)


@pytest.fixture
def lines(tmp_path):
    found = {host: Line(Runner(host, common={"__gpu_plan_fleet": {"run": "r"}}), "before_chart") for host in "ab"}
    for line in found.values():
        line.runner.scratch = tmp_path
    assert found["a"].wait(alike("ab"), 1, False, 60) == Answer.GO
    return found.values()


@pytest.mark.parametrize("fails", [False, True])
def test_a_host_waits_until_the_one_before_has_ended_and_stops_if_that_failed(lines, fails):
    first, second = lines

    def end():
        if fails:
            state.FAILURES.put(first.runner, Failure("returned"))
        first.leave(None)

    threading.Timer(0.2, end).start()
    assert second.wait(alike("ab"), 1, False, 0) == (Answer.STOP if fails else Answer.GO)
    assert fails or second.board().over == ["a"]


def test_a_host_whose_tasks_have_stopped_coming_has_the_next_look_at_the_play(lines, monkeypatch):
    first, second = lines
    with subprocess.Popen(["true"]) as worker, monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: worker.pid)
        first.attend()
    assert second.wait(alike("ab"), 1, False, 0.1) == Answer.LOOK_AGAIN
