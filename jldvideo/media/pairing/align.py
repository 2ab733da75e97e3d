"""The true pairing of two videos' frames: timestamps propose it, and the pictures confirm or correct it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jldvideo.media.pairing.fit import CHUNK, CLEARLY, DOUBT, MARGIN, UNRELATED, Fit, chunks, costs, fit_of
from jldvideo.media.pairing.shifts.ending import ending_together
from jldvideo.media.pairing.shifts.matching import EDGE_PRICE, SLIP_PRICE, Run, cheapest_path
from jldvideo.media.pairing.shifts.proof import proven
from jldvideo.media.pairing.shifts.rhythm import correlations, in_rhythm
from jldvideo.media.pairing.shifts.search import Index
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import JITTER_S, Track

UNMATCHED = -1
_REPLACED_COST: float = np.log(2 * UNRELATED)  # Past this, a frame at an edit may be of other content.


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


def align(
    reference: Track, distorted: Track, trust_times: bool, reference_s: float | None = None
) -> tuple[Pairing, Fit]:
    """The pairing, and how well it fits.

    `trust_times` says which of timestamps and order stands when the pictures favour neither. `reference_s` is the
    length in the reference's header.
    """
    frames = np.arange(len(distorted))
    unmoved = [Run(0, len(distorted), 0)]
    if len(reference) == len(distorted):
        fit = fit_of(reference, distorted, frames, frames)
        fits = not fit.doubted.any() and fit.best_case_for_a_slip < 2 * EDGE_PRICE
        if fits and in_rhythm(reference, distorted, TimeMap.by_order(reference, distorted), unmoved) == unmoved:
            return by_index(reference, distorted), fit
    time_map, runs = _best_map(reference, distorted, trust_times, reference_s)
    runs = in_rhythm(reference, distorted, time_map, proven(reference, distorted, time_map, runs) or unmoved)
    runs = ending_together(reference, distorted, time_map, runs)
    shifts, inserted, edits = _joined(reference, distorted, time_map, runs)
    matched, shown = _paired(reference, distorted, time_map, frames[~inserted], shifts[~inserted])
    if not len(matched):
        return by_index(reference, distorted), fit_of(reference, distorted, frames[:1], frames[:1])
    reference_of = np.full(len(distorted), UNMATCHED)
    reference_of[matched] = shown
    dropped = _dropped(time_map, matched, shown, edits)
    pairing = Pairing(reference_of, dropped, np.flatnonzero(inserted).tolist(), by_time=bool(time_map.play))
    return pairing, fit_of(reference, distorted, matched, shown)


def _best_map(
    reference: Track, distorted: Track, trust_times: bool, reference_s: float | None
) -> tuple[TimeMap, list[Run]]:
    """Order or timestamps. The likelier stands unless the other is cheaper by a slip."""
    maps = [TimeMap.by_order(reference, distorted), TimeMap.by_time(reference, distorted, reference_s)]
    drift = abs(reference.frame_s / distorted.frame_s - 1) * len(distorted)
    if reference.steady and distorted.steady and drift < 0.3:
        del maps[1]  # They are one and the same.
    elif trust_times and len(reference) != len(distorted):
        maps.reverse()
    index = Index(reference, distorted)
    runs, price = cheapest_path(reference, distorted, maps[0], index)
    if maps[1:] and price > SLIP_PRICE:
        other_runs, other_price = cheapest_path(reference, distorted, maps[1], index, price - SLIP_PRICE)
        if other_price < price - SLIP_PRICE:
            return maps[1], other_runs
    return maps[0], runs


def _joined(
    reference: Track, distorted: Track, time_map: TimeMap, runs: list[Run]
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each frame's shift, whether it is inserted, and the first frame after each edit."""
    shifts, inserted = np.full(len(distorted), runs[0].shift), np.zeros(len(distorted), bool)
    edits, changes, earliest = [], [], 0
    for before, after in pairwise(runs):
        if before.shift == after.shift:
            continue  # Whatever lay between them is damage, and is scored.
        is_edit = not time_map.is_level(before.shift, after.shift)
        start, earliest = _gap(reference, distorted, time_map, before, after, earliest, is_edit)
        inserted[start:earliest] = True
        changes.append((start, after.shift))
        edits += [earliest] * is_edit
    for (start, shift), (stop, _) in pairwise([*changes, (len(distorted), 0)]):
        shifts[start:stop] = shift
    return shifts, inserted, edits


