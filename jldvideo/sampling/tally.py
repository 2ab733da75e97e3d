"""The record of one pass: what the prescreen saw in every window, and what was measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jldvideo.sampling.plan import Place


@dataclass(slots=True)
class Sample:
    """A tile; or, where every tile is scored, a whole level with its worst tile. A scoring thread fills it in."""

    row: int  # Its window's, in the tally.
    place: Place
    size: float  # Its share of the level, times its duration.
    importance: float = np.inf
    priority: float = np.inf
    rank: int = 0
    guesses: tuple[float, ...] = ()  # The prescreen's.
    suspicion: float = 0.0  # If it is the prescreen's worst in its second or so.
    tiles: int = 1
    sent: bool = False  # To be scored.
    energy: float = np.nan  # The square of its distance.
    peak: float = np.nan  # That of the worst tile.
    frame: int = 0  # The pair, within the window, where it is worst.

    @property
    def level(self) -> int:
        return self.place[1]


@dataclass(frozen=True)
class Tally:
    samples: list[Sample]
    pairs: np.ndarray  # The reference's and the encode's index and time, for each pair of frames that counts.
    # For each window:
    pair_counts: np.ndarray
    durations: np.ndarray
    guesses: np.ndarray  # (windows, levels, guesses): totals over all tiles, each by its size.
    floors: np.ndarray  # Every tile of a higher priority is among the samples.
    masking: np.ndarray
    temporal: np.ndarray  # (windows, 2): the squares of lost motion and of flicker.

    def above(self, priority: float) -> Tally:
        """With only the tiles of a higher priority in its sample."""
        return replace(self, floors=np.maximum(self.floors, priority))

    def until(self, frame: int) -> Tally:
        """Without the windows that start at this frame of the encode or later."""
        firsts = np.cumsum(self.pair_counts) - self.pair_counts
        rows = int(np.searchsorted(self.pairs[firsts, 1], frame))
        kept = {name: values[:rows] for name, values in vars(self).items() if name not in ("samples", "pairs")}
        pairs = self.pairs[: self.pair_counts[:rows].sum()]
        return Tally([sample for sample in self.samples if sample.row < rows], pairs, **kept)

    @classmethod
    def joined(cls, parts: Sequence[Tally]) -> Tally:
        """Of the parts of one title."""
        firsts = np.cumsum([0, *(len(part.durations) for part in parts)]).tolist()
        samples = [replace(s, row=s.row + at) for part, at in zip(parts, firsts, strict=False) for s in part.samples]
        names = [name for name in vars(parts[0]) if name != "samples"]
        return cls(samples, *(np.concatenate([getattr(part, name) for part in parts]) for name in names))
