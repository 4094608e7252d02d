"""The hosts of a roll wait in line on the controller, so that only those whose turn has come ask the cluster."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ....module_utils._kube.maintenance.heartbeat import is_alive
from ....module_utils._node.atomic import write
from ..._planner import order
from ..._planner.order import Board, Place
from .. import state
from ..file_lock import locked
from ..runner import Runner
from ..typed import from_json

LOOK_SECONDS = 0.05
# Between two tasks of a host that is at work. It doubles whenever that host turns out to be still in the play.
PATIENCE_SECONDS = 5.0


class Answer(Enum):
    GO = auto()
    STOP = auto()
    # A hook can end its host's play unseen. Only a new task's variables show that.
    LOOK_AGAIN = auto()


@dataclass
class Line:
    runner: Runner
    roll: str
    # When each worker was first seen to have ended.
    _ended: dict[int, float] = field(default_factory=dict)

    @property
    def _file(self) -> Path:
        return state.TURNS.folder(self.runner).with_name(f"line-{self.roll}")

    def _text(self) -> str:
        return self._file.read_text() if self._file.exists() else "{}"

    def board(self) -> Board:
        return from_json(self._text(), Board)

    @contextmanager
    def _changing(self) -> Iterator[Board]:
        with locked(self._file):
            yield (board := self.board())
            write(str(self._file), json.dumps(vars(board)).encode())

    def wait(self, places: list[Place], room: int, has_hooks: bool, patience: float) -> Answer:
        """It has no timeout, as those at work have theirs."""
        host, seen, board, is_next, has_waited = self.runner.host, "", Board(), False, False
        while is_alive(self.runner.playbook_pid):
            if (text := self._text()) != seen:
                seen, board = text, from_json(text, Board)
                is_next = order.may_begin(host, places, room, board)
            # After the board, as a host notes its failure before it leaves that.
            if state.FAILURES.all(self.runner):
                break
            away = self._seconds_away(board)
            if away is not None and (away > patience or (is_next and has_waited and has_hooks)):
                return Answer.LOOK_AGAIN
            if is_next and self._take(places, room):
                return Answer.GO
            has_waited = True
            time.sleep(LOOK_SECONDS)
        return Answer.STOP

    def _seconds_away(self, board: Board) -> float | None:
        """The longest that a host at work has been in none of our tasks."""
        now = time.monotonic()
        self._ended = {pid: self._ended.get(pid, now) for pid in board.at_work.values() if not is_alive(pid)}
        return now - min(self._ended.values()) if self._ended else None

    def _take(self, places: list[Place], room: int) -> bool:
        with self._changing() as board:
            if order.may_begin(self.runner.host, places, room, board) and not state.FAILURES.all(self.runner):
                board.at_work[self.runner.host] = os.getpid()
            return self.runner.host in board.at_work

    def attend(self) -> None:
        """At the start of each later task."""
        with self._changing() as board:
            if self.runner.host in board.at_work:
                board.at_work[self.runner.host] = os.getpid()

    def leave(self, proven_kind: str | None) -> None:
        with self._changing() as board:
            board.at_work.pop(self.runner.host, None)
            board.over = sorted({*board.over, self.runner.host})
            board.proven = sorted({*board.proven, *filter(None, [proven_kind])})
