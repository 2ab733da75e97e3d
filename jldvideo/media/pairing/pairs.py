"""The one place where two streams of frames become pairs."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jldvideo.media.pairing.align import UNMATCHED, Pairing
from jldvideo.media.pairing.matching import LEAN
from jldvideo.media.pairing.reader import Reader, Seen
from jldvideo.media.pairing.track import Track

_JITTER_S = 0.0015  # Matroska rounds times to milliseconds.


@dataclass(frozen=True, slots=True)
class Pair:
    reference: Seen
    distorted: Seen
    duration: float  # Against the encode's usual frame.


@dataclass(frozen=True)
class Paired:
    """What was kept of two files' frames, and the reference frame that each of the encode's met."""

    reference: Track
    distorted: Track
    met: np.ndarray


class Pairer:
    """Walks an encode beside the reference, on the scanning thread: by a known pairing, timestamps or order."""

    def __init__(self, reference: Track, reader: Reader, rule: Pairing | bool, steady: bool) -> None:
        """`rule` is True for timestamps and False for order. `steady` frames all last equally long."""
        self._reader = reader
        self._rule = rule
        self._steady = steady
        self._frame_s = reader.track.frame_s
        self._reference = reference
        self._lean_s = LEAN * min(reference.frame_s, self._frame_s)
        self._met = array("q")
        self._longest = 0.0
        self._next = reader.take()

    def pairs(self, reference: Seen, following: Seen | None) -> Iterator[Pair]:
        """The encode's frames that belong with this frame of the reference."""
        until_s = following.picture.time_s if following else reference.picture.time_s + self._reference.frame_s
        while (current := self._next) is not None:
            index = current.picture.index
            if isinstance(self._rule, Pairing):
                known = self._rule.reference_of
                wanted = int(known[index]) if index < len(known) else UNMATCHED
            elif self._rule:
                wanted = reference.picture.index + (current.picture.time_s + self._lean_s >= until_s)
            else:
                wanted = index
            if wanted > reference.picture.index:
                return
            self._next = self._reader.take()
            self._met.append(wanted)
            if wanted != UNMATCHED:
                yield Pair(reference, current, self._duration(current))

    def _duration(self, current: Seen) -> float:
        if self._steady:
            return 1.0
        if self._next is None:
            # If the stated rate is far too low, a whole interval would outweigh all other frames.
            return min(1.0, self._longest) or 1.0
        lasts_s = self._next.picture.time_s - current.picture.time_s
        duration = 1.0 if abs(lasts_s - self._frame_s) < _JITTER_S else lasts_s / self._frame_s
        self._longest = max(self._longest, duration)
        return duration

    def finish(self) -> Paired:
        """Read the encode to its end."""
        while self._next is not None:
            self._met.append(UNMATCHED)
            self._next = self._reader.take()
        return Paired(self._reference, self._reader.track, np.array(self._met))
