"""A variant laid over a display: its levels, tiles and first sampling plan, and what thumbnails say of them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jldvideo.compare.windows import Window
from jldvideo.encoders.vgg import CONVOLUTIONS
from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.pairing.reader import Seen
from jldvideo.media.picture.thumbnail import CELL, CHROMA_CELL, Shrinker
from jldvideo.media.relation.bars import Bars
from jldvideo.media.relation.relate import Match
from jldvideo.sampling import prescreen
from jldvideo.sampling.plan import Plan
from jldvideo.scoring import temporal
from jldvideo.scoring.batching import Tile
from jldvideo.scoring.cut import NO_TINT, Cut, Region, cut
from jldvideo.scoring.grid import levels_of

# Of a whole frame: attention takes time in the square of its area, and a convolution's maps fill memory.
_MOST_ATTENDED, _MOST_CONVOLVED = (4096, 2176), (2048, 1200)
_SMALL_TILES, _LARGE_TILES = 192, 48  # The least for a 2% interval, in 300 frames.
_HELD_FRAMES, _HELD_PIXELS = 15, (2**23, 2**26)  # Of each file: at 8 bits, 30 to 250 MB for the two.


class Layout:
    """Where a variant's tiles lie on one display. The scanning thread calls it."""

    def __init__(self, name: str, size: tuple[int, int], bars: Bars, lens: Lens, variant: Variant) -> None:
        self.size, self.bars, self.variant, self.tubelet = size, bars, variant, lens.origin.tubelet
        self.area = (0, 0, *size) if bars.differ else bars.picture  # What is scored.
        self.window_frames = variant.input_frames  # The unit of sampling.
        # At hand for the worst second.
        self.second_tiles = (_SMALL_TILES if variant.has_small_tiles else _LARGE_TILES) // 4
        # Encodes of one reference ask in turn about the same frame of it.
        self._visibility: tuple[Seen, np.ndarray] | None = None
        self._motion_luma: tuple[Seen, np.ndarray] | None = None
        self._cuts: tuple[Seen, dict[tuple[int, int | None], list[Cut]]] | None = None
        self._errors: tuple[Pair, np.ndarray] | None = None
        self._tinted: tuple[Pair, tuple[float, ...]] | None = None
        self._places: dict[tuple[int, int | None], tuple[Region, Any]] = {}
        self._motion_cell = temporal.motion_cell(bars.picture[2:])
        self._finer = Shrinker((size[0] // self._motion_cell, size[1] // self._motion_cell))
        try:
            self.levels = levels_of(self.area[2:], lens.origin.patch, variant)
        except JldError as error:
            raise JldError(f"{name}: {error}") from error
        most = _MOST_CONVOLVED if lens.origin.family in CONVOLUTIONS else _MOST_ATTENDED
        if variant.tile_patches is None and lens.origin.block and math.prod(size) > math.prod(most):
            raise JldError(
                f"{name}: {size[0]}x{size[1]} is past the limit of {most[0]}x{most[1]} for variant {variant.name}; "
                "use --variant pyramid, or a smaller --display"
            )
        # Bars that have to be scored add their damage, and still water nothing down.
        gain = self.area[2] * self.area[3] / (bars.picture[2] * bars.picture[3])
        self.weights = [level.weight * gain for level in self.levels]

    def plan(self, frames: int | None, goal: float, seed: int) -> Plan:
        small = self.variant.has_small_tiles
        tiles = max((_SMALL_TILES if small else _LARGE_TILES) * (0.02 / goal) ** 2, 64 if small else 24)
        windows = frames and -(-frames // self.window_frames)
        shares = np.concatenate([level.shares for level in self.levels])
        shapes, weights = tuple(level.shape for level in self.levels), tuple(self.weights)
        plan = Plan(shapes, shares, weights, windows, seed, tiles, goal, suspects=5 if small else 2)
        # A longer title has more rare tiles to meet, and spare ones cost little beside its decoding.
        tiles *= max(plan.length * self.window_frames / 300, 0.3) ** (1 / 3)
        return replace(plan, tiles=math.inf if windows and tiles > 0.6 * windows * len(shares) else math.ceil(tiles))

    def window_s(self, match: Match) -> float:
        """How long a usual window lasts."""
        rates = [match.distorted.rate] if self.variant.sees_time else [match.reference.rate, match.distorted.rate]
        guessed = match.reference.source.info.timed and not match.distorted.source.info.timed
        return self.window_frames / (match.reference.rate if guessed else max(rates))

    def room(self, plan: Plan) -> int:
        """The tiles whose pixels a sampler may hold back. A short clip, which is soon read again, gets fewer."""
        sides = [
            (level.rows.per_tile * level.rows.patch, level.columns.per_tile * level.columns.patch)
            for level in self.levels
        ]
        pixels = np.mean([math.prod(side) * level.reduction**2 for side, level in zip(sides, self.levels, strict=True)])
        area = math.prod(self.size)
        held = min(plan.length * self.window_frames / 15 * area, _HELD_FRAMES * max(area, 1920 * 1080))
        held = np.clip(held, *_HELD_PIXELS)
        return max(int(held / pixels / self.window_frames), 8)

    def tile(self, window: Window, level: int, number: int | None) -> Tile:
        """`number` is None for the whole level."""
        if (level, number) not in self._places:
            grid = self.levels[level]
            row, column = grid.place(number or 0)
            region = Region(self.size, grid.reduction, *grid.spans(number, self.variant.margin), self.area)
            where = grid if number is None else (grid.rows.owned[row], grid.columns.owned[column])
            self._places[level, number] = region, where
        (region, where), copy = self._places[level, number], number is not None
        seen = [pair.reference for pair in window.pairs]
        if self._cuts is None or self._cuts[0] is not seen[-1] or len(seen) > 1:
            self._cuts = seen[-1], {}
        if not (reference := self._cuts[1].get((level, number))):
            reference = self._cuts[1][level, number] = [cut(each.picture, region, copy=copy) for each in seen]
        distorted = [cut(pair.distorted.picture, region, copy=copy, tint=self._tint(pair)) for pair in window.pairs]
        return Tile(
            tuple(pair.reference.picture.index for pair in window.pairs), level, number, where, reference, distorted
        )

    def _tint(self, pair: Pair) -> tuple[float, ...]:
        if not self.variant.sees_time:
            return NO_TINT
        if self._tinted is None or self._tinted[0] is not pair:
            forgiven = temporal.tint(self.cell_errors(pair)[1:].mean((1, 2)))
            self._tinted = pair, tuple(temporal.coding(pair.reference.picture.color)[:, 1:] @ forgiven)
        return self._tinted[1]

    def _on_display(self, edges: np.ndarray, axis: int, box: tuple[int, ...]) -> np.ndarray:
        """From shares of a box to shares of the display, down (0) or across (1)."""
        return (box[1 - axis] + edges * box[3 - axis]) / self.size[1 - axis]

    def _cell_count(self, cell: int) -> tuple[int, ...]:
        return tuple(max(length // cell, 1) for length in self.size[::-1])

    @cached_property
    def _tile_means(self) -> prescreen.TileMeans:
        edges = [
            [self._on_display(level.rows.edges, 0, self.area), self._on_display(level.columns.edges, 1, self.area)]
            for level in self.levels
        ]
        return prescreen.TileMeans(self._cell_count(CHROMA_CELL), edges)

    def guesses(self, pair: Pair) -> np.ndarray:
        """The prescreen's, as (tiles, guesses). Like the score, each is the square of a mean over its tile."""
        reference, distorted = pair.reference.thumbnail, pair.distorted.thumbnail
        if self._visibility is None or self._visibility[0] is not pair.reference:
            self._visibility = pair.reference, prescreen.visibility(reference.luma, reference.chroma.shape[1:])
        differences = distorted.luma - reference.luma, distorted.chroma - reference.chroma
        errors = prescreen.cell_errors(*differences, distorted.points - reference.points, self._visibility[1])
        return self._tile_means(errors) ** 2

    @cached_property
    def _large_cells(self) -> list[list[np.ndarray]]:
        """Matrices down and across, for luma and for chroma thumbnails."""
        counts = temporal.flicker_cells(self.bars.picture[2:])
        edges = [self._on_display(np.linspace(0, 1, counts[axis] + 1), axis, self.bars.picture) for axis in (0, 1)]
        return [
            list(map(prescreen.coverage, edges, self._cell_count(cell), strict=True)) for cell in (CELL, CHROMA_CELL)
        ]

    def cell_errors(self, pair: Pair) -> np.ndarray:
        """The mean errors of large cells in the reference's Y, Cb and Cr, in 8-bit code values."""
        if self._errors is None or self._errors[0] is not pair:
            reference, distorted = pair.reference.thumbnail, pair.distorted.thumbnail
            codings = [temporal.coding(side.picture.color) for side in (pair.reference, pair.distorted)]
            errors = self._cells(distorted.luma - reference.luma, distorted.chroma - reference.chroma)
            if codings[0] is not codings[1]:
                recoding = np.linalg.solve(*codings) - np.eye(3)
                errors += np.tensordot(recoding, self._cells(distorted.luma, distorted.chroma), 1)
            self._errors = pair, errors
        return self._errors[1]

    def _cells(self, luma: np.ndarray, chroma: np.ndarray) -> np.ndarray:
        (down, across), (chroma_down, chroma_across) = self._large_cells
        return np.concatenate([219 * (down @ luma @ across.T)[None], 224 * (chroma_down @ chroma @ chroma_across.T)])

    def motion_luma(self, reference: Seen) -> np.ndarray:
        """The small copy of the picture between the bars, on which its motion is measured."""
        if self._motion_luma is None or self._motion_luma[0] is not reference:
            luma, cell = reference.thumbnail.luma, self._motion_cell
            if cell < CELL:
                luma = self._finer.luma(reference.picture)
            elif cell > CELL:
                luma = luma[:-1:2] + luma[1::2]
                luma = (luma[:, :-1:2] + luma[:, 1::2]) / 4
            left, top, width, height = (each // cell for each in self.bars.picture)
            self._motion_luma = reference, luma[top : top + height, left : left + width]
        return self._motion_luma[1]
