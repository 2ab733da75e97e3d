"""Carrying out a plan while frames stream past."""

import heapq
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from jldvideo.sampling.estimate import estimate
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Sample, Tally

Pixels = TypeVar("Pixels")
SUSPECT_WINDOWS = 32  # One suspect at most from each run of this many windows.
_FEWEST_TO_REVIEW = 4
_AIM = 0.75  # Short of the variance allowed, since a miss costs a second pass.


class Chooser(Generic[Pixels]):
    """Says which tiles to score now, and holds back the pixels of those that may prove to be rare damage."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.tally = Tally(len(plan.shapes))
        self._reviews = {plan.windows * part // 8 for part in (2, 4, 6)}
        self._density = 1.0
        self._sparseness = 0.0  # The sum of 1 / density over the windows so far.
        self._starts = np.flatnonzero(np.diff(plan.levels, prepend=-1))
        self._reserve: list[tuple[float, int, int, Sample, Pixels | None]] = []
        self._suspects: dict[int, tuple[Sample, Pixels | None]] = {}

    def wants_review(self, window: int) -> bool:
        return self.plan.goal is not None and window >= _FEWEST_TO_REVIEW and window in self._reviews

    def review(self, window: int, weights: list[float]) -> None:
        """With the tiles so far scored: set the density at which the rest will meet the goal in this pass.

        A tile's chance still depends only on what came before it, so the estimate stays unbiased.
        """
        assert self.plan.goal is not None
        if not self._sparseness:
            return
        found = estimate(self.tally, replace(self.plan, reserve=0, suspects=0), weights)
        seen, left = len(self.tally.durations), self.plan.windows - window
        # Variances, as shares of what the whole title may have.
        allowed = (self.plan.goal * found.mean * (seen + left) / seen) ** 2  # Twice the error, half of it in the root.
        used = min(float(found.variances.sum()) / allowed, 100) if allowed else 0
        coming = used / self._sparseness * left
        # Early estimates are rough, so early steps are small.
        self._density = float(np.clip(coming / max(_AIM - used, 0.1), 1, 2 ** (4 * seen / (seen + left))))

    def choose(
        self,
        window: int,
        pairs: list[tuple[int, int, float, float]],
        duration: float,
        guesses: np.ndarray,
        keep: Callable[[Sample], Pixels],
    ) -> list[Sample]:
        """`duration` is against a usual window's. `keep` copies a tile's pixels out of the frames."""
        plan = self.plan
        sizes = plan.shares * duration
        guides = sizes * guesses
        totals = np.add.reduceat(np.stack([guides, sizes * np.sqrt(guesses)], 1), self._starts)
        row = self.tally.add_window(pairs, duration, totals)
        self._sparseness += 1 / self._density
        ranks, draws = plan.draws(window)
        chances = np.maximum(plan.chances(window, duration) * self._density, guides / plan.certain_above)
        made: dict[int, tuple[Sample, Pixels | None]] = {}

        def entry(tile: int, now: bool = False) -> tuple[Sample, Pixels | None]:
            if tile not in made:
                level = int(plan.levels[tile])
                numbers = float(sizes[tile]), float(chances[tile]), int(ranks[tile]), float(draws[tile])
                sample = Sample(row, level, tile - int(self._starts[level]), *numbers, float(guesses[tile]))
                made[tile] = sample, None if now else keep(sample)
            return made[tile]

        chosen = [entry(tile, now=True)[0] for tile in np.flatnonzero(draws < chances).tolist()]
        self.tally.samples += chosen
        if plan.reserve:
            self._offer(row, guides / draws, entry)
        if plan.suspects:
            self._suspect(window // SUSPECT_WINDOWS, guesses, entry)
        return chosen

    def _offer(self, row: int, priorities: np.ndarray, entry: Callable[[int], tuple[Sample, Pixels | None]]) -> None:
        room = self.plan.reserve + 1
        rivals = np.flatnonzero(priorities > (self._reserve[0][0] if len(self._reserve) == room else 0))
        for tile in sorted(rivals.tolist(), key=lambda tile: -priorities[tile])[:room]:
            if len(self._reserve) == room:
                if priorities[tile] <= self._reserve[0][0]:
                    break
                heapq.heappop(self._reserve)
            heapq.heappush(self._reserve, (float(priorities[tile]), row, tile, *entry(tile)))

    def _suspect(self, run: int, guesses: np.ndarray, entry: Callable[[int], tuple[Sample, Pixels | None]]) -> None:
        tile = int(guesses.argmax())
        full = len(self._suspects) == self.plan.suspects
        rival = (
            run if run in self._suspects or not full else min(self._suspects, key=lambda r: self._suspects[r][0].guess)
        )
        if guesses[tile] > (self._suspects[rival][0].guess if rival in self._suspects else 0):
            self._suspects.pop(rival, None)
            self._suspects[run] = entry(tile)

    def held_back(self) -> list[tuple[Sample, Pixels]]:
        """At the end: the tiles that are still to be scored."""
        for sample, _ in self._suspects.values():
            sample.suspect = True
        entries = [*(entry[3:] for entry in self._reserve), *self._suspects.values()]
        waiting = list({id(sample): (sample, pixels) for sample, pixels in entries if pixels is not None}.values())
        self.tally.samples += [sample for sample, _ in waiting]
        self._reserve, self._suspects = [], {}
        return waiting
