"""From cuts to RGB, and through the chroma pre-filter, on either backend."""

from collections.abc import Sequence

import numpy as np

from jldvideo.backends.protocol import Array, Backend
from jldvideo.lenses.variants import PREFILTER_MARGIN as MARGIN
from jldvideo.media.picture.color import levels, to_rgb
from jldvideo.scoring.cut import Cut
from jldvideo.scoring.resample import gaussian, resampled

_SIGMA = 2.0
# The paper's rounded constants, which are not quite inverses of each other.
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCC = np.stack([_LUMA, 0.564 * ([0, 0, 1] - _LUMA), 0.713 * ([1, 0, 0] - _LUMA)]).astype(np.float32)
_TO_RGB = np.array([[1, 0, 1.403], [1, -0.344, -0.714], [1, 1.773, 0]], np.float32)


def upload(backend: Backend, cuts: Sequence[Cut]) -> list[Array]:
    return [backend.put(np.stack(group)) for group in zip(*(cut.planes for cut in cuts), strict=True)]


def render(backend: Backend, cuts: Sequence[Cut], planes: Sequence[Array] | None = None) -> Array:
    """Cuts of one kind as (cuts, 3, height, width) in 0..1. `planes` are theirs, if already uploaded."""
    scaled = [
        resampled(backend, plane, *zip(*(cut.taps[number] for cut in cuts), strict=True))[:, None]
        for number, plane in enumerate(planes or upload(backend, cuts))
    ]
    matrix = to_rgb(cuts[0].color)
    black = np.array([cut.tint for cut in cuts], np.float32) + matrix @ levels(cuts[0].color)[0]
    return (_mixed(backend, matrix, backend.concat(scaled, 1)) - backend.put(black[:, :, None, None])).clip(0, 1)


def prefilter(backend: Backend, rgb: Array) -> Array:
    """People resolve colour more coarsely than brightness. It leaves out `MARGIN` pixels on every side."""
    ycc = _mixed(backend, _TO_YCC, rgb)
    down, across = ([gaussian(length, _SIGMA, MARGIN)] for length in rgb.shape[2:])
    blurred = [resampled(backend, ycc[:, number], down, across)[:, None] for number in (1, 2)]
    return _mixed(backend, _TO_RGB, backend.concat([ycc[:, :1, MARGIN:-MARGIN, MARGIN:-MARGIN], *blurred], 1)).clip(
        0, 1
    )


def _mixed(backend: Backend, matrix: np.ndarray, planes: Array) -> Array:
    return (backend.put(matrix) @ planes.reshape(*planes.shape[:2], -1)).reshape(len(planes), 3, *planes.shape[2:])
