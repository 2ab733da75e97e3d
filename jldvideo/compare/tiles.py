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
from jldvideo.results import WorstSecond
from jldvideo.sampling.choice import Chooser
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.seconds import SecondFinder
from jldvideo.sampling.tally import Sample, Tally
from jldvideo.scoring.batching import Batcher, Tile
from jldvideo.scoring.cut import Cut

Pixels = tuple[Tile, np.ndarray]  # With the durations of its frames.


class TileSampler:
    """Carries out a plan on the pairs of one pass. The scanning thread calls it; scoring threads fill its samples."""

    def __init__(
        self,
        layout: Layout,
        batcher: Batcher,
        match: Match,
        plan: Plan,
        frames: int | None,
        only: Container[int] | None,
        find_worst: bool = False,
    ) -> None:
        """`frames` are expected, if they are not the whole title. `only` names those that count."""
        self._layout, self._batcher, self._exhaustive = layout, batcher, plan.exhaustive
        self._known = plan.known
        self._windower = Windower(layout.variant, layout.tubelet, only)
        self._motion = MotionMeter(layout, match) if layout.variant.sees_time else None
        windows = frames and -(-frames // layout.window_frames)
        self._chooser: Chooser[Pixels] = Chooser(plan, self, windows, layout.room(plan))
        self._seconds = None
        if find_worst and not plan.exhaustive:
            over_time = self._motion.over if self._motion else None
            self._seconds = SecondFinder(plan, self._chooser, layout.window_s(match), layout.second_tiles, over_time)
        self._waiting: set[int] = set()
        self._finite = True

    def add(self, pair: Pair) -> None:
        if self._motion:
            self._motion.add(pair)
        for window in self._windower.add(pair):
            self._measure(window)

    def finish(self) -> tuple[Tally, WorstSecond | None]:
        for window in self._windower.flush():
            self._measure(window)
        over_time = None
        if self._motion:
            self._motion.finish()
            over_time = self._motion.over(self._chooser.tally().pairs[:, 1])
        worst = self._seconds.finish() if self._seconds else None
        tally = self._chooser.finish(over_time)
        del self._chooser, self._seconds  # They refer back to this, which would keep their pixels until a collection.
        return tally, worst

    def score(self, sample: Sample, pixels: Pixels) -> None:
        tile, durations = pixels
        if all(map(Cut.same_as, tile.reference, tile.distorted, strict=True)):
            sample.energy = sample.peak = 0.0
            return
        whole = tile.number is None
        self._waiting.add(id(sample))
        self._batcher.add(
            tile, partial(self._record_level, sample) if whole else partial(self._record_tile, sample, durations)
        )

    def wait(self) -> None:
        # Tiles that other encodes have just added stay unsent if they can, so that these may still join them.
        self._batcher.finish()
        if self._waiting:
            self._batcher.send()
            self._batcher.finish()
        if not self._finite:
            raise SetupError("the network gave no finite distance; check its weights, or use --precision float32")

    def _measure(self, window: Window) -> None:
        counted, durations = window.counted, window.durations
        pairs = [
            (reference.index, distorted.index, reference.time_s, distorted.time_s)
            for reference, distorted in ((pair.reference.picture, pair.distorted.picture) for pair in counted)
        ]
        duration = float(durations.sum()) / self._layout.window_frames
        if self._exhaustive:
            self._measure_all(window, self._chooser.count(pairs, duration), duration)
            return
        guesses = sum(self._layout.guesses(pair) * (pair.duration / durations.sum()) for pair in counted)
        offer = self._chooser.offer(
            window.number, pairs, duration, np.asarray(guesses, float), partial(self._cut, window)
        )
        if self._seconds:
            self._seconds.add(offer)

    def _cut(self, window: Window, sample: Sample) -> Pixels:
        return self._layout.tile(window, *sample.place[1:]), window.durations

    def _measure_all(self, window: Window, row: int, duration: float) -> None:
        for number, level in enumerate(self._layout.levels):
            if self._layout.window_frames == 1:
                sample = Sample(row, (window.number, number, 0), duration, tiles=len(level.shares))
                self._chooser.take(sample, (self._layout.tile(window, number, None), window.durations))
                continue
            # Whole windows would not fit in memory, so these go tile by tile.
            for tile, share in enumerate(level.shares.tolist()):
                sample = Sample(row, (window.number, number, tile), duration * share)
                self._chooser.take(sample, None if sample.place in self._known else self._cut(window, sample))
                self._batcher.send()

    def _record_tile(self, sample: Sample, durations: np.ndarray, energy: np.ndarray) -> None:
        level = self._layout.levels[sample.level]
        row, column = level.place(sample.place[2])
        in_time = energy[:, -level.rows.owned[row] :, -level.columns.owned[column] :].mean((1, 2), dtype=float)
        weights = durations.reshape(len(in_time), -1).sum(1)
        sample.energy = sample.peak = float(in_time @ weights / weights.sum())
        worst = int(np.where(weights, in_time, -1).argmax()) * self._layout.tubelet
        sample.frame = int(np.count_nonzero(durations[:worst]))
        self._delivered(sample)

    def _record_level(self, sample: Sample, energy: np.ndarray) -> None:
        level = self._layout.levels[sample.level]
        means = level.tile_means(energy[0].astype(float))
        sample.place = *sample.place[:2], int(means.argmax())
        sample.energy, sample.peak = float(means @ level.shares), float(means.max())
        self._delivered(sample)

    def _delivered(self, sample: Sample) -> None:
        self._waiting.discard(id(sample))
        if not np.isfinite(sample.energy):
            self._finite = False
