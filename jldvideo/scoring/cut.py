"""Cutting from a frame's planes just the samples that one region of one level needs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jldvideo.media.picture.color import Color
from jldvideo.media.picture.view import Picture
from jldvideo.results import Box
from jldvideo.scoring.resample import Scaling, Span, Taps, taps_for

NO_TINT = (0.0, 0.0, 0.0)


class Region(NamedTuple):
    """Rows and columns of the picture at `size`, or of `area` of it, reduced by `reduction` and mirrored beyond."""

    size: tuple[int, int]
    reduction: int
    rows: Span
    columns: Span
    area: Box | None = None

    def taps(
        self, axis: int, samples: int, extent: float, shift: float = 0, narrow: bool = False
    ) -> tuple[slice, Taps]:
        """Down (0) or across (1) a plane."""
        start, length = (self.area or (0, 0, *self.size))[1 - axis :: 2]
        scaling = Scaling(samples, extent, self.size[1 - axis], (start, start + length), self.reduction, shift)
        return taps_for(scaling, (self.rows, self.columns)[axis], narrow)


@dataclass(frozen=True)
class Cut:
    planes: tuple[np.ndarray, ...]
    taps: tuple[tuple[Taps, Taps], ...]  # Down and across, for each plane.
    color: Color
    tint: tuple[float, ...] = NO_TINT  # In RGB, to be taken off.

    @property
    def kind(self) -> tuple[object, ...]:
        """Cuts of one kind can be rendered as one batch."""
        shapes = ((taps.weights.shape, taps.length) for pair in self.taps for taps in pair)
        return (self.color, *(plane.shape for plane in self.planes), *shapes)

    def same_as(self, other: Cut) -> bool:
        """Whether it renders to the very same pixels. Taps are cached, so equal ones are one object."""
        alike = self.taps is other.taps and (self.color, self.tint) == (other.color, other.tint)
        return alike and all(map(np.array_equal, self.planes, other.planes, strict=True))


def cut(picture: Picture, region: Region, *, copy: bool, tint: tuple[float, ...] = NO_TINT) -> Cut:
    """With `copy`, only the samples needed are kept, and the frame can be let go; without, the planes are whole."""
    windows, taps = _windows(region, tuple(plane.shape for plane in picture.planes), picture.chroma_shift, copy)
    planes = (plane[window] for plane, window in zip(picture.planes, windows, strict=True))
    return Cut(tuple(plane.copy() if copy else plane for plane in planes), taps, picture.color, tint)


@lru_cache(maxsize=4096)
def _windows(
    region: Region, shapes: tuple[tuple[int, ...], ...], chroma_shift: float, narrow: bool
) -> tuple[tuple[tuple[slice, slice], ...], tuple[tuple[Taps, Taps], ...]]:
    """For each plane: the samples to take, and their taps."""
    windows, taps = [], []
    for number, shape in enumerate(shapes):
        (rows, row_taps), (columns, column_taps) = (
            region.taps(
                axis, own, full / 2 ** round(math.log2(full / own)), chroma_shift * bool(number and axis), narrow
            )
            for axis, (full, own) in enumerate(zip(shapes[0], shape, strict=True))
        )
        windows.append((rows, columns))
        taps.append((row_taps, column_taps))
    return tuple(windows), tuple(taps)
