"""Finding where a title's shots start, from the thumbnails by which its frames are paired."""

from array import array
from collections import deque
from collections.abc import Callable
from contextlib import closing

import numpy as np
lazy from scipy.ndimage import median_filter

from jldvideo.media.pairing.track import FLAT
from jldvideo.media.picture.thumbnail import Thumbnailer
from jldvideo.media.picture.view import View
from jldvideo.scoring import temporal

VERSION = 1  # Of the method, for what is stored.
_SIZE = (256, 144)
_SHORTEST_S = 0.5  # A shorter shot is not worth a keyframe, and its score is too rough to act on.
_FLASH_S = 0.2
_LEAST_CHANGE = 8  # Of the mean luma difference across a cut, in 8-bit code values.
_BLEND_S = 1  # A dissolve is looked for over this long.
_OTHER_TONES = 0.45  # The share of a picture whose brightness must change bin.


def find_cuts(view: View, on_frame: Callable[[int], None]) -> list[float]:
    """The times of hard cuts, of the ends of fades, and of the middles of dissolves. A flash is none of them."""
    flash, blend = (min(max(round(span_s * view.rate), 2), 120) for span_s in (_FLASH_S, _BLEND_S))
    times_s, contrast, retoned, *changes = _differences(view, flash, blend, on_frame).T
    steps = np.diff(times_s, prepend=-1 / view.rate)
    # A cut lasts: what follows it is unlike the frame before, and what went before is unlike its first frame.
    lasting = np.min([*changes, *(_earlier(change, lag) for lag, change in enumerate(changes))], 0)
    moved = _LEAST_CHANGE + (flash + 1) * median_filter(changes[0], 2 * temporal.CUT_REACH + 1)
    hard = np.isnan(temporal.speeds(changes[0], steps)) & (lasting > np.minimum(changes[0] / 2, moved))
    flat = contrast < FLAT
    faded = flat & ~_earlier(flat, 1) & (_earlier(contrast, blend) > 4 * FLAT)
    retoned = _earlier(retoned, blend // 2)
    # The tones must still differ a little earlier and later, which a flash's do not.
    retoned = np.min([retoned, _earlier(retoned, flash), np.roll(retoned, flash)], 0)
    cuts = np.array([0, times_s[-1] + steps[-1]])
    kinds = (hard, changes[0], _SHORTEST_S), (faded, contrast, _BLEND_S), (retoned > _OTHER_TONES, retoned, _BLEND_S)
    for found, strength, apart_s in kinds:
        for time_s in times_s[found][np.argsort(-strength[found], kind="stable")]:
            if abs(cuts - time_s).min() >= apart_s:
                cuts = np.append(cuts, time_s)
    return sorted(cuts[2:].tolist())


def _earlier(values: np.ndarray, lag: int) -> np.ndarray:
    """Each value, moved `lag` frames towards the start."""
    return values[(np.arange(len(values)) + lag).clip(max=len(values) - 1)]


def _differences(view: View, flash: int, blend: int, on_frame: Callable[[int], None]) -> np.ndarray:
    """Of each frame: its time, contrast, change of tones over `blend` frames, and change from 1 to `flash` + 1 back."""
    thumbnailer, rows = Thumbnailer(_SIZE), array("d")
    lumas: deque[np.ndarray] = deque(maxlen=flash + 1)
    tones: deque[np.ndarray] = deque(maxlen=blend)
    with closing(view.pictures()) as pictures:
        for picture in pictures:
            luma = thumbnailer(picture).luma
            tone = np.histogram(luma.clip(0, 1), 8, (0, 1))[0] / luma.size
            if not lumas:
                lumas.extend([luma] * (flash + 1))
                tones.append(tone)
            rows.extend((picture.time_s, float(luma.std()), abs(tone - tones[0]).sum() / 2))
            rows.extend((219 * abs(np.array(lumas) - luma).mean((1, 2))).tolist())
            lumas.appendleft(luma)
            tones.append(tone)
            on_frame(picture.index + 1)
    return np.array(rows).reshape(-1, flash + 4)
