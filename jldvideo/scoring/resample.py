"""Scaling, chroma upsampling, the pyramid's box average and the chroma blur, as tables of taps.

All are linear and separable, so the first three together are one table for each axis, and a tile made with it
equals the same tile of the whole scaled frame.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jldvideo.backends.protocol import Array, Backend
from jldvideo.backends.with_numpy import cubic

Span = tuple[int, int]
_SHARPNESS = -0.6  # FFmpeg's bicubic.
_BAND = 16  # Outputs that share one small matrix, so that the work grows with the length and not its square.


class Taps(NamedTuple):
    """Band `b` of the outputs is `weights[b]` times the inputs at `indices[b]`."""

    indices: np.ndarray  # (bands, reach)
    weights: np.ndarray  # (bands, outputs of a band, reach)
    length: int

    @classmethod
    def of(cls, indices: np.ndarray, weights: np.ndarray, reach: int, inputs: int) -> Taps:
        """From each output's own inputs and weights. A band's inputs lie within `reach`."""
        length, reach = len(indices), min(reach, inputs)
        outputs = np.arange(length + -length % _BAND).clip(max=length - 1).reshape(-1, _BAND)
        starts = indices[outputs].min((1, 2)).clip(max=inputs - reach)
        dense = np.zeros((*outputs.shape, reach), np.float32)
        places = (*np.indices(outputs.shape)[..., None], indices[outputs] - starts[:, None, None])
        np.add.at(dense, places, weights[outputs])
        return cls(starts[:, None] + np.arange(reach), dense, length)


class Scaling(NamedTuple):
    """One axis of a plane, shown at `shown` pixels, of which those in `active` are reduced to a level."""

    samples: int
    extent: float  # The picture's length in samples: half a sample less than `samples` for odd-sized chroma.
    shown: int
    active: Span
    reduction: int
    shift: float = 0.0  # As a share of the length.


@lru_cache(maxsize=128)
def _whole_axis(scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    samples, extent, shown, (start, stop), reduction, shift = scaling
    outputs = np.arange((stop - start) // reduction * reduction)
    if extent == shown and not shift:
        first, weights = start + outputs, np.ones((len(outputs), 1))
    else:
        stretch = max(extent / shown, 1)
        centres = (start + outputs + 0.5) * extent / shown - 0.5 + shift * extent
        first = np.floor(centres - 2 * stretch).astype(int) + 1
        weights = cubic((first[:, None] + np.arange(np.ceil(4 * stretch)) - centres[:, None]) / stretch, _SHARPNESS)
        weights /= weights.sum(1, keepdims=True)
    group_first = first[::reduction]
    columns = (first - group_first.repeat(reduction))[:, None] + np.arange(weights.shape[1])
    merged = np.zeros((len(group_first), columns.max() + 1))
    np.add.at(merged, (outputs[:, None] // reduction, columns), weights / reduction)
    # What lies outside the active picture is no more read than what lies outside the plane.
    inside = math.floor(start * extent / shown), min(math.ceil(stop * extent / shown), samples) - 1
    return (group_first[:, None] + np.arange(merged.shape[1])).clip(*inside), merged


@lru_cache(maxsize=1024)
def taps_for(scaling: Scaling, span: Span, narrow: bool) -> tuple[slice, Taps]:
    """The samples to take for `span` of the level, mirrored past its ends, and their taps. Without `narrow`, all."""
    indices, weights = _whole_axis(scaling)
    period = max(2 * len(indices) - 2, 1)
    chosen = np.minimum(np.arange(*span) % period, -np.arange(*span) % period)

    def reach(outputs: int) -> int:
        """The same for every span of one length, so that tiles stack."""
        return math.ceil(outputs * scaling.reduction * scaling.extent / scaling.shown) + indices.shape[1]

    count = min(scaling.samples, reach(len(chosen))) if narrow else scaling.samples
    start = min(int(indices[chosen].min()), scaling.samples - count)
    return slice(start, start + count), Taps.of(indices[chosen] - start, weights[chosen], reach(_BAND), count)


@lru_cache(maxsize=64)
def gaussian(length: int, sigma: float, margin: int) -> Taps:
    """It leaves out `margin` at each end."""
    offsets = np.arange(2 * margin + 1)
    kernel = np.exp(-0.5 * ((offsets - margin) / sigma) ** 2)
    indices = np.arange(length - 2 * margin)[:, None] + offsets
    return Taps.of(indices, np.tile(kernel / kernel.sum(), (len(indices), 1)), _BAND + 2 * margin, length)


def tables(backend: Backend, taps: Sequence[Taps], shared: bool = False) -> list[Array]:
    """The indices and weights of a batch, on the backend. If it is known that all are `shared`, they stay there."""
    put, taps = (backend.constant, taps[:1]) if shared else (backend.put, taps)
    return [put(np.stack([each[part] for each in taps])) for part in (0, 1)]


def resampled(backend: Backend, planes: Array, axes: Sequence[Sequence[Array]], size: Sequence[int]) -> Array:
    """Of (batch, rows, columns), in float32, by the `tables` down and across, to this many rows and columns."""
    for (indices, weights), length in zip(axes, size, strict=True):
        bands = backend.float32(planes[backend.constant(np.arange(len(planes))[:, None, None]), indices])
        planes = (weights @ bands).reshape(len(planes), -1, planes.shape[2])[:, :length].swapaxes(1, 2)
    return planes


def resampled_alike(backend: Backend, planes: Array, down: Taps, across: Taps) -> Array:
    axes = [tables(backend, [taps], shared=True) for taps in (down, across)]
    return resampled(backend, planes, axes, (down.length, across.length))
