"""The chroma pre-filter: people resolve colour more coarsely than brightness."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from jldvideo.lenses.variants import PREFILTER_MARGIN as MARGIN
from jldvideo.scoring.cut import Taps
from jldvideo.scoring.render import filter_both

_SIGMA = 2.0
# The paper's rounded constants, which are not quite inverses of each other.
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCC = np.stack([_LUMA, 0.564 * ([0, 0, 1] - _LUMA), 0.713 * ([1, 0, 0] - _LUMA)]).astype(np.float32)
_TO_RGB = np.array([[1, 0, 1.403], [1, -0.344, -0.714], [1, 1.773, 0]], np.float32)


@lru_cache(maxsize=64)
def _gaussian(length: int) -> Taps:
    offsets = np.arange(2 * MARGIN + 1, dtype=np.int32)
    kernel = np.exp(-0.5 * ((offsets - MARGIN) / _SIGMA) ** 2)
    indices = np.arange(length - 2 * MARGIN, dtype=np.int32)[:, None] + offsets
    return Taps(indices, np.tile(kernel / kernel.sum(), (len(indices), 1)).astype(np.float32))


def _mixed(matrix: np.ndarray, planes: Tensor) -> Tensor:
    return (torch.from_numpy(matrix).to(planes) @ planes.flatten(2)).unflatten(2, planes.shape[2:])


def prefilter(rgb: Tensor) -> Tensor:
    """From (batch, 3, height, width) with `MARGIN` extra pixels on every side, to the picture without them."""
    ycc = _mixed(_TO_YCC, rgb)
    chroma = filter_both(ycc[:, 1:].flatten(0, 1), [_gaussian(rgb.shape[2])], [_gaussian(rgb.shape[3])])
    luma = ycc[:, :1, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return _mixed(_TO_RGB, torch.cat([luma, chroma.unflatten(0, (-1, 2))], 1)).clamp(0, 1)
