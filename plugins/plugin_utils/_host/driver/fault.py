"""Something that is wrong with a driver that should work."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    code: str
    message: str
    fix: str
    logs: tuple[str | None, ...] = ()

    def __str__(self) -> str:
        return "\n".join(filter(None, [f"{self.message} {self.fix}".strip(), *self.logs]))
