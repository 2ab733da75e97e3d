"""The errors that users are meant to see."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class JldError(Exception):
    """Bad input or usage. The message names the file, what was found and what to do."""


class SetupError(JldError):
    """The lens, weights, device or variant is at fault, so no other pair would fare better."""


class MachineError(JldError):
    """The machine is at fault, and the same input may well be scored on another."""


class OutputError(JldError):
    """A report, log or map could not be written. `results` has the scores all the same."""

    def __init__(self, message: str, results: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.results = list(results)


@contextmanager
def temporary_space() -> Iterator[None]:
    """For writes to temporary files, which have no name for an error to give."""
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"{tempfile.gettempdir()}: the temporary folder cannot be written to ({error.strerror}); "
            "make room, or set TMPDIR to another"
        ) from error
