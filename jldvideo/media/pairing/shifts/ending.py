"""Where an encode is a few frames short: whether it lacks the last ones, or lost them earlier.

A starved encoder lags behind its source, but does not run ahead of it. So frames that lean forwards, however slightly,
have slipped. The same is not true of an encode that is too long, whose frames may lean back by themselves.
"""

from itertools import takewhile

import numpy as np

from jldvideo.media.pairing.fit import costs
from jldvideo.media.pairing.shifts.matching import Run
from jldvideo.media.pairing.shifts.rhythm import LIKELY, REACH, is_significant
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import Track


def ending_together(reference: Track, distorted: Track, time_map: TimeMap, runs: list[Run]) -> list[Run]:
    """`runs`, with a last one that ends with the reference if the pictures favour that."""
    shifts = np.array([runs[-1].shift, time_map.end_shift])
    if time_map.play or not 0 < shifts[1] - shifts[0] <= REACH:
        return runs
    *_, first = takewhile(lambda run: run.shift == shifts[0], reversed(runs))
    frames = np.arange(first.start, runs[-1].stop)
    found = costs(reference, distorted, frames, time_map.shown(frames[:, None], shifts))
    gains = found[:, 0] - found[:, 1]
    at = int(gains[::-1].cumsum()[::-1].argmax())
    if not is_significant(gains[at:], LIKELY):
        return runs
    slipped = Run(first.start + at, runs[-1].stop, time_map.end_shift)
    return [*(run._replace(stop=min(run.stop, slipped.start)) for run in runs if run.start < slipped.start), slipped]
