"""Giving up on work that reports no progress."""

import queue
import threading
import time
from collections.abc import Callable

from jldvideo.progress import OnProgress, Progress


class Stalled(Exception):
    pass


def watched[Value](function: Callable[[OnProgress], Value], stall_s: float) -> Value:
    """A stuck thread cannot be killed; it ends if it ever wakes."""
    outcome: queue.Queue[tuple[Value] | Exception] = queue.Queue()
    deadline = time.monotonic() + stall_s

    def beat(event: Progress) -> None:
        nonlocal deadline
        if not deadline:
            raise Stalled
        deadline = time.monotonic() + stall_s

    def run() -> None:
        try:
            outcome.put((function(beat),))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=run, daemon=True).start()
    while (left_s := deadline - time.monotonic()) > 0:
        try:
            found = outcome.get(timeout=left_s)
        except queue.Empty:
            continue
        if isinstance(found, Exception):
            raise found
        return found[0]
    deadline = 0
    raise Stalled
