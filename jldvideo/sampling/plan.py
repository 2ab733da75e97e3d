"""Which tiles to score.

Every tile has a draw in (0, 1) that depends on the seed and its position alone, and is scored if that draw is
below its chance. So runs repeat, encodes of one reference share tiles, and a larger sample contains a smaller.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

_LEVEL_SHARES = (0.28, 0.33, 0.39, 0.46)  # Coarse levels vary more.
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
    windows: int  # Expected in the title.
    budgets: tuple[float, ...]  # Tiles of each level, over `windows`.
    seed: int
    reserve: int  # Further tiles, drawn in proportion to the prescreen.
    suspects: int
    goal: float | None = None  # If set, a pass that is heading for a wider interval samples the rest more densely.
    certain_above: float = math.inf  # A tile's chance is at least its prescreen value over this.

    @classmethod
    def first(
        cls, shapes: list[tuple[int, int]], shares: np.ndarray, windows: int | None, tiles: float, seed: int
    ) -> "Plan":
        # Rounded, so that headers which differ by a frame give the same sample.
        rounded = round(2 ** (round(4 * math.log2(windows or _USUAL_WINDOWS)) / 4))
        # `tiles` suits a ten-second clip. Longer titles get more, since reading them twice would cost more.
        total = tiles * max(rounded / _USUAL_WINDOWS, 1) ** (1 / 4)
        allotted = _LEVEL_SHARES[: len(shapes)]
        budgets = tuple(total * share / sum(allotted) for share in allotted)
        reserve = int(min(96, tiles / 4))
        return cls(tuple(shapes), shares, rounded, budgets, seed, reserve, suspects=min(5, reserve // 3))

    def everything(self) -> "Plan":
        return replace(self, budgets=(math.inf,) * len(self.budgets), reserve=0, suspects=0, goal=None)

    def enlarged(
        self, factor: float, variances: np.ndarray, counts: np.ndarray, windows: int, guide_total: float
    ) -> "Plan":
        """About `factor` times less variance than `counts` tiles gave; new tiles go to the levels that vary most."""
        budgets = np.maximum(np.array(self.budgets) * windows / self.windows, counts)
        if np.isfinite(variances).all() and variances.sum() > 0:
            spreads = np.sqrt(variances * budgets)
            budgets = np.maximum(budgets, factor * spreads * spreads.sum() / variances.sum())
        else:
            budgets *= factor
        if budgets.sum() > 0.6 * windows * len(self.shares):
            return self.everything()
        certain_above = guide_total / (budgets.sum() / 2) or math.inf
        return replace(self, windows=windows, budgets=tuple(budgets), goal=None, certain_above=certain_above)

    @property
    def exhaustive(self) -> bool:
        return math.isinf(self.budgets[0])

    @cached_property
    def levels(self) -> np.ndarray:
        return np.repeat(range(len(self.shapes)), [rows * columns for rows, columns in self.shapes])

    @cached_property
    def _rates(self) -> np.ndarray:
        return np.array(self.budgets)[self.levels] * self.shares / self.windows

    def chances(self, window: int, length: float) -> np.ndarray:
        """`length` is the window's duration against a usual one. A pipe that runs long is sampled ever thinner."""
        return self._rates * (length * min(1, 1.2 * self.windows / (window + 1)) ** 0.75)

    def draws(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Each tile's rank along a path through time and place, and its draw."""
        ranks, draws = _draw_batch(self.shapes, -(-self.windows // _TIME_BLOCKS), self.seed, window // _BATCH)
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
