"""The unit of sampling: the pairs of frames that one tile spans."""

from collections import deque
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np

from jldvideo.lenses.variants import Variant
from jldvideo.media.pairing.pairs import Pair


@dataclass(frozen=True)
class Window:
    """The pairs that one tile spans. Those with no duration only fill it up, and are counted elsewhere."""

    number: int
    pairs: list[Pair]
    durations: np.ndarray

    @property
    def counted(self) -> list[Pair]:
        return [pair for pair, duration in zip(self.pairs, self.durations, strict=True) if duration]


class Windower:
    """Groups one encode's pairs into windows, on the scanning thread."""

    def __init__(self, variant: Variant, tubelet: int, only: Container[int] | None = None) -> None:
        """`only` has the numbers of the pairs that count."""
        self._frames, self._tubelet, self._only = variant.input_frames, tubelet, only
        # A variant that does not score lost motion meets the frames as they are shown, each again while it is held.
        self._as_shown = not variant.sees_time
        self._recent: deque[Pair] = deque(maxlen=self._frames)
        self._new = 0

    def add(self, pair: Pair) -> Iterator[Window]:
        pair = replace(pair, duration=pair.shown_for) if self._as_shown else pair
        if not pair.duration or (self._only is not None and self._number(pair) not in self._only):
            return
        self._recent.append(pair)
        self._new += 1
        if self._new == self._frames:
            yield from self.flush()

    def _number(self, pair: Pair) -> int:
        return max(pair.distorted.picture.index, pair.reference.picture.index * self._as_shown)

    def flush(self) -> Iterator[Window]:
        """A last, short window reaches back over frames that are counted already, as edge tiles shift inward."""
        if not self._new:
            return
        pairs = list(self._recent)
        durations = [0.0] * (len(pairs) - self._new) + [pair.duration for pair in pairs[-self._new :]]
        number = self._number(pairs[-self._new]) // self._frames
        spare = -len(pairs) % self._tubelet
        self._new = 0
        yield Window(number, pairs + pairs[-1:] * spare, np.array(durations + [0.0] * spare))
