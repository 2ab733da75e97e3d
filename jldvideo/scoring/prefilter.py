"""The chroma pre-filter: people resolve colour more coarsely than brightness."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from jldvideo.lenses.variants import PREFILTER_MARGIN as MARGIN
from jldvideo.media.cut import Taps
from jldvideo.media.render import filter_both, mixed, table_of

_SIGMA = 2.0
_BELL = np.exp(-0.5 * (np.arange(-MARGIN, MARGIN + 1) / _SIGMA) ** 2)
_KERNEL: list[float] = (_BELL / _BELL.sum()).tolist()
# The paper's rounded constants, which are not quite inverses of each other.
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCC = np.stack([_LUMA, 0.564 * ([0, 0, 1] - _LUMA), 0.713 * ([1, 0, 0] - _LUMA)]).tolist()
_TO_RGB = [[1, 0, 1.403], [1, -0.344, -0.714], [1, 1.773, 0]]


@lru_cache(maxsize=64)
def _gaussian(length: int) -> Taps:
    indices = np.arange(length - 2 * MARGIN, dtype=np.int32)[:, None] + np.arange(len(_KERNEL), dtype=np.int32)
    return Taps(indices, np.tile(np.array(_KERNEL, np.float32), (len(indices), 1)))


def _blurred(planes: Tensor) -> Tensor:
    if not torch.compiler.is_compiling():
        return filter_both(planes, *(table_of([_gaussian(length)], planes.device) for length in planes.shape[1:]))
    for axis in (1, 2):  # Shifted copies fuse into one kernel, with no table to look up.
        length = planes.shape[axis] - 2 * MARGIN
        first, *others = (weight * planes.narrow(axis, at, length) for at, weight in enumerate(_KERNEL))
        planes = sum(others, first)
    return planes


def prefilter(rgb: Tensor) -> Tensor:
    """From (batch, 3, height, width) with `MARGIN` extra pixels on every side, to the picture without them."""
    ycc = mixed(rgb.new_tensor(_TO_YCC), rgb.transpose(0, 1))
    chroma = _blurred(ycc[:, 1:].flatten(0, 1)).unflatten(0, (-1, 2))
    luma = ycc[:, 0, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return mixed(rgb.new_tensor(_TO_RGB), [luma, *chroma.unbind(1)]).clamp(0, 1)
