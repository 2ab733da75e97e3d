"""The true pairing of two videos' frames: timestamps propose it, and the pictures confirm or correct it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jldvideo.media.pairing.matching import CHUNK, SLIP_PRICE, Run, TimeMap, cell_weights, cheapest_path, costs
from jldvideo.media.pairing.track import Track

UNMATCHED = -1
_FOLLOWS = 0.3  # An encode follows the reference if it has at least this share of its motion.
_WITNESSES = 3  # Frames that must speak for a slip; black ones cannot.
_SHARP = 0.5  # A faithful copy gains all of the distance between two frames; a blend of both gains none.
_CLEARLY = np.log(2)
_BOUNDARY_FRAMES = 4 * CHUNK


@dataclass(frozen=True)
class Pairing:
    reference_of: np.ndarray  # For each encoded frame, its reference frame or UNMATCHED.
    dropped: list[int]
    inserted: list[int]
    by_time: bool

    @property
    def matched(self) -> np.ndarray:
        return np.flatnonzero(self.reference_of != UNMATCHED)

    @property
    def offset(self) -> int:
        first = int(self.matched[0])
        return int(self.reference_of[first]) - first


def by_index(reference: Track, distorted: Track) -> Pairing:
    frames = np.arange(len(distorted))
    return Pairing(np.where(frames < len(reference), frames, UNMATCHED), [], [], by_time=False)


def align(reference: Track, distorted: Track, trust_times: bool) -> Pairing:
    """`trust_times` says which of timestamps and order stands when the pictures favour neither."""
    time_map, timed = TimeMap.by_index(reference, distorted), TimeMap.by_time(reference, distorted)
    runs, price = cheapest_path(reference, distorted, time_map)
    if not _in_step(timed):
        timed_runs, timed_price = cheapest_path(reference, distorted, timed)
        favour_order = not trust_times or len(reference) == len(distorted)
        if timed_price < price + (-SLIP_PRICE if favour_order else SLIP_PRICE):
            time_map, runs = timed, timed_runs
    runs = _proven(reference, distorted, time_map, runs) or [Run(0, len(distorted), 0)]
    shifts = np.full(len(distorted), runs[0].shift)
    dropped: list[int] = []
    inserted: list[int] = []
    earliest = 0
    for before, after in pairwise(runs):
        if before.shift == after.shift:
            continue  # Whatever lay between them is damage, and is scored.
        slip = int(abs(after.shift - before.shift) * time_map.step / time_map.distorted_interval + 0.3)
        extra = slip if after.shift < before.shift else 0
        at = _boundary(reference, distorted, time_map, before, after, extra, earliest)
        shifts[at:] = after.shift
        inserted += range(at, min(at + extra, len(distorted)))
        if slip and not extra:
            lost_from, lost_to = time_map.shown(np.array([at, at]), np.array([before.shift, after.shift]))
            dropped += range(max(lost_from, 0), lost_to)
        earliest = min(at + extra, len(distorted) - 1)
    shown = time_map.shown(np.arange(len(distorted)), shifts)
    shown[(shown < 0) | (shown >= len(reference))] = UNMATCHED
    shown[inserted] = UNMATCHED
    if time_map is timed:
        _settle_neighbours(reference, distorted, shown)
    # One pass reads both files forwards only.
    shown = np.where(shown == UNMATCHED, UNMATCHED, np.maximum.accumulate(shown))
    return Pairing(shown, dropped, inserted, by_time=time_map is timed)


def _in_step(time_map: TimeMap) -> bool:
    """Whether pairing by time and by order are one and the same."""
    return all(
        np.allclose(
            times - time_map.reference[0], np.arange(len(times)) * time_map.reference_interval, 0, time_map.step * 3
        )
        for times in (time_map.reference, time_map.distorted)
    )


def _proven(reference: Track, distorted: Track, time_map: TimeMap, runs: list[Run]) -> list[Run]:
    """The runs that the pictures clearly bear out. Frames of the others keep a neighbouring run's shift."""
    proven: list[Run] = []
    for run in runs:
        frames = np.arange(run.start, run.stop)
        shown = time_map.shown(frames, run.shift)
        frames = frames[(shown >= 0) & (shown < len(reference))]
        if len(frames) < 2:
            continue
        frames = frames[:: -(-len(frames) // (2 * CHUNK))]
        shown, standing = time_map.shown(frames, run.shift), proven[-1].shift if proven else 0
        ours, theirs = distorted.signatures(frames), reference.signatures(shown)
        # A frozen picture matches some shift too, but does not move with the reference.
        motion = theirs - theirs.mean(0)
        if np.vdot(ours, motion) <= _FOLLOWS * np.vdot(motion, motion) + 1e-9:
            continue
        rivals = [reference.signatures(each) for each in (time_map.shown(frames, standing), shown - 1, shown + 1)]
        if run.shift == standing or _beats(ours, theirs, rivals):
            proven.append(run)
    return proven


def _beats(ours: np.ndarray, theirs: np.ndarray, rivals: list[np.ndarray]) -> bool:
    """Whether `theirs` are the true frames, rather than the standing ones (the first rival) or their neighbours.

    A starved encoder lags behind slow motion, and so leans towards earlier frames; but only a little, and without
    the detail that tells one frame from the next.
    """
    weights = cell_weights(ours, theirs)

    def distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.square(one - other) @ weights

    own, standing = distances(ours, theirs), distances(ours, rivals[0])
    if np.count_nonzero((own < 0.9 * standing) & (ours.var(1) > 0.1)) < _WITNESSES:
        return False
    sharp = all((distances(ours, rival) - own).sum() > _SHARP * distances(theirs, rival).sum() for rival in rivals)
    return sharp or bool(standing.sum() > own.sum() * np.exp(_CLEARLY))


def _boundary(
    reference: Track, distorted: Track, time_map: TimeMap, before: Run, after: Run, extra: int, earliest: int
) -> int:
    """The first frame that no longer has the earlier shift; `extra` inserted frames start there."""
    start = max(before.start + 1, before.stop - extra - CHUNK // 4, earliest)
    stop = min(after.stop, after.start + extra + CHUNK // 4, start + extra + _BOUNDARY_FRAMES)
    if stop - start <= extra:
        return start
    frames = np.arange(start, stop)
    found = costs(reference, distorted, frames, time_map.shown(frames[:, None], np.array([before.shift, after.shift])))
    # The inserted frames are those that fit neither side, however well or badly they are coded.
    sums = np.vstack([[0, 0], found.cumsum(0)])
    totals = sums[: len(sums) - extra, 0] - sums[extra:, 1]
    # Of two copies of a frame the second is the inserted one, whichever is coded better.
    slack = _CLEARLY if extra else 0
    return start + int(np.flatnonzero(totals <= totals.min() + slack)[-1])


def _settle_neighbours(reference: Track, distorted: Track, shown: np.ndarray) -> None:
    """A rate conversion may take a neighbour of the frame that its timestamps name; move only where that is clear."""
    matched = np.flatnonzero(shown != UNMATCHED)
    steps = np.array([0, -1, 1])
    last = -1
    for frames in np.array_split(matched, -(-len(matched) // CHUNK)) if len(matched) else []:
        candidates = (shown[frames, None] + steps).clip(0, len(reference) - 1)
        found = costs(reference, distorted, frames, candidates)
        found[:, 0] -= _CLEARLY
        for frame, row, choice in zip(frames, candidates, found.argmin(1), strict=True):
            # Falling back onto the frame before would hide a freeze.
            if row[choice] > last or choice == 0 or distorted.frame_s < 0.99 * reference.frame_s:
                shown[frame] = row[choice]
            last = shown[frame]
