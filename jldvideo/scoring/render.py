"""From cuts to RGB, and through the chroma pre-filter, on either backend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jldvideo.backends.protocol import Array, Backend
from jldvideo.lenses.variants import PREFILTER_MARGIN as MARGIN
from jldvideo.media.picture.color import levels, to_rgb
from jldvideo.scoring.cut import Cut
from jldvideo.scoring.resample import gaussian, resampled, resampled_alike, tables

_SIGMA = 2.0
# The paper's rounded constants, which are not quite inverses of each other.
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCC = np.stack([_LUMA, 0.564 * ([0, 0, 1] - _LUMA), 0.713 * ([1, 0, 0] - _LUMA)]).astype(np.float32)
_TO_RGB = np.array([[1, 0, 1.403], [1, -0.344, -0.714], [1, 1.773, 0]], np.float32)


class Loaded(NamedTuple):
    """Cuts of one kind, on a backend: all that differs from one batch of that kind to the next."""

    planes: list[Array]
    tables: list[list[list[Array]]]  # For each plane, down and across.
    black: Array


def load(backend: Backend, cuts: Sequence[Cut], planes: list[Array] | None = None, whole: bool = False) -> Loaded:
    """`planes` are theirs, if already loaded. Cuts of `whole` levels share their taps."""
    first = cuts[0]
    planes = planes or [backend.stacked(group) for group in zip(*(cut.planes for cut in cuts), strict=True)]
    shared = whole and all(cut.taps is first.taps for cut in cuts)
    axes = [
        [tables(backend, [cut.taps[n][axis] for cut in cuts], shared) for axis in (0, 1)] for n in range(len(planes))
    ]
    black = np.array([cut.tint for cut in cuts], np.float32) + to_rgb(first.color) @ levels(first.color)[0]
    return Loaded(planes, axes, backend.put(black[:, :, None, None]))


def rendered(backend: Backend, loaded: Loaded, like: Cut) -> Array:
    """As (cuts, 3, height, width) in 0..1. `like` is any cut of their kind."""
    size = [taps.length for taps in like.taps[0]]
    scaled = [resampled(backend, *each, size)[:, None] for each in zip(loaded.planes, loaded.tables, strict=True)]
    return (_mixed(backend, to_rgb(like.color), backend.concat(scaled, 1)) - loaded.black).clip(0, 1)


def render(backend: Backend, cuts: Sequence[Cut]) -> Array:
    return rendered(backend, load(backend, cuts), cuts[0])


def prefilter(backend: Backend, rgb: Array) -> Array:
    """People resolve colour more coarsely than brightness. It leaves out `MARGIN` pixels on every side."""
    ycc = _mixed(backend, _TO_YCC, rgb)
    down, across = (gaussian(length, _SIGMA, MARGIN) for length in rgb.shape[2:])
    blurred = [resampled_alike(backend, ycc[:, number], down, across)[:, None] for number in (1, 2)]
    return _mixed(backend, _TO_RGB, backend.concat([ycc[:, :1, MARGIN:-MARGIN, MARGIN:-MARGIN], *blurred], 1)).clip(
        0, 1
    )


def _mixed(backend: Backend, matrix: np.ndarray, planes: Array) -> Array:
    return (backend.constant(matrix) @ planes.reshape(*planes.shape[:2], -1)).reshape(len(planes), 3, *planes.shape[2:])
