"""Cutting from a frame's planes just the samples that one region of one level needs.

Scaling, chroma upsampling and the pyramid's box average are all linear and separable, so together they
are one table of taps for each axis. A tile cut this way equals the same tile of the whole scaled frame.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jldvideo.media.picture.color import Color
from jldvideo.media.picture.view import Picture

Span = tuple[int, int]
CPU_BATCH_PIXELS = 2**18  # Of all streams together; batches this small stay in cache.
_SHARPNESS = -0.6  # FFmpeg's bicubic.


class Taps(NamedTuple):
    """Output `i` is the sum over `k` of `weights[i, k]` times input `indices[i, k]`."""

    indices: np.ndarray
    weights: np.ndarray


class Region(NamedTuple):
    """Rows and columns of the picture at `size`, reduced by `reduction`. Past the edges it is mirrored."""

    size: tuple[int, int]
    reduction: int
    rows: Span
    columns: Span


@dataclass(frozen=True)
class Cut:
    planes: tuple[np.ndarray, ...]
    taps: tuple[tuple[Taps, Taps], ...]  # Down and across, for each plane.
    color: Color

    @property
    def kind(self) -> tuple[object, ...]:
        """Cuts of one kind can be rendered as one batch."""
        shapes = (taps.indices.shape for pair in self.taps for taps in pair)
        return (self.color, *(plane.shape for plane in self.planes), *shapes)


def _cubic(distance: np.ndarray) -> np.ndarray:
    x, a = np.abs(distance), _SHARPNESS
    return np.where(x < 1, ((a + 2) * x - a - 3) * x * x + 1, np.where(x < 2, a * (((x - 5) * x + 8) * x - 4), 0))


class _Scaling(NamedTuple):
    samples: int
    extent: float  # The picture's length in samples: half a sample less than `samples` for odd-sized chroma.
    shown: int
    reduction: int
    shift: float = 0.0  # As a share of the length.


@lru_cache(maxsize=128)
def _axis_taps(scaling: _Scaling) -> Taps:
    samples, extent, shown, reduction, shift = scaling
    positions = np.arange(shown // reduction * reduction)
    if extent == shown and not shift:
        first, weights = positions, np.ones((len(positions), 1))
    else:
        stretch = max(extent / shown, 1)
        centres = (positions + 0.5) * extent / shown - 0.5 + shift * extent
        first = np.floor(centres - 2 * stretch).astype(int) + 1
        weights = _cubic((first[:, None] + np.arange(np.ceil(4 * stretch)) - centres[:, None]) / stretch)
        weights /= weights.sum(1, keepdims=True)
    group_first = first[::reduction]
    columns = (first - group_first.repeat(reduction))[:, None] + np.arange(weights.shape[1])
    merged = np.zeros((len(group_first), columns.max() + 1))
    np.add.at(merged, (positions[:, None] // reduction, columns), weights / reduction)
    indices = (group_first[:, None] + np.arange(merged.shape[1])).clip(0, samples - 1)
    return Taps(indices, merged.astype(np.float32))


def mirrored(span: Span, length: int) -> np.ndarray:
    """The positions in `span`, reflected about the first and last of `length`."""
    period = max(2 * length - 2, 1)
    positions = np.arange(*span) % period
    return np.minimum(positions, period - positions)


@lru_cache(maxsize=1024)
def _window(scaling: _Scaling, span: Span, narrow: bool) -> tuple[slice, Taps]:
    indices, weights = _axis_taps(scaling)
    chosen = mirrored(span, len(indices))
    # The same count for every span of this length, so that tiles stack.
    needed = math.ceil(len(chosen) * scaling.reduction * scaling.extent / scaling.shown) + indices.shape[1]
    count = min(scaling.samples, needed) if narrow else scaling.samples
    start = min(int(indices[chosen].min()), scaling.samples - count)
    return slice(start, start + count), Taps((indices[chosen] - start).astype(np.int32), weights[chosen])


def cut(picture: Picture, region: Region, *, copy: bool) -> Cut:
    """With `copy`, only the samples needed are kept, and the frame can be let go; without, the planes are whole."""
    planes, taps = [], []
    for number, plane in enumerate(picture.planes):
        windows = []
        for axis, span in enumerate((region.rows, region.columns)):
            full, own = picture.planes[0].shape[axis], plane.shape[axis]
            extent = full / 2 ** round(math.log2(full / own))
            shift = picture.chroma_shift if number and axis else 0.0
            windows.append(_window(_Scaling(own, extent, region.size[1 - axis], region.reduction, shift), span, copy))
        (rows, row_taps), (columns, column_taps) = windows
        planes.append(plane[rows, columns].copy() if copy else plane[rows, columns])
        taps.append((row_taps, column_taps))
    return Cut(tuple(planes), tuple(taps), picture.color)