def _gap(
    reference: Track, distorted: Track, time_map: TimeMap, before: Run, after: Run, earliest: int, is_edit: bool
) -> tuple[int, int]:
    """The encode's frames that belong to neither of two runs, as a range. After a plain cut, it is empty."""
    times = time_map.distorted
    extra = max((before.shift - after.shift) * time_map.step - 0.7 * time_map.distorted_interval, 0) * is_edit
    start = max(before.start + 1, np.searchsorted(times, times[before.stop - 1] - extra) - CHUNK // 4, earliest)
    stop = min(after.stop, np.searchsorted(times, times[after.start] + extra) + CHUNK // 4)
    frames = np.arange(start, stop)
    # For each frame that the gap may start at, where it ends at the earliest.
    ends = np.searchsorted(times, times[frames] + extra) - start
    if not len(ends := ends[ends < len(frames)]):
        start = min(start, len(times) - 1)
        return int(start), int(np.searchsorted(times, times[start] + extra))
    shown = time_map.shown(frames[:, None], np.array([before.shift, after.shift]))
    held = np.full((len(frames), 1), time_map.shown(np.array(before.stop - 1), before.shift))
    found = costs(reference, distorted, frames, np.hstack([shown, held]))
    # The inserted frames are those that fit neither side, however well or badly they are coded.
    misfits = found[:, :2] - correlations(reference, distorted, frames, shown)
    sums = np.vstack([[0, 0], misfits.cumsum(0)])
    totals = sums[: len(ends), 0] - sums[ends, 1]
    # Of two copies of a frame the second is the inserted one, whichever is coded better.
    first = int(np.flatnonzero(totals <= totals.min() + CLEARLY * bool(extra))[-1])
    last = int(ends[first])
    # An edit may put other pictures in place of what it takes out. A frozen picture is not one of those.
    nearer = found[:, :2].clip(max=found[:, 2:])
    unlike = (nearer > _REPLACED_COST) & is_edit
    early, late = unlike.T & [fit_of(reference, distorted, frames, side).foreign for side in shown.T]
    while first and early[first - 1]:
        first -= 1
    while last < len(frames) and late[last]:
        last += 1
    return int(start + first), int(start + last)


def _paired(
    reference: Track, distorted: Track, time_map: TimeMap, frames: np.ndarray, shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `frames` that the reference has, and its frame for each."""
    due = time_map.shown(frames, shifts)
    shown = due.clip(0, len(reference) - 1)
    # FFmpeg's rate conversion keeps its first frames as they come, before it falls into its stride.
    early = (due < 0) & (time_map.shown(frames, shifts + 2 * time_map.steps(time_map.play)) >= 0)
    if early.any():
        early[early] = ~fit_of(reference, distorted, frames[early], shown[early]).foreign
    kept = (due == shown) | early
    frames, shifts, early = frames[kept], shifts[kept], early[kept]
    # One pass reads both files forwards only.
    shown = _settled(reference, distorted, time_map, frames, shifts, np.maximum.accumulate(shown[kept]))
    held = early & (np.diff(shown, append=-1) == 0)
    return frames[~held], shown[~held]


def _settled(
    reference: Track, distorted: Track, time_map: TimeMap, frames: np.ndarray, shifts: np.ndarray, shown: np.ndarray
) -> np.ndarray:
    """`shown`, with each frame moved to the neighbour that it was clearly made from, unless that hides a freeze."""
    if not len(frames):
        return shown
    if time_map.play:
        first, last = time_map.within_play(frames, shifts)
    else:
        before, after = np.append(-1, shown[:-1]), np.append(shown[1:], len(reference))
        first, last = np.maximum(before + 1, shown - MARGIN), np.minimum(after - 1, shown + MARGIN)
    first, last = np.minimum(first, shown), np.maximum(last, shown)
    best, gains = shown.copy(), np.zeros(len(frames))
    for at in chunks(np.flatnonzero(last > first)):
        reach = np.arange(1, max((last - shown)[at].max(), (shown - first)[at].max()) + 2)
        nearest_first = np.append(0, np.stack([-reach, reach], 1))
        candidates = (shown[at, None] + nearest_first).clip(first[at, None] - 1, last[at, None] + 1)
        found = costs(reference, distorted, frames[at], candidates.clip(0, len(reference) - 1))
        choice = (found + 1e-3 * np.abs(nearest_first)).argmin(1)
        best[at], gains[at] = candidates[np.arange(len(at)), choice], found[:, 0] - found.min(1)
    gains[(best < first) | (best > last)] = 0  # It was made from none of them, and is frozen or damaged.
    # Timestamps that wander, or are often wrong, deserve little trust.
    loose = time_map.play and (not reference.steady or np.mean(gains > CLEARLY) > 0.1)
    moved = gains > (2 * DOUBT if loose else CLEARLY)
    ceiling = np.minimum.accumulate(np.where(moved, best, len(reference))[::-1])[::-1]
    settled = np.where(moved, best, shown.clip(max=ceiling))
    settled = np.maximum.accumulate(settled)
    if not reference.steady and time_map.play:
        return settled
    # A conversion between steady rates shows each frame only so often. More than that is a freeze.
    showings = np.ceil((time_map.reference_interval - JITTER_S) / time_map.distorted_interval).clip(1)
    repeats = np.arange(len(frames)) - np.searchsorted(settled, settled)
    # But rounded timestamps make it repeat one too, which is then less than an encoded frame behind.
    behind = (shown - settled) * time_map.reference_interval > time_map.distorted_interval - JITTER_S
    frozen = (repeats >= showings) & (behind | (not time_map.play))
    if showings > 1:  # At a higher rate they make it show one once more and skip the next, which is lost motion.
        frozen &= np.bincount(settled)[settled] > showings + 1
    settled = np.where(frozen, settled.clip(min=shown), settled)
    return np.maximum.accumulate(settled)


def _dropped(time_map: TimeMap, frames: np.ndarray, shown: np.ndarray, edits: list[int]) -> list[int]:
    """The reference's frames that edits took out. A lower rate skips frames all along, and those are not listed."""
    positions = np.searchsorted(frames, edits) if time_map.play else np.flatnonzero(np.diff(shown) > 1) + 1
    stride = max(round(time_map.distorted_interval / time_map.reference_interval), 1)
    inside = np.unique(positions[(positions > 0) & (positions < len(frames))])
    return [frame for at in inside for frame in range(shown[at - 1] + stride, shown[at])]
