"""gpu_rollout_window, and the times that it goes by."""

from datetime import datetime

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import pace
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.order import Board, Place, Rank
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import window

from tools.example_facts import read_settings

NIGHTS = "Mon-Fri 22:00-06:00 Europe/Berlin"


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


@pytest.mark.parametrize(
    ("hours", "moment", "hours_left"),
    [
        (NIGHTS, "2026-01-05T21:59+01:00", 0),
        (NIGHTS, "2026-01-05T22:00+01:00", 8),
        (NIGHTS, "2026-01-05T22:00+00:00", 7),
        # Friday's reaches into Saturday, and none into Monday.
        (NIGHTS, "2026-01-10T05:00+01:00", 1),
        (NIGHTS, "2026-01-12T05:00+01:00", 0),
        (NIGHTS, "2026-01-06T06:00+01:00", 0),
        # The clocks go forward, and back.
        ("22:00-06:00 Europe/Berlin", "2026-03-28T22:00+01:00", 7),
        ("22:00-06:00 Europe/Berlin", "2026-10-24T22:00+02:00", 9),
        ("sat, SUN 0:00 - 24:00 UTC", "2026-01-10T12:00+00:00", 36),
        ("Fri-Mon 01:00-02:00 UTC", "2026-01-11T01:00+00:00", 1),
        (f"{NIGHTS}; Sat 06:00-12:00 Europe/Berlin", "2026-01-09T23:00+01:00", 13),
    ],
)
def test_the_time_that_is_left(hours, moment, hours_left):
    assert window.seconds_left(hours, at(moment)) == hours_left * 3600


@pytest.mark.parametrize(
    ("hours", "said"),
    [
        ("22:00-06:00", "is not hours and a time zone"),
        ("25:00-06:00 UTC", "is not hours and a time zone"),
        ("01:00-02:00 ../../etc/passwd", "is not hours and a time zone"),
        ("01:00-02:00 Europe/Atlantis", "no time zone Europe/Atlantis"),
        ("01:00-02:00 Europe", "no time zone Europe"),
        ("Someday 01:00-02:00 UTC", "'Someday' is not a day"),
        ("02:00-02:00 UTC", "is no span of time"),
    ],
)
def test_a_malformed_window_is_refused(hours, said):
    with pytest.raises(Blocked, match=said):
        read_settings(gpu_rollout_window=hours)


def test_a_node_is_expected_to_take_as_long_as_the_slowest_of_this_run_or_else_of_earlier_ones():
    turns = [
        pace.Turn("", effort, seconds=seconds) for effort, seconds in (("a", 60), ("a", 600), ("a", None), ("b", 9))
    ]
    earlier, now = {"a": 5, "c": 1800}, at("2026-01-06T05:40+01:00")
    slack = {effort: pace.slack(NIGHTS, pace.measured(turns, effort, earlier), now) for effort in "acd"}
    assert slack == {"a": 600, "c": -600, "d": 1200 - pace.ASSUMED_SECONDS}
    assert "a node that takes 30 min" in pace.too_late(NIGHTS, [1800], now).message


@pytest.mark.parametrize(
    ("number", "alone", "times", "said"),
    [
        (37, 0, [200, 320], "node 37 of 200, about 3 h left"),
        (200, 0, [200, 320], "node 200 of 200, about 4 min left"),
        (193, 0, [600], "node 193 of 200, about 20 min left"),
        (193, 3, [600], "node 193 of 200, about 50 min left"),
        # The canary, and then 199 in 50 rounds.
        (1, 0, [60], "node 1 of 200, about 51 min left"),
        (1, 0, [], "node 1 of 200"),
    ],
)
def test_progress_counts_nodes_and_estimates_by_slots(number, alone, times, said):
    places = [Place(str(it), Rank.IDLE, "kind", goes_alone=it > 200 - alone) for it in range(1, 201)]
    board = Board({str(number): 1}, [str(it) for it in range(1, number)], ["kind"] * (number > 1))
    assert pace.progress(places, str(number), board, 4, times) == said
