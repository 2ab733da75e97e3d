"""Which shift in time the pictures support, frame by frame.

Each frame of the encode votes against the shifts at which it looks clearly unlike the reference. The cheapest
path through those votes pays a price for every change of shift, so it stays put through still, repetitive
and badly coded scenes, where no shift is clearly better.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jldvideo.media.pairing.track import Track

SEARCH_S = 6.0
CHUNK = 128
LEAN = 0.45  # A frame is on screen from this share of an interval before its time, which absorbs rounding.
_NOISE = 1e-6  # Signatures this close are equal.
_UNRELATED = 0.3  # Signatures this far apart show different pictures.
_DOUBT = 0.1  # In log cost: a smaller advantage is no evidence.
_STRONGEST_VOTE = 4.0
SLIP_PRICE = 3.0
_EDGE_PRICE = 1.2  # For a start, or an end, that does not line up.


@dataclass(frozen=True)
class TimeMap:
    """A hypothesis of how the two files' frames relate. A shift is a whole number of `step`s."""

    reference: np.ndarray
    distorted: np.ndarray
    reference_interval: float
    distorted_interval: float
    step: float
    reach: int  # Steps in SEARCH_S.

    @classmethod
    def by_index(cls, reference: Track, distorted: Track) -> "TimeMap":
        reach = min(round(SEARCH_S / reference.frame_s), 1500)
        return cls(np.arange(len(reference)), np.arange(len(distorted)), 1, 1, 1, max(reach, 30))

    @classmethod
    def by_time(cls, reference: Track, distorted: Track) -> "TimeMap":
        # A rate conversion picks frames by a phase finer than one frame.
        steps = 10
        reach = cls.by_index(reference, distorted).reach * steps
        intervals = reference.frame_s, distorted.frame_s
        return cls(reference.times, distorted.times, *intervals, reference.frame_s / steps, reach)

    def shown(self, frames: np.ndarray, shifts: np.ndarray | int) -> np.ndarray:
        """The reference frame for each encoded one: -1 before its start, and its length after its end."""
        lean = LEAN * min(self.reference_interval, self.distorted_interval)
        times = self.distorted[frames] + shifts * self.step + lean
        ended = times >= self.reference[-1] + self.reference_interval
        return np.searchsorted(self.reference, times, "right") - 1 + ended


class Run(NamedTuple):
    start: int
    stop: int
    shift: int


def cell_weights(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Only places that move in both files tell the time; logos and still backgrounds would drown them."""
    motion = np.minimum(ours.var(0), theirs.var(0)) + _NOISE / 100
    weights = motion / (motion + motion.mean())
    return weights / weights.sum()


def costs(reference: Track, distorted: Track, frames: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The log squared distance from each encoded frame to each of its row of candidate reference frames."""
    inside = candidates.clip(0, len(reference) - 1)
    first = inside.min()
    used = np.zeros(inside.max() - first + 1, bool)
    used[inside - first] = True
    ours, theirs = distorted.signatures(frames), reference.signatures(np.flatnonzero(used) + first)
    weights = cell_weights(ours, theirs)
    squared = (ours**2 @ weights)[:, None] + theirs**2 @ weights - 2 * (ours * weights) @ theirs.T
    found = np.take_along_axis(np.log(squared.clip(min=0) + _NOISE), (used.cumsum() - 1)[inside - first], 1)
    return np.where(inside == candidates, found, np.minimum(found, np.log(_UNRELATED)))


def cheapest_path(reference: Track, distorted: Track, time_map: TimeMap) -> tuple[list[Run], float]:
    """Runs of constant shift, and their total price."""
    count = len(distorted)
    shifts = np.arange(-time_map.reach, time_map.reach + 1)
    nearest_first = 1e-6 * np.abs(shifts) / time_map.reach
    totals = np.where(shifts == 0, 0, _EDGE_PRICE) + nearest_first
    entered = np.zeros(len(shifts), int)
    leaders = np.zeros((count, 2), int)  # After each frame: the best shift, and where its run began.
    best = time_map.reach
    for frames in np.array_split(np.arange(count), -(-count // CHUNK)):
        if frames[0] - entered[best] >= 2 * CHUNK and best != time_map.reach:
            # Follow a settled shift, so that slips may add up to more than the search's reach.
            moved = np.arange(len(shifts)) + best - time_map.reach
            kept = moved.clip(0, len(shifts) - 1)
            totals, entered = np.where(kept == moved, totals[kept], np.inf), entered[kept]
            shifts, best = shifts + best - time_map.reach, time_map.reach
        found = costs(reference, distorted, frames, time_map.shown(frames[:, None], shifts))
        votes = (found - found.min(1, keepdims=True) - _DOUBT).clip(0, _STRONGEST_VOTE)
        for frame, vote in zip(frames, votes, strict=True):
            by_slip = nearest_first + (totals[best] + SLIP_PRICE)
            entered[by_slip < totals] = frame
            totals = np.minimum(totals, by_slip) + vote
            best = int(totals.argmin())
            leaders[frame] = shifts[best], entered[best]
    last = time_map.shown(np.array(count - 1), shifts)
    spare = time_map.reference[-1] - time_map.reference[last.clip(0, len(reference) - 1)]
    totals += _EDGE_PRICE * ((last == len(reference)) | (spare >= time_map.distorted_interval * 0.9))
    best = int(totals.argmin())
    runs = [Run(int(entered[best]), count, int(shifts[best]))]
    while runs[-1].start:
        shift, start = leaders[runs[-1].start - 1].tolist()
        runs.append(Run(start, runs[-1].start, shift))
    return runs[::-1], float(totals[best])
