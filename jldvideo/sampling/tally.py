"""The record of one pass: what the prescreen saw in every window, and what was measured."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(slots=True)
class Sample:
    """A scored tile; or, where every tile is scored, a whole level with its worst tile."""

    window: int  # A row of the tally.
    level: int
    tile: int  # Within the level.
    size: float  # Its share of the level, times its duration.
    chance: float
    rank: int = 0
    draw: float = 0.0
    guess: float = 0.0  # The prescreen's mean.
    suspect: bool = False  # The prescreen's worst in its second or so.
    tiles: int = 1
    energy: float = float("nan")  # The mean of d^2.
    peak: float = float("nan")  # That of the worst tile.
    frame: int = 0  # The pair, within the window, where it is worst.


@dataclass
class Tally:
    levels: int
    samples: list[Sample] = field(default_factory=list)
    _windows: "array[float]" = field(default_factory=lambda: array("d"))
    _pairs: "array[float]" = field(default_factory=lambda: array("d"))
    _time: "array[float]" = field(default_factory=lambda: array("d"))

    def add_window(self, pairs: list[tuple[int, int, float, float]], duration: float, totals: np.ndarray) -> int:
        """Returns the window's row.

        `pairs` are the reference and encode indices and times of the frames that it counts. `totals` holds, for
        each level, the sums of size * guess and of size * sqrt(guess).
        """
        row = len(self._windows) // (2 + 2 * self.levels)
        self._windows.extend([len(pairs), duration, *totals.ravel().tolist()])
        for pair in pairs:
            self._pairs.extend(pair)
        return row

    @property
    def _table(self) -> np.ndarray:
        return np.array(self._windows).reshape(-1, 2 + 2 * self.levels)

    @property
    def pairs(self) -> np.ndarray:
        return np.array(self._pairs).reshape(-1, 4)

    @property
    def pair_counts(self) -> np.ndarray:
        return self._table[:, 0].astype(int)

    @property
    def durations(self) -> np.ndarray:
        return self._table[:, 1]

    def over_time(self, values: np.ndarray) -> "Tally":
        """With each window's masking, and its squares of lost motion and of flicker."""
        return replace(self, _time=array("d", values.tobytes()))

    @property
    def masking(self) -> np.ndarray:
        return np.array(self._time[::3]) if self._time else np.ones(len(self.durations))

    @property
    def temporal(self) -> np.ndarray:
        """Each window's squares of lost motion and of flicker."""
        return np.array(self._time).reshape(-1, 3)[:, 1:] if self._time else np.zeros((len(self.durations), 2))

    def regressors(self, level: int) -> np.ndarray:
        """Each window's totals of size * (1, guess, sqrt(guess))."""
        return self._table[:, [1, 2 + 2 * level, 3 + 2 * level]]

    @classmethod
    def joined(cls, parts: "Sequence[Tally]") -> "Tally":
        """Of the parts of one title."""
        whole = cls(parts[0].levels)
        for part in parts:
            rows = len(whole.durations)
            whole.samples += [replace(sample, window=sample.window + rows) for sample in part.samples]
            whole._windows += part._windows
            whole._pairs += part._pairs
            whole._time += part._time
        return whole
