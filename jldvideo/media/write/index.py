"""An encode's frames as its packets give them: where segments can start, and what each would cost."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.read.file import FileSource
from jldvideo.media.read.playlists.bitrates import Run

OVERRUN_S = 0.5  # By which Apple lets a segment pass its target.
SAME_S = 0.004  # Times that differ by less differ only by rounding.


@dataclass(frozen=True, eq=False)
class Index:
    """In decoding order. Times are from the first frame that is shown."""

    times_s: np.ndarray
    bits: np.ndarray
    keyframes_s: np.ndarray  # Only those that close the GOP before them.
    duration_s: float
    delay_s: float  # The most by which a frame is shown before its turn in decoding order.
    stated_rate: float

    @classmethod
    def of(cls, encode: FileSource) -> Index:
        rows = array("d")
        with encode.location.open() as container:
            for packet in container.demux(container.streams[encode.info.stream]):
                if not packet.size:
                    continue
                if packet.pts is None or not packet.time_base or packet.is_discard:
                    raise JldError(f"{encode.name}: has frames that are hidden or untimed, and cannot be segmented")
                rows.extend((float(packet.pts * packet.time_base), 8 * packet.size, packet.is_keyframe))
        times_s, bits, keys = np.array(rows).reshape(-1, 3).T
        closed = (keys > 0) & (times_s == np.minimum.accumulate(times_s[::-1])[::-1])
        if not closed[0]:
            raise JldError(f"{encode.name}: does not open on a closed GOP, and cannot be segmented")
        rate, times_s = float(encode.info.rate), times_s - times_s[0]
        duration_s = times_s.max() + 1 / rate
        return cls(times_s, bits, times_s[closed], duration_s, (np.sort(times_s) - times_s).max(), rate)

    @cached_property
    def steady(self) -> bool:
        return bool(abs(np.diff(np.sort(self.times_s)) * self.stated_rate - 1).max(initial=0) < 0.1)

    @cached_property
    def rate(self) -> float:
        """Where it varies, the most frames in any one second. The shortest frame would make players skip the rung."""
        times_s = np.sort(self.times_s)
        counts = np.searchsorted(times_s, times_s + 0.99) - np.arange(len(times_s))
        return self.stated_rate if self.steady else float(counts.max() / min(self.duration_s, 1))

    @property
    def kbps(self) -> float:
        return float(self.bits.sum() / self.duration_s / 1000)

    def spans(self, starts_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bits and the seconds from each of these times to the next."""
        span = np.searchsorted(starts_s, self.times_s + SAME_S) - 1
        return np.bincount(span, self.bits, len(starts_s)), np.diff(starts_s, append=self.duration_s)

    def segments(self, segment_s: float) -> tuple[np.ndarray, np.ndarray]:
        return self.spans(segment_starts([self], segment_s))

    def peak_kbps(self, segment_s: float) -> float:
        return run_of(*self.segments(segment_s)).peak_kbps(round(segment_s))


def segment_starts(indexes: Sequence[Index], segment_s: float) -> np.ndarray:
    """At keyframes that all the encodes share, as near to `segment_s` apart as those allow."""
    shared = indexes[0].keyframes_s
    for keys in (index.keyframes_s for index in indexes[1:]):
        shared = shared[abs(keys[np.searchsorted(keys, shared + SAME_S) - 1] - shared) < SAME_S]
    starts, end_s = [0.0], min(index.duration_s for index in indexes)
    while (due := starts[-1] + segment_s) < end_s - SAME_S and len(later := shared[shared > starts[-1]]):
        allowed = later[: max(np.searchsorted(later, due + OVERRUN_S), 1)]
        nearest = allowed[abs(allowed - due).argmin()]
        if end_s - due < min(due - nearest, OVERRUN_S):
            break
        starts.append(nearest)
    return np.array(starts)


def run_of(bits: np.ndarray, seconds: np.ndarray) -> Run:
    return Run(np.append(0, bits.cumsum() / 1000), np.append(0, seconds.cumsum()))
