"""Which shift in time the pictures support, frame by frame.

Each frame of the encode votes against the shifts at which it looks clearly unlike the reference. The cheapest
path through those votes pays a price for every change of shift, so it stays put through still, repetitive
and badly coded scenes, where no shift is clearly better. It may pass over frames of either file, but never goes
back in the reference, so a shot that is used twice cannot lead it astray.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jldvideo.media.pairing.fit import DOUBT, UNRELATED, UNRELATED_COST, chunks, cost_table, fit_of
from jldvideo.media.pairing.shifts.search import Index, Search
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import Track

SLIP_PRICE = 3.0
EDGE_PRICE = 1.2  # For a start, or an end, that does not line up.
_HIGHEST_COST: float = np.log(UNRELATED * 1.5)
_STRONGEST_VOTE = 4.0
_PLAY_VOTE = 0.5  # Against a shift at which a frame fits only within the map's play.
_LEAST_IDLE_VOTE = 0.3  # Against passing over a frame.
_NEAR_S = 5.2  # Every shift this close to the standing one is tried. Others have to be found by a search.
_AROUND_HITS = 8  # Frames.
_MOST_HITS = 12
_BUCKET = 8  # Reference frames that count as one place. A path may step back by one, as over a repeated frame.


class Run(NamedTuple):
    start: int
    stop: int
    shift: int


class _Path(NamedTuple):
    last: Run
    before: _Path | None


class _Votes(NamedTuple):
    """For one chunk of the encode's frames."""

    frames: np.ndarray
    shifts: np.ndarray  # Rising.
    shown: np.ndarray  # By frame and shift,
    against: np.ndarray  # likewise.
    against_idling: np.ndarray  # By frame.


def cheapest_path(
    reference: Track, distorted: Track, time_map: TimeMap, index: Index, limit: float = np.inf
) -> tuple[list[Run], float]:
    """Runs of constant shift, and their total price; no runs, once that is sure to pass `limit`."""
    search, paths = Search(index, time_map), _Paths(len(reference))
    for frames in chunks(np.arange(len(distorted))):
        shifts = _shifts_to_try(reference, distorted, time_map, search, frames, paths.leading_shift)
        paths.extend(_votes(reference, distorted, time_map, frames, shifts))
        if paths.least_price > limit:
            return [], np.inf
    return paths.finish(time_map)


