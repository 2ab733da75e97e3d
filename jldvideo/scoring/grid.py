"""How a picture is cut into levels, patches and tiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jldvideo.errors import JldError
from jldvideo.lenses.variants import Variant
from jldvideo.results import Box

_PICTURE_GAIN = 1.4
MOST_LINES = 1440
# Among so few tokens, attention flips between near ties, and a tile can score twenty times its neighbours.
_FEWEST_PATCHES = 4


@dataclass(frozen=True)
class Axis:
    """Whole patches, centred on `length` pixels and grouped into tiles."""

    length: int
    patch: int
    most_per_tile: int | None
    fewest: int = 0  # With fewer patches, the picture is mirrored out to fill a tile.

    @property
    def patches(self) -> int:
        return self.length // self.patch

    @property
    def origin(self) -> int:
        return self.length % self.patch // 2

    @property
    def per_tile(self) -> int:
        whole = self.most_per_tile or self.patches
        return whole if self.patches < self.fewest else min(whole, self.patches)

    @cached_property
    def owned_from(self) -> np.ndarray:
        """The first patch that each tile counts."""
        return np.arange(0, self.patches, self.per_tile)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first patch that each tile sees: the last tile shifts inward."""
        return np.minimum(self.owned_from, self.patches - self.per_tile)

    @cached_property
    def owned(self) -> np.ndarray:
        return np.diff(self.owned_from, append=self.patches)

    @cached_property
    def owned_places(self) -> np.ndarray:
        """Where each patch is found, with the tiles laid end to end."""
        return np.arange(self.patches) + (self.owned_from - self.starts).repeat(self.owned)

    @property
    def edges(self) -> np.ndarray:
        """The borders of what the tiles own, and then the last one's start, as shares of the length."""
        return (
            self.origin + np.append(self.owned_from, [self.patches, max(self.starts[-1], 0)]) * self.patch
        ) / self.length

    def pixels(self, tile: int | None = None) -> tuple[int, int]:
        """The span of one tile, or of all."""
        first, last = self.starts[[0, -1] if tile is None else [tile, tile]].tolist()
        return self.origin + first * self.patch, self.origin + (last + self.per_tile) * self.patch


@dataclass(frozen=True)
class Level:
    reduction: int
    weight: float
    rows: Axis
    columns: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.starts), len(self.columns.starts)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each tile's share of the level's patches, row by row."""
        return np.outer(self.rows.owned, self.columns.owned).ravel() / (self.rows.patches * self.columns.patches)

    def place(self, tile: int) -> tuple[int, int]:
        return divmod(tile, self.shape[1])

    def spans(self, tile: int | None, margin: int) -> tuple[tuple[int, int], tuple[int, int]]:
        """The rows and columns of pixels in one tile, or in all, and in a margin around."""
        row, column = (None, None) if tile is None else self.place(tile)
        (top, bottom), (left, right) = self.rows.pixels(row), self.columns.pixels(column)
        return (top - margin, bottom + margin), (left - margin, right + margin)

    def box(self, tile: int) -> Box:
        """On the full-size picture."""
        (top, bottom), (left, right) = self.spans(tile, 0)
        top, left, scale = max(top, self.rows.origin), max(left, self.columns.origin), self.reduction
        return left * scale, top * scale, (right - left) * scale, (bottom - top) * scale

    def tile_means(self, patches: np.ndarray) -> np.ndarray:
        """From a value for each patch to the mean over the patches that each tile owns."""
        sums = np.add.reduceat(np.add.reduceat(patches, self.rows.owned_from, 0), self.columns.owned_from, 1)
        return (sums / np.outer(self.rows.owned, self.columns.owned)).ravel()


def lines(size: tuple[int, int]) -> float:
    """Of the 16:9 screen that the picture fills, upright or on its side."""
    return max(min(size), max(size) * 9 / 16)


def levels_of(size: tuple[int, int], patch: int, variant: Variant) -> list[Level]:
    """A level's weight goes with the area that its patches cover. Those too small for one patch are left out."""
    width, height = size
    if min(size) < patch:
        raise JldError(f"the picture is {width}x{height}, smaller than one patch of {patch}x{patch}")
    reductions, unit, fewest = variant.reductions, 1.0, 0
    if variant.sees_time:
        unit, fewest = _PICTURE_GAIN**2, _FEWEST_PATCHES
        if lines(size) > MOST_LINES:  # Such pixels are seen half as large.
            reductions, unit = (*reductions, 2 * reductions[-1]), unit / 4
    return [
        Level(factor, unit * factor**2, *(Axis(n // factor, patch, variant.tile_patches, fewest) for n in size[::-1]))
        for factor in reductions
        if min(size) // factor >= patch
    ]
