"""Which tiles to score.

Every tile has a draw in (0, 1) that depends on the seed and its position alone, and an importance from the prescreen.
Its priority is the one over the other, and a sample is the tiles of highest priority. So runs repeat, encodes of one
reference share tiles, a larger sample contains a smaller, and parts of a title add up to the whole.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

Place = tuple[int, int, int]  # Window, level and tile.
_USUAL_WINDOWS = 300
_TIME_BLOCKS = 4
_MIXERS = (0x6C50B47C, 0xB82F1E52, 0xC7AFE638, 0x8D22F6E6)
_BATCH = 32


def stratified_draws(ranks: np.ndarray, key: tuple[int, ...]) -> np.ndarray:
    """Uniform draws of which every aligned run of 2^k ranks has exactly one below 2^-k, at a random place.

    This is the bit-reversed rank under Owen's scrambling, by Laine and Karras's hash. Unlike a fixed stride, it
    cannot lock onto a GOP.
    """
    bits: np.ndarray = ranks.astype(np.uint32).byteswap()
    for shift, mask in ((4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        bits = (bits >> shift) & mask | (bits & mask) << shift
    words = np.random.SeedSequence(key).generate_state(2 * len(_MIXERS) + 1)
    for mixer, added, odd in zip(_MIXERS, words[0::2], words[1::2] | 1, strict=False):
        bits = (bits + added) * odd
        bits ^= bits * np.uint32(mixer)
    return ((bits ^ words[-1]) + 0.5) / 2**32


@dataclass(frozen=True, eq=False)
class Plan:
    """Tiles are numbered level by level, row by row. A window is one frame, or the frames of a tubelet tile."""

    shapes: tuple[tuple[int, int], ...]
    shares: np.ndarray  # Of each tile in its level.
    weights: tuple[float, ...]  # Of each level.
    windows: int | None  # Expected in the title.
    seed: int
    tiles: float  # To score at the least; infinite for all.
    goal: float | None = None  # If set, more are scored until the interval is this narrow.
    suspects: int = 0  # The prescreen's worst, which are scored besides.
    known: Mapping[Place, tuple[float, int]] = field(default_factory=dict)  # What an earlier pass measured.

    @property
    def exhaustive(self) -> bool:
        return math.isinf(self.tiles)

    @property
    def length(self) -> int:
        """The windows, rounded, so that headers which differ by a frame give the same sample."""
        return round(2 ** (round(4 * math.log2(self.windows or _USUAL_WINDOWS)) / 4))

    @cached_property
    def levels(self) -> np.ndarray:
        return np.repeat(range(len(self.shapes)), [rows * columns for rows, columns in self.shapes])

    def draws(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Each tile's rank along a path through time and place, and its draw."""
        ranks, draws = _draw_batch(self.shapes, -(-self.length // _TIME_BLOCKS), self.seed, window // _BATCH)
        return ranks[window % _BATCH], draws[window % _BATCH]


@lru_cache(maxsize=8)
def _draw_batch(
    shapes: tuple[tuple[int, int], ...], block: int, seed: int, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    # Neighbours on the path are alike: the same place a frame later, then the next place, then the next block of time.
    blocks, within = np.divmod(np.arange(_BATCH)[:, None] + batch * _BATCH, block)
    ranks = []
    for rows, columns in shapes:
        places = np.arange(rows * columns).reshape(rows, columns)
        places[1::2] = places[1::2, ::-1].copy()
        ranks.append((blocks * places.size + places.ravel()) * block + within)
    draws = [stratified_draws(each, (seed, level)) for level, each in enumerate(ranks)]
    return np.hstack(ranks), np.hstack(draws)
