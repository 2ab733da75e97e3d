"""The bitrates of a run of segments, as the HLS and DASH specifications define them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jldvideo.media.read.playlists.segments import Segment

_SLACK_S = 1e-6
_MOST_RUNS = 10**8  # Of segments, to be weighed for a peak. That takes a few seconds.


@dataclass(frozen=True)
class Run:
    """The kilobits and the seconds before each media segment, and after the last."""

    kilobits: np.ndarray
    seconds: np.ndarray

    @classmethod
    def of(cls, segments: Iterable[Segment]) -> Run:
        sizes = np.array([(0.0, 0.0), *((s.size / 125, s.seconds) for s in segments if s.seconds is not None)])
        if not (np.isfinite(sizes).all() and sizes.min() >= 0 and _SLACK_S < sizes[:, 1].sum() < 1e9):
            raise ValueError("the durations of its segments are not stated")
        return cls(*sizes.cumsum(0).T)

    @property
    def average_kbps(self) -> float:
        return float(self.kilobits[-1] / self.seconds[-1])

    def peak_kbps(self, target_s: float | None = None) -> float:
        """RFC 8216, 4.1: the highest of any contiguous segments that last 0.5 to 1.5 times the target duration."""
        lengths_s = np.diff(self.seconds)
        longest_s = float(lengths_s.max())
        # No segment may go uncounted because a playlist understates its target.
        target_s = target_s if target_s and 1.5 * target_s >= longest_s else longest_s
        if (
            np.sum(np.searchsorted(self.seconds, self.seconds + 1.5 * target_s) - np.arange(len(self.seconds)))
            > _MOST_RUNS
        ):
            raise ValueError("its target duration is thousands of times that of its segments")
        firsts, peaks = np.arange(len(lengths_s)), []
        ends = np.searchsorted(self.seconds, self.seconds[:-1] + max(0.5 * target_s - _SLACK_S, _SLACK_S)).clip(
            firsts + 1
        )
        while len(ends):
            firsts, ends = firsts[ends < len(self.seconds)], ends[ends < len(self.seconds)]
            spans_s = self.seconds[ends] - self.seconds[firsts]
            firsts, ends, spans_s = (each[spans_s <= 1.5 * target_s + _SLACK_S] for each in (firsts, ends, spans_s))
            peaks += [((self.kilobits[ends] - self.kilobits[firsts]) / spans_s).max()] if len(ends) else []
            ends = ends + 1
        return float(max(peaks, default=self.average_kbps))

    def buffered_kbps(self, buffer_s: float) -> float:
        """The least rate at which, from any segment and after `buffer_s` of waiting, each arrives before it ends."""
        rate = 0.0
        while True:  # Each round moves to the stretch that is furthest behind at the last rate.
            behind = self.kilobits - rate * self.seconds
            end = int((behind - np.minimum.accumulate(behind)).argmax())
            first = int(behind[: end + 1].argmin())
            span_s = max(self.seconds[end] - self.seconds[first] + buffer_s, _SLACK_S)
            if (needed := float((self.kilobits[end] - self.kilobits[first]) / span_s)) <= rate:
                return rate
            rate = needed


def kbps(bits_per_second: str | int | None) -> float | None:
    if not 0 <= (rate := float(str(bits_per_second or 0))) < 1e12:
        raise ValueError(f"it declares a bandwidth of {rate:g}")
    return rate / 1000 or None
