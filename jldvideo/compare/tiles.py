"""Measuring one encode's pairs: prescreen each, choose tiles, and hand them to the engine."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from jldvideo.compare.layout import Layout, Window, Windower
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.pairing.reader import Seen
from jldvideo.sampling import prescreen
from jldvideo.sampling.choice import Chooser
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Sample
from jldvideo.scoring.batching import Deliver, Engine, Task
from jldvideo.scoring.cut import Cut


class Consumer(Protocol):
    """Anything that a sweep feeds with one encode's pairs."""

    def add(self, pair: Pair) -> None: ...

    def finish(self) -> None: ...


class Orders:
    """What the encodes ask of the current reference frame, merged so that its features are computed once."""

    def __init__(self, layout: Layout, engine: Engine) -> None:
        self.layout, self.engine = layout, engine
        self._tasks: dict[tuple[tuple[int, ...], int, int | None], Task] = {}
        self._visibility: tuple[Seen, np.ndarray] | None = None

    def guesses(self, pair: Pair) -> np.ndarray:
        ours, theirs = pair.distorted.thumbnail, pair.reference.thumbnail
        if self._visibility is None or self._visibility[0] is not pair.reference:
            self._visibility = pair.reference, prescreen.visibility(theirs.luma, theirs.chroma.shape[1:])
        error = prescreen.visible_error(ours.luma - theirs.luma, ours.chroma - theirs.chroma, self._visibility[1])
        return self.layout.tile_means(error)

    def add(self, window: Window, level: int, tile: int | None, deliver: Deliver) -> None:
        """`tile` is None for the whole level."""
        cuts = partial(self.layout.cuts, window, level=self.layout.levels[level], tile=tile)
        key = tuple(pair.reference.picture.index for pair in window.pairs), level, tile
        if key not in self._tasks:
            self._tasks[key] = Task([cuts("reference")], [])
        self._tasks[key].cuts.append(cuts("distorted"))
        self._tasks[key].deliveries.append(deliver)

    def send(self) -> None:
        frames: dict[tuple[int, ...], list[Task]] = {}
        for (indices, _, tile), task in self._tasks.items():
            if tile is None:
                frames.setdefault(indices, []).append(task)
            else:
                self.engine.add_tile(task)
        for levels in frames.values():
            self.engine.add_frame(levels)
        self._tasks.clear()


class Meter:
    def __init__(self, orders: Orders, plan: Plan, wanted: Callable[[Pair], bool] = lambda pair: True) -> None:
        self._orders, self._layout, self._wanted = orders, orders.layout, wanted
        self._windower = Windower(self._layout.variant.frames, self._layout.tubelet)
        self._chooser: Chooser[Task] = Chooser(plan)
        self.plan, self.tally = plan, self._chooser.tally

    def add(self, pair: Pair) -> None:
        if self._wanted(pair):
            for window in self._windower.add(pair):
                self._measure(window)

    def finish(self) -> None:
        for window in self._windower.flush():
            self._measure(window)
        for _, task in self._chooser.held_back():
            self._orders.engine.add_tile(task)

    def _measure(self, window: Window) -> None:
        counted, durations = window.counted, window.durations
        pairs = [
            (ours.index, theirs.index, ours.time_s, theirs.time_s)
            for ours, theirs in ((pair.reference.picture, pair.distorted.picture) for pair in counted)
        ]
        duration = float(durations.sum()) / self._layout.variant.frames
        if self.plan.exhaustive:
            self._measure_all(
                window, self.tally.add_window(pairs, duration, np.zeros(2 * len(self._layout.levels))), duration
            )
            return
        if self._chooser.wants_review(window.number):
            self._orders.send()
            self._orders.engine.finish()
            self._chooser.review(window.number, self._layout.weights)
        guesses = sum(self._orders.guesses(pair) * (pair.duration / durations.sum()) for pair in counted)

        def keep(sample: Sample) -> Task:
            level = self._layout.levels[sample.level]
            cuts: list[list[Cut]] = [
                self._layout.cuts(window, side, level, sample.tile) for side in ("reference", "distorted")
            ]
            return Task(cuts, [partial(self._record_tile, sample, durations)])

        for sample in self._chooser.choose(window.number, pairs, duration, np.asarray(guesses, float), keep):
            self._orders.add(window, sample.level, sample.tile, partial(self._record_tile, sample, durations))

    def _measure_all(self, window: Window, row: int, duration: float) -> None:
        for number, level in enumerate(self._layout.levels):
            if self._layout.variant.frames == 1:
                sample = Sample(row, number, 0, duration, 1.0, tiles=len(level.shares))
                self.tally.samples.append(sample)
                self._orders.add(window, number, None, partial(self._record_level, sample))
                continue
            # Whole windows would not fit in memory, so these go tile by tile.
            for tile, share in enumerate(level.shares.tolist()):
                sample = Sample(row, number, tile, duration * share, 1.0)
                self.tally.samples.append(sample)
                self._orders.add(window, number, tile, partial(self._record_tile, sample, window.durations))
                self._orders.send()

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