def _shifts_to_try(
    reference: Track, distorted: Track, time_map: TimeMap, search: Search, frames: np.ndarray, standing: int
) -> np.ndarray:
    reach, count = time_map.steps(_NEAR_S * time_map.second), len(reference)
    near = np.arange(standing - reach, standing + reach + 1)
    hits = [0, time_map.end_shift]
    if time_map.shown(frames[-1], standing - reach) > 0 or time_map.shown(frames[0], standing + reach) < count - 1:
        shown = time_map.shown(frames, standing).clip(0, count - 1)
        fit = fit_of(reference, distorted, frames, shown)
        # Bad coding raises doubts too. Where the files end together, a search takes more than that.
        if fit.doubted.any() and (fit.foreign.any() or not time_map.is_level(standing, time_map.end_shift)):
            hits += search.shifts(frames[fit.doubted], standing)
    # Each place costs a chunk of the reference's signatures, so only those that were hit most are tried.
    width = time_map.steps(_AROUND_HITS * time_map.reference_interval + time_map.play)
    _, firsts, counts = np.unique(np.array(hits) // width, return_index=True, return_counts=True)
    places = np.array(hits)[firsts[np.argsort(-counts, kind="stable")[:_MOST_HITS]]]
    around = np.append(places, hits[:2])[:, None] + np.arange(-width, width + 1)
    return np.union1d(near, around)


def _votes(reference: Track, distorted: Track, time_map: TimeMap, frames: np.ndarray, shifts: np.ndarray) -> _Votes:
    shown = time_map.shown(frames[:, None], shifts)
    inside = shown.clip(0, len(reference) - 1)
    first, last = time_map.within_play(frames[:, None], shifts) if time_map.play else (inside, inside)
    origin, length = first.min(), last.max() - first.min() + 2
    opened, closed = (np.bincount((each - origin).ravel(), minlength=length) for each in (first, last + 1))
    used = (opened - closed).cumsum() > 0
    table = cost_table(distorted.signatures(frames), reference.signatures(np.flatnonzero(used) + origin))
    cells = used.cumsum() - 1, np.arange(len(frames))[:, None] * table.shape[1]

    def cell(originals: np.ndarray) -> np.ndarray:
        return cells[0][originals - origin] + cells[1]

    found = table.ravel()[cell(inside)]
    found = np.where(inside == shown, found, found.clip(max=UNRELATED_COST))
    fair = np.minimum(table.min(1, keepdims=True), _HIGHEST_COST) + DOUBT
    against = (found - fair).clip(0, _STRONGEST_VOTE)
    if time_map.play:
        spans = np.stack([cell(first), cell(last) + 1], -1).ravel()
        best = np.minimum.reduceat(np.append(table, 0), spans)[::2].reshape(shown.shape)
        against = np.minimum(against, (best - fair).clip(min=0) + _PLAY_VOTE)
    # Passing over a frame is a little better than pairing it at random, and far better if it is nowhere to be found.
    at_random = np.minimum(np.median(table, 1), _HIGHEST_COST) - fair[:, 0]
    return _Votes(frames, shifts, shown, against, (0.75 * at_random.clip(0, _STRONGEST_VOTE)).clip(_LEAST_IDLE_VOTE))


class _Paths:
    """The cheapest paths through the frames so far: one in a run of each shift, and one at rest in each bucket."""

    def __init__(self, reference_frames: int) -> None:
        self._shifts, self._prices = np.zeros(1, int), np.zeros(1)
        self._starts, self._before = np.zeros(1, int), np.full(1, None)
        # Resting paths pass over every frame, so their prices are kept less the sum of those votes.
        self._idled = 0.0
        self._resting = np.full(reference_frames // _BUCKET + 3, None)
        self._resting_prices = np.full(len(self._resting), np.inf)
        self._resting_prices[0] = EDGE_PRICE - SLIP_PRICE
        self._frames = 0

    @property
    def leading_shift(self) -> int:
        leader = self._resting[self._resting_prices.argmin()]
        return leader.last.shift if leader else 0

    @property
    def least_price(self) -> float:
        return float(self._resting_prices.min() + self._idled)

    def extend(self, votes: _Votes) -> None:
        shifts, buckets = votes.shifts, votes.shown // _BUCKET + 1
        known = np.searchsorted(self._shifts, shifts).clip(max=len(self._shifts) - 1)
        prices = np.where(self._shifts[known] == shifts, self._prices[known], np.inf)
        starts, before = self._starts[known], self._before[known]
        slip = SLIP_PRICE + 1e-9 * np.abs(shifts - self.leading_shift)  # Of equal slips, the shortest.

        # Only the buckets that this chunk touches take part, each with the best path that has not gone past it.
        touched = np.bincount(buckets.ravel(), minlength=len(self._resting)) > 0
        touched[1:] |= touched[:-1].copy()
        sources = _best_so_far(self._resting_prices)[touched]
        resting, resting_prices = self._resting[sources], self._resting_prices[sources]
        for frame, places, against, idling in zip(
            votes.frames.tolist(), (touched.cumsum() - 1)[buckets], votes.against, votes.against_idling, strict=True
        ):
            sources = _best_so_far(resting_prices)[places + 1]
            by_slip = resting_prices[sources] + self._idled + slip
            slips = np.flatnonzero(by_slip < prices)
            starts[slips], before[slips] = frame, resting[sources[slips]]
            prices = np.minimum(prices, by_slip) + against
            self._idled += idling
            leads = (prices == np.minimum.accumulate(prices)) & (prices - self._idled < resting_prices[places])
            for place, at in dict(zip(places[leads].tolist(), np.flatnonzero(leads).tolist(), strict=True)).items():
                resting[place] = _Path(Run(int(starts[at]), frame + 1, int(shifts[at])), before[at])
                resting_prices[place] = prices[at] - self._idled
        self._resting[touched], self._resting_prices[touched] = resting, resting_prices
        self._shifts, self._prices, self._starts, self._before = shifts, prices, starts, before
        self._frames += len(votes.frames)

    def finish(self, time_map: TimeMap) -> tuple[list[Run], float]:
        prices = self._prices + EDGE_PRICE * ~time_map.is_level(self._shifts, time_map.end_shift)
        at = prices.argmin()
        path = _Path(Run(int(self._starts[at]), self._frames, int(self._shifts[at])), self._before[at])
        if prices[at] > self.least_price + EDGE_PRICE + DOUBT:
            path = self._resting[self._resting_prices.argmin()]
        return list(_runs(path))[::-1], min(float(prices[at]), self.least_price + EDGE_PRICE)


def _best_so_far(prices: np.ndarray) -> np.ndarray:
    """For each position, that of the least price up to it."""
    return np.maximum.accumulate(np.where(prices == np.minimum.accumulate(prices), np.arange(len(prices)), 0))


def _runs(path: _Path | None) -> Iterator[Run]:
    while path:
        yield path.last
        path = path.before
