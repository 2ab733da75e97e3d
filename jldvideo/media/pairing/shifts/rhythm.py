"""Slips of a few frames that heavy coding hides, found by the rhythm of the motion.

In a starved encode of slow motion, each frame is about as far from its source as from the next one. Yet the jolts of
that motion, its second differences in time, are unlike from one frame to the next, and some of each survives coding.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from jldvideo.media.pairing.fit import CHUNK, MARGIN, NOISE, chunks
from jldvideo.media.pairing.shifts.matching import Run
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import Track

REACH = 4  # Reference frames on each side. The pictures themselves show a longer slip.
_SECOND_DIFFERENCE = np.array([1.0, -2.0, 1.0])
_SLIP_PRICE = 0.5  # In correlations, summed over frames.
_LEAST_CORRELATION = 0.03  # Two encoders' own patterns of frame types can agree a little by chance.
_PEAK = 2  # Times the correlation at any other shift. Stutter and periodic motion fit several.
_WITNESSES = 16  # Frames.
_SURE, LIKELY = 5.0, 3.5  # Standard errors.


def correlations(reference: Track, distorted: Track, frames: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Of the jolts of consecutive `frames` with those of each column of the reference's. The two ends have none."""
    found, shown = np.zeros(shown.shape), shown.clip(0, len(reference) - 1)
    for at in chunks(np.arange(1, len(frames) - 1), CHUNK // 2):
        triples = np.stack([shown[at - 1], shown[at], shown[at + 1]], -1)
        used, columns = np.unique(triples, return_inverse=True)
        originals, encoded = reference.signatures(used), distorted.signatures(frames[at[0] - 1 : at[-1] + 2])
        jolts = np.diff(encoded, 2, axis=0)
        # From products of whole signatures, so that the work does not grow with the number of columns.
        across, within = jolts @ originals.T, originals @ originals.T
        shared = across[np.arange(len(at))[:, None, None], columns] @ _SECOND_DIFFERENCE
        theirs = within[columns[..., None], columns[..., None, :]] @ _SECOND_DIFFERENCE @ _SECOND_DIFFERENCE
        ours, floor = np.einsum("ij,ij->i", jolts, jolts), NOISE * jolts.shape[1]
        powers = (ours[:, None] + floor) * (theirs + floor)
        found[at] = shared / np.sqrt(powers)
    return found


def in_rhythm(reference: Track, distorted: Track, time_map: TimeMap, runs: list[Run]) -> list[Run]:
    """`runs`, split and moved where the rhythm clearly says so."""
    result: list[Run] = []
    for shift, group in groupby(runs, lambda run: run.shift):
        same = list(group)
        frames = np.arange(first := same[0].start, same[-1].stop)
        shifts = shift + np.arange(-REACH, REACH + 1) * time_map.steps(time_map.reference_interval)
        table = correlations(reference, distorted, frames, time_map.shown(frames[:, None], shifts))
        slips = _proven(table, time_map.is_level(shifts, time_map.end_shift))
        parts = [Run(first + start, first + stop, int(shifts[REACH + slip])) for start, stop, slip in slips]
        result += parts if any(part.shift != shift for part in parts) else same
    return result


def out_of_rhythm(reference: Track, distorted: Track, shown: np.ndarray, breaks: np.ndarray) -> bool:
    """Of an encode that was read in stretches, which start at `breaks`, with the reference's frames around them."""
    nearby = shown[:, None] + np.arange(-MARGIN, MARGIN + 1)
    stretches = np.split(np.arange(len(shown)), breaks)
    table = np.vstack([correlations(reference, distorted, each, nearby[each]) for each in stretches])
    return any(run.shift for run in _proven(table, np.zeros(nearby.shape[1], bool)))


def _proven(table: np.ndarray, ends_together: np.ndarray | np.bool) -> Iterator[Run]:
    """Runs of rows, with shifts from the middle column. One that is not borne out keeps the shift before it."""
    standing = middle = table.shape[1] // 2
    favoured = np.flatnonzero(ends_together)
    for start, stop, column in _best_path(table):
        # That a slip makes both files end together is evidence too.
        errors = LIKELY if column in favoured and standing not in favoured else _SURE
        rows = table[start:stop]
        if is_significant(rows[:, column] - rows[:, standing], errors) and _peaks(rows.mean(0), column):
            standing = column
        yield Run(start, stop, standing - middle)


def is_significant(gains: np.ndarray, errors: float) -> bool:
    """Whether the frames' mean gain is this many standard errors above 0."""
    return len(gains) >= _WITNESSES and bool(gains.mean() * len(gains) ** 0.5 > errors * gains.std())


def _peaks(means: np.ndarray, column: int) -> bool:
    rivals = np.delete(means, column)
    return bool(means[column] > max(_PEAK * rivals.max(), _LEAST_CORRELATION))


def _best_path(table: np.ndarray) -> list[Run]:
    """The runs of rows, each with a column as its shift, that sum to the most after a price for every change."""
    sums = [0.0] * table.shape[1]
    paths: list[tuple] = [(0, column, None) for column in range(len(sums))]  # Start, column, and the path before.
    for row, values in enumerate(table):
        best = max(sums)
        leader = paths[sums.index(best)]
        for column, value in enumerate(values.tolist()):
            if sums[column] < best - _SLIP_PRICE:
                sums[column], paths[column] = best - _SLIP_PRICE, (row, column, leader)
            sums[column] += value
    runs, stop, path = [], len(table), paths[sums.index(max(sums))]
    while path:
        start, column, path = path
        runs.append(Run(start, stop, column))
        stop = start
    return runs[::-1]
