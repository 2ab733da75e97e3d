"""Sampling one encode's tiles: prescreen each window, choose from it, and record what the tiles score."""

from collections.abc import Container
from functools import partial

import numpy as np

from jldvideo.compare.layout import Layout
from jldvideo.compare.motion import MotionMeter
from jldvideo.compare.windows import Window, Windower
from jldvideo.errors import SetupError
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.relation.relate import Match
from jldvideo.sampling.choice import Chooser
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Sample, Tally
from jldvideo.scoring.batching import Batcher, Deliver, Tile


class TileSampler:
    """Carries out a plan on the pairs of one pass. The scanning thread calls it; scoring threads fill its samples."""

    def __init__(
        self, layout: Layout, batcher: Batcher, match: Match, plan: Plan, only: Container[int] | None = None
    ) -> None:
        """`only` names the frames that count; the others are their neighbours."""
        self._layout, self._batcher, self._plan = layout, batcher, plan
        self._windower = Windower(layout.variant, layout.tubelet, only)
        self._motion = MotionMeter(layout, match) if layout.variant.sees_time else None
        self._chooser: Chooser[tuple[Tile, Deliver]] = Chooser(plan)
        self._tally = self._chooser.tally

    def add(self, pair: Pair) -> None:
        if self._motion:
            self._motion.add(pair)
        for window in self._windower.add(pair):
            self._measure(window)

    def finish(self) -> Tally:
        for window in self._windower.flush():
            self._measure(window)
        for _, held in self._chooser.held_back():
            self._batcher.add(*held)
        self._wait()
        return self._tally.over_time(self._motion.finish(self._tally.pairs[:, 1])) if self._motion else self._tally

    def _wait(self) -> None:
        self._batcher.finish()
        if not np.isfinite([sample.energy for sample in self._tally.samples]).all():
            raise SetupError("the network gave no finite distance; check its weights, or use --precision float32")

    def _measure(self, window: Window) -> None:
        counted, durations = window.counted, window.durations
        pairs = [
            (reference.index, distorted.index, reference.time_s, distorted.time_s)
            for reference, distorted in ((pair.reference.picture, pair.distorted.picture) for pair in counted)
        ]
        duration = float(durations.sum()) / self._layout.window_frames
        if self._plan.exhaustive:
            row = self._tally.add_window(pairs, duration, np.zeros(2 * len(self._layout.levels)))
            self._measure_all(window, row, duration)
            return
        if self._chooser.wants_review(window.number):
            self._wait()
            self._chooser.review(window.number, self._layout.weights)
        guesses = sum(self._layout.guesses(pair) * (pair.duration / durations.sum()) for pair in counted)
        cut = partial(self._cut, window)
        for sample in self._chooser.choose(window.number, pairs, duration, np.asarray(guesses, float), cut):
            self._batcher.add(*cut(sample))

    def _cut(self, window: Window, sample: Sample) -> tuple[Tile, Deliver]:
        tile = self._layout.tile(window, sample.level, sample.tile)
        return tile, partial(self._record_tile, sample, window.durations)

    def _measure_all(self, window: Window, row: int, duration: float) -> None:
        for number, level in enumerate(self._layout.levels):
            if self._layout.window_frames == 1:
                sample = Sample(row, number, 0, duration, 1.0, tiles=len(level.shares))
                self._tally.samples.append(sample)
                self._batcher.add(self._layout.tile(window, number, None), partial(self._record_level, sample))
                continue
            # Whole windows would not fit in memory, so these go tile by tile.
            for tile, share in enumerate(level.shares.tolist()):
                self._tally.samples.append(sample := Sample(row, number, tile, duration * share, 1.0))
                self._batcher.add(*self._cut(window, sample))
                self._batcher.send()

    def _record_tile(self, sample: Sample, durations: np.ndarray, energy: np.ndarray) -> None:
        level = self._layout.levels[sample.level]
        row, column = level.place(sample.tile)
        in_time = energy[:, -level.rows.owned[row] :, -level.columns.owned[column] :].mean((1, 2), dtype=float)
        weights = durations.reshape(len(in_time), -1).sum(1)
        sample.energy = sample.peak = float(in_time @ weights / weights.sum())
        worst = int(np.where(weights, in_time, -1).argmax()) * self._layout.tubelet
        sample.frame = int(np.count_nonzero(durations[:worst]))

    def _record_level(self, sample: Sample, energy: np.ndarray) -> None:
        level = self._layout.levels[sample.level]
        means = level.tile_means(energy[0].astype(float))
        sample.tile = int(means.argmax())
        sample.energy, sample.peak = float(means @ level.shares), float(means.max())
