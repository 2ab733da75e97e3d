"""Sampling stretches of a title, and the interval when only those are seen."""

from dataclasses import replace

import numpy as np

from jldvideo.sampling.estimate import Estimate, freedom, neighbour_squares
from jldvideo.sampling.tally import Tally

_STREAM = 1000  # Apart from the levels' random streams.


def choose_stretches(available: int, count: int, seed: int) -> np.ndarray:
    """One of `available` from each of `count` equal parts, at random. Doubling `count` keeps those chosen before."""
    random = np.random.default_rng((seed, _STREAM))
    places = random.random(1)
    while len(places) < count:
        parts = 2 * len(places)
        fresh = (np.arange(parts) + random.random(parts)) / parts
        fresh[(places * parts).astype(int)] = places
        places = fresh
    return np.unique((places * available).astype(int))


def over_stretches(found: Estimate, tally: Tally, length: int) -> Estimate:
    """Each stretch's total is a noisy estimate, so their spread holds the variance within and between them."""
    first_frames = tally.pairs[np.cumsum(tally.pair_counts) - tally.pair_counts, 1]
    _, stretch = np.unique(first_frames // length, return_inverse=True)
    totals, durations = np.bincount(stretch, found.window_totals), np.bincount(stretch, tally.durations)
    squares = neighbour_squares((totals - found.mean * durations) / durations.sum())
    return replace(found, variances=squares.sum(keepdims=True), freedom=freedom(squares))
