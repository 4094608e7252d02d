"""What a prediction is made of."""

from __future__ import annotations

from dataclasses import dataclass

from .._model.findings import some


@dataclass(frozen=True)
class Use:
    ref: str
    component: str
    # The section of the chart's values that names the image, "NVIDIADriver/<name>", or "" when neither does.
    setting: str
    # The Nodes that may pull it, now or once a label appears.
    nodes: tuple[str, ...]
    # What the operator appended: "" is an empty suffix, and None is no suffix.
    os_tag: str | None = None
    kernel: str | None = None


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    fix: str
    nodes: tuple[str, ...] = ()
    deploys_nothing: bool = False


@dataclass(frozen=True)
class Prediction:
    uses: list[Use]
    problems: list[Problem]


class Refused(Exception):
    """The operator reports an error here, and leaves the rest of that resource undone."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(describe(*problems))
        self.problems = problems

    @classmethod
    def because(cls, code: str, message: str, fix: str, nodes: tuple[str, ...] = ()) -> Refused:
        return cls(Problem(code, message, fix, nodes))


def describe(*problems: Problem) -> str:
    """For an error's text. A plan lists the nodes by itself."""
    return " ".join(f"{_on(problem.nodes)}{problem.message} {problem.fix}" for problem in problems)


def _on(nodes: tuple[str, ...]) -> str:
    return f"{some(list(nodes), 3)}: " if any(nodes) else ""
