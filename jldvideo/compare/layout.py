"""A variant laid over a display size: its levels, tiles, windows and first sampling plan."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.pairing.reader import Seen
from jldvideo.media.picture.thumbnail import CHROMA_CELL
from jldvideo.sampling import prescreen
from jldvideo.sampling.plan import Plan
from jldvideo.scoring.batching import Tile
from jldvideo.scoring.cut import Region, cut
from jldvideo.scoring.grid import levels_of

# Attention over a whole frame takes time in the square of its area.
MAX_WHOLE_FRAME_PIXELS = 4096 * 2176
# A catalog scores a title this long in parts, so its sample may not depend on how earlier frames turned out.
SPLIT_FRAMES = 16384
_SMALL_TILES, _LARGE_TILES = 352, 48  # A first sample, for a 2% interval.


@dataclass(frozen=True)
class Window:
    """The pairs that one tile spans. Those with no duration only fill it up, and are counted elsewhere."""

    number: int
    pairs: list[Pair]
    durations: np.ndarray

    @property
    def counted(self) -> list[Pair]:
        return [pair for pair, duration in zip(self.pairs, self.durations, strict=True) if duration]


class Windower:
    """Groups one encode's pairs into windows, on the scanning thread."""

    def __init__(self, frames: int, tubelet: int) -> None:
        self._recent: deque[Pair] = deque(maxlen=frames)
        self._frames, self._tubelet = frames, tubelet
        self._new = 0

    def add(self, pair: Pair) -> Iterator[Window]:
        self._recent.append(pair)
        self._new += 1
        if self._new == self._frames:
            yield from self.flush()

    def flush(self) -> Iterator[Window]:
        """A last, short window reaches back over frames that are counted already, as edge tiles shift inward."""
        if not self._new:
            return
        pairs = list(self._recent)
        durations = [0.0] * (len(pairs) - self._new) + [pair.duration for pair in pairs[-self._new :]]
        number = pairs[-self._new].distorted.picture.index // self._frames
        spare = -len(pairs) % self._tubelet
        self._new = 0
        yield Window(number, pairs + pairs[-1:] * spare, np.array(durations + [0.0] * spare))


class Layout:
    """Where a variant's tiles lie on one display. The scanning thread calls it."""

    def __init__(self, name: str, size: tuple[int, int], lens: Lens, variant: Variant) -> None:
        self.size, self.variant, self.tubelet = size, variant, lens.origin.tubelet
        self.window_frames = variant.input_frames  # The unit of sampling.
        self._visibility: tuple[Seen, np.ndarray] | None = None
        try:
            self.levels = levels_of(size, lens.origin.patch, variant.tile_patches, variant.reductions)
        except JldError as error:
            raise JldError(f"{name}: {error}") from error
        if variant.tile_patches is None and lens.origin.block and size[0] * size[1] > MAX_WHOLE_FRAME_PIXELS:
            raise JldError(
                f"{name}: {size[0]}x{size[1]} is past the limit of 4096x2176 for variant {variant.name}; "
                "use --variant pyramid, or a smaller --display"
            )
        self.weights = [level.weight for level in self.levels]

    def plan(self, frames: int | None, goal: float, seed: int) -> Plan:
        small = self.variant.tile_patches is not None and self.window_frames == 1
        tiles = max((_SMALL_TILES if small else _LARGE_TILES) * (0.02 / goal) ** 2, 96 if small else 24)
        tiles *= 2 if frames and frames >= SPLIT_FRAMES else 1
        windows = frames and -(-frames // self.window_frames)
        shares = np.concatenate([level.shares for level in self.levels])
        plan = Plan.first([level.shape for level in self.levels], shares, windows, tiles, seed)
        if windows and sum(plan.budgets) > 0.6 * windows * len(shares):
            return plan.everything()
        return replace(plan, goal=goal) if frames and frames < SPLIT_FRAMES else plan

    @cached_property
    def _tile_means(self) -> prescreen.TileMeans:
        cells = tuple(max(length // CHROMA_CELL, 1) for length in self.size[::-1])
        return prescreen.TileMeans(cells, [(level.rows.edges, level.columns.edges) for level in self.levels])

    def guesses(self, pair: Pair) -> np.ndarray:
        """The prescreen's value for every tile."""
        reference, distorted = pair.reference.thumbnail, pair.distorted.thumbnail
        if self._visibility is None or self._visibility[0] is not pair.reference:
            self._visibility = pair.reference, prescreen.visibility(reference.luma, reference.chroma.shape[1:])
        differences = distorted.luma - reference.luma, distorted.chroma - reference.chroma
        return self._tile_means(prescreen.visible_error(*differences, self._visibility[1]))

    def tile(self, window: Window, level: int, number: int | None) -> Tile:
        """`number` is None for the whole level."""
        grid = self.levels[level]
        row, column = grid.place(number or 0)
        region = Region(self.size, grid.reduction, *grid.spans(number, self.variant.margin))
        sides = zip(*((pair.reference.picture, pair.distorted.picture) for pair in window.pairs), strict=True)
        reference, distorted = ([cut(picture, region, copy=number is not None) for picture in side] for side in sides)
        owned = grid.rows.owned[row], grid.columns.owned[column]
        return Tile(
            tuple(pair.reference.picture.index for pair in window.pairs), level, number, owned, reference, distorted
        )
