"""What `pyramid` takes from time, and from a frame's mean colour. Values are in 8-bit code values.

Functions of errors use only what NumPy arrays and torch tensors share, so that the loss can differentiate them.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jldvideo.backends.protocol import Array
from jldvideo.media.picture.color import Color, to_rgb
from jldvideo.scoring.grid import MOST_LINES, lines

REACH_S = 0.25  # Motion is the mean over this long before and after a frame.
CUT_REACH = 4  # Frames on each side, against which a change stands out as a cut.
_FLICKER_S = 0.2
_LONGEST_EXTRA_S = 0.15
_ROUNDING = 1 / 16  # Thumbnails of equal pictures at two depths differ by less.


def coding(color: Color) -> np.ndarray:
    """The matrix to RGB from 8-bit, limited-range YCbCr that is otherwise like `color`."""
    return _coding(color.matrix or "bt709")


@cache
def _coding(matrix: str) -> np.ndarray:
    return to_rgb(Color("yuv", 8, matrix, "limited"))


def tint(mean_errors: Array) -> Array:
    """What is forgiven of a frame's mean Cb and Cr errors: nobody sees a steady cast of one code value."""
    return mean_errors.clip(-1, 1) * (abs(mean_errors) > _ROUNDING)


def motion_cell(size: tuple[int, int]) -> int:
    """Motion is measured on about 270 lines, where it is close to libvmaf's whatever the size."""
    return 2 if lines(size) < 720 else 4 if lines(size) <= MOST_LINES else 8


def speeds(changes: np.ndarray, intervals_s: np.ndarray) -> np.ndarray:
    """From each frame's mean absolute change of luma to what that would be at 60 a second. Cuts become NaN."""
    padded = np.pad(np.nan_to_num(changes), CUT_REACH)
    # The third largest, so that a flash, which is two cuts, cannot excuse itself.
    usual = np.sort(sliding_window_view(padded, 2 * CUT_REACH + 1))[:, -3]
    return np.where(changes > 8 + 3 * usual, np.nan, changes * (60 * intervals_s) ** -0.75)


def mean_between(values: np.ndarray, times_s: np.ndarray, first_s: np.ndarray, last_s: np.ndarray) -> np.ndarray:
    """Of the values that are not NaN, from each `first_s` to its `last_s`; NaN where there is none."""
    sums, counts = (np.append(0, each.cumsum()) for each in (np.nan_to_num(values), ~np.isnan(values)))
    first, stop = np.searchsorted(times_s, first_s), np.searchsorted(times_s, last_s, "right")
    found = counts[stop] - counts[first]
    return np.where(found, (sums[stop] - sums[first]).clip(min=0) / found.clip(min=1), np.nan)


def motion(speed: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The reference's motion `m` at each of its frames."""
    reach_s = REACH_S + 0.004  # Past the rounding of timestamps, at the rates that divide it evenly.
    return np.nan_to_num(mean_between(speed, times_s, times_s - reach_s, times_s + reach_s))


def masking(m: np.ndarray) -> np.ndarray:
    """The share of a frame's squared distance that is seen while the reference moves."""
    return (1 + m) ** -0.7


def lost_motion(m: np.ndarray, extra_s: np.ndarray) -> np.ndarray:
    """Of frames that stay on screen `extra_s` longer than those that they were made from."""
    return 3 * m.clip(max=1) * extra_s.clip(0, _LONGEST_EXTRA_S)


def flicker_cells(size: tuple[int, int]) -> tuple[int, int]:
    """Down and across. Finer cells would count ordinary coding noise twice."""
    return (9, 16) if size[0] >= size[1] else (16, 9)


def flicker_frames(rate: float) -> int:
    """The length of the moving average: odd, so that it is centred."""
    return 2 * int(min(rate, 240) * _FLICKER_S / 2 + 0.01) + 1


def flicker_squares(errors: Array, frames: int) -> Array:
    """From large cells' mean luma errors, (frames, ..., cells). Those at the ends take the nearest whole window's."""
    unsteady = errors - errors.mean(0)
    if len(errors) >= frames:
        first, sums = (np.arange(len(errors)) - frames // 2).clip(0, len(errors) - frames), errors.cumsum(0)
        unsteady = errors[first + frames // 2] - (sums[first + frames - 1] - sums[first] + errors[first]) / frames
    squares = (unsteady * unsteady).mean(-1)
    return 0.035**2 * squares * (squares > _ROUNDING**2)
