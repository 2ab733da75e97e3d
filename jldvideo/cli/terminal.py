"""What all commands share: progress on stderr, and text that stays text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress
lazy from rich.console import Console

from jldvideo.progress import OnProgress, Progress, ignore


def printable(text: str) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    try:
        print(printable(text), flush=True)
    except BrokenPipeError:
        raise SystemExit(141) from None  # As other programs do; the framework would exit with 1, a failed gate.


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar on a terminal, and nothing when stderr is piped."""
    if not sys.stderr.isatty():
        yield ignore
        return
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
        speed_estimate_period=3600,  # With rich's 30 s, slower steps, as in a fit on clips, would show no time left.
        redirect_stdout=sys.stdout.isatty(),
    )
    task, stage = bar.add_task("Starting", total=None), ""

    def draw(event: Progress) -> None:
        nonlocal stage
        if event.stage != stage:
            stage = event.stage
            bar.reset(task, description=printable(stage))
        bar.update(task, completed=event.done, total=event.total)

    with bar:
        yield draw
