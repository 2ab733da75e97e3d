"""The two ways in which frames can correspond: in order, or by their timestamps. Either holds up to a shift."""

from dataclasses import dataclass

import numpy as np

from jldvideo.media.pairing.track import Track

LEAN = 0.45  # A frame is on screen from this share of an interval before its time, which absorbs rounding.
_PHASES = 10  # A rate conversion picks frames by a phase finer than one frame.
_PLAY = 1.6  # FFmpeg's rate conversion lets a frame stray by over one interval before it drops or repeats one.
_SWING = 1.5  # Times the play: from the latest that it shows a frame to the earliest.


@dataclass(frozen=True)
class TimeMap:
    """Both files' frames on one axis, in frames or in seconds. A shift is a whole number of `step`s."""

    reference: np.ndarray
    distorted: np.ndarray
    reference_interval: float
    distorted_interval: float
    reference_end: float
    step: float
    second: float  # On this axis.
    play: float = 0  # How far from its place a frame may lie without that being a slip.

    @classmethod
    def by_order(cls, reference: Track, distorted: Track) -> TimeMap:
        second = np.clip(1 / reference.usual_s, 5, 250)
        return cls(np.arange(len(reference)), np.arange(len(distorted)), 1, 1, len(reference), 1, second)

    @classmethod
    def by_time(cls, reference: Track, distorted: Track, reference_s: float | None = None) -> TimeMap:
        """`reference_s` is the length in its header, which alone says how long a variable rate's last frame shows."""
        times, interval = reference.times, reference.usual_s
        end = max(times[-1] + interval, 0 if reference.steady else reference_s or 0)
        second = cls.by_order(reference, distorted).second * interval
        play = _PLAY * max(interval, distorted.frame_s, distorted.usual_s)
        return cls(times, distorted.times, interval, distorted.usual_s, end, interval / _PHASES, second, play)

    @property
    def end_shift(self) -> int:
        """That at which both files end together."""
        return round((self.reference_end - self.distorted[-1] - self.distorted_interval) / self.step)

    def steps(self, length: float) -> int:
        return round(length / self.step)

    def is_level(self, one: np.ndarray | int, other: int, margin: float = 0) -> np.ndarray | np.bool:
        """Whether two shifts differ by no slip, or by one within `margin`."""
        return np.abs(one - other) * self.step <= _SWING * self.play + margin

    def shown(self, frames: np.ndarray, shifts: np.ndarray | int) -> np.ndarray:
        """The reference frame for each encoded one: -1 before its start, and its length after its end."""
        lean = LEAN * min(self.reference_interval, self.distorted_interval)
        times = self.distorted[frames] + shifts * self.step + lean
        return np.searchsorted(self.reference, times, "right") - 1 + (times >= self.reference_end)

    def within_play(self, frames: np.ndarray, shifts: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The first and last reference frame that each encoded one may show."""
        play, last = self.steps(self.play), len(self.reference) - 1
        return self.shown(frames, shifts - play).clip(0, last), self.shown(frames, shifts + play).clip(0, last)
