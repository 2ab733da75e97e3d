"""Settings that a library keeps for the whole process, changed only while our work runs."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack


class SharedSetting:
    """The first thread to enter makes the change, and the last to leave puts the caller's setting back."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._lock, self._users, self._undo = change, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()
