"""Progress events: pipelines send them, and callers decide whether to draw them."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` of `total` steps of one stage; `total` is None where it is not known."""

    stage: str
    done: float
    total: float | None


OnProgress = Callable[[Progress], None]


def ignore(event: Progress) -> None:
    """The default listener."""
