"""Carrying out a plan while frames stream past.

How many tiles a title needs shows only at its end, when its frames are gone. So the pixels of the most promising
tiles are held back, within a bound on memory, and scored in order of priority until the interval is met.
"""

import heapq
import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from jldvideo.sampling.estimate import estimate, narrowed, top
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.prescreen import GUESSES, importance
from jldvideo.sampling.tally import Sample, Tally

SUSPECT_WINDOWS = 32  # One suspect at most from each run of this many windows.
_TILES_PER_REVIEW = 24


class Judge(Protocol):
    """Whatever scores tiles."""

    def score(self, sample: Sample, pixels: Any) -> None:
        """Start on it. The sample is filled in by the time that `wait` returns."""

    def wait(self) -> None: ...


class Offer(NamedTuple):
    """A window's tiles, while its frames are at hand."""

    pair: np.ndarray  # Its first.
    duration: float
    totals: np.ndarray  # (levels, guesses)
    importances: np.ndarray
    priorities: np.ndarray
    entry: Callable[[int], tuple[Sample, Any]]  # A tile's sample and pixels: the same, whoever asks.


class Chooser[Pixels]:
    """Takes the windows of one pass in turn, on one thread."""

    def __init__(self, plan: Plan, judge: Judge, windows: int | None, room: int) -> None:
        """`windows` are expected in this pass, and the pixels of `room` tiles may be held."""
        self._plan, self._judge, self._windows, self._room = plan, judge, windows or plan.length, room
        self._starts = np.flatnonzero(np.diff(plan.levels, prepend=-1))
        self._rows, self._pairs = array("d"), array("d")
        self._dropped = array("d")  # For each window, the highest priority that was let go while it was the latest.
        self._samples: list[Sample] = []  # Scored, or on their way.
        self._sent: list[Sample] = []  # Those, and any that others have had scored from an offer.
        self._held: list[tuple[float, int, int, Sample, Pixels | None]] = []  # A heap.
        self._suspects: dict[int, tuple[Sample, Pixels | None]] = {}
        self._forecast = plan.tiles  # Of what the whole pass will need.
        self._review_at = 0.0
        self._reviewed: tuple[Tally, int, float] | None = None

    def count(self, pairs: Sequence[Sequence[float]], duration: float, totals: np.ndarray | None = None) -> int:
        """Enter a window, and return its row. `duration` is against a usual window's."""
        totals = np.zeros(GUESSES * len(self._starts)) if totals is None else totals.ravel()
        self._rows.extend([len(pairs), duration, *totals.tolist()])
        self._pairs.extend(value for pair in pairs for value in pair)
        self._dropped.append(0)
        return len(self._dropped) - 1

    def take(self, sample: Sample, pixels: Pixels | None) -> None:
        self._samples.append(sample)
        self.score(sample, pixels)

    def score(self, sample: Sample, pixels: Any) -> None:
        """Score a tile, unless this pass or an earlier one has. It joins the sample only if it is also taken."""
        if sample.sent:
            return
        sample.sent = True
        self._sent.append(sample)
        if pixels is None:
            sample.energy, sample.frame = self._plan.known[sample.place]
            sample.peak = sample.energy
        else:
            self._judge.score(sample, pixels)

    def wait(self) -> None:
        self._judge.wait()

    def offer(
        self,
        window: int,
        pairs: Sequence[Sequence[float]],
        duration: float,
        guesses: np.ndarray,
        keep: Callable[[Sample], Pixels],
    ) -> Offer:
        """A window, with the prescreen's guesses for each tile. `keep` copies a tile's pixels out of the frames."""
        plan, sizes = self._plan, self._plan.shares * duration
        totals = np.add.reduceat(sizes[:, None] * guesses, self._starts)
        row = self.count(pairs, duration, totals)
        ranks, draws = plan.draws(window)
        importances = sizes * importance(guesses, plan.levels)
        priorities = importances / draws
        made: dict[int, tuple[Sample, Pixels | None]] = {}

        def entry(tile: int) -> tuple[Sample, Pixels | None]:
            if tile not in made:
                level = int(plan.levels[tile])
                numbers = float(sizes[tile]), float(importances[tile]), float(priorities[tile]), int(ranks[tile])
                place = window, level, tile - int(self._starts[level])
                sample = Sample(row, place, *numbers, tuple(guesses[tile].tolist()))
                made[tile] = sample, None if place in plan.known else keep(sample)
            return made[tile]

        self._hold(row, priorities, entry)
        if plan.suspects:
            self._suspect(window // SUSPECT_WINDOWS, guesses[:, 0], entry)
        if row >= self._review_at:
            self._review(row + 1)
        return Offer(np.array(pairs[0]), duration, totals, importances, priorities, entry)

    def _room_at(self, row: float) -> int:
        """Most of what is held early is outbid later, so the room opens by degrees, and fewer are copied in vain."""
        room = math.ceil(self._room * min(0.05 + 3 * row / self._windows, 1))
        return max(room, math.ceil(3 * self._forecast / self._windows))  # A clip of a few frames needs much of each.

    def _hold(self, row: int, priorities: np.ndarray, entry: Callable[[int], tuple[Sample, Pixels | None]]) -> None:
        room, held = self._room_at(row), self._held
        # Room that has just come free is not filled with less than was let go a moment ago.
        self._dropped[row] = gate = self._dropped[row - 1] * min(len(held) / room, 1) ** 0.2 if row else 0
        for tile in np.argsort(-priorities).tolist():
            if priorities[tile] <= gate:
                return
            if len(held) >= room:
                self._dropped[row] = max(self._dropped[row], min(priorities[tile], held[0][0]))
                if priorities[tile] <= held[0][0]:
                    return
                heapq.heappop(held)
            heapq.heappush(held, (float(priorities[tile]), row, tile, *entry(tile)))

    def _suspect(self, run: int, guesses: np.ndarray, entry: Callable[[int], tuple[Sample, Pixels | None]]) -> None:
        tile, suspects = int(guesses.argmax()), self._suspects
        full = len(suspects) == self._plan.suspects
        rival = run if run in suspects or not full else min(suspects, key=lambda each: suspects[each][0].guesses[0])
        if guesses[tile] > (suspects[rival][0].guesses[0] if rival in suspects else 0):
            suspects.pop(rival, None)
            suspects[run] = entry(tile)

    def _review(self, seen: int) -> None:
        """Make room, by scoring the tiles that the sample needs for sure, or that must go for enough to be in reach.

        The forecast is from the review before, whose tiles are done, so that the scan never waits for it.
        """
        plan, windows = self._plan, max(self._windows, 1.2 * seen)
        if plan.goal and self._reviewed:
            self._judge.wait()
            tally, count, share = self._reviewed
            found = estimate(top(tally, count), plan)
            # An interval that a lone outlier has widened narrows with the count, not with its root.
            excess, power = found.excess(plan.goal), 2 - 6 / found.freedom
            # Early estimates are rough, so early forecasts are modest.
            self._forecast = float(np.clip(count * excess**power, plan.tiles, plan.tiles * (1 + 4 * share)))
        # The longer the title, the less a spare tile costs beside reading it again.
        within_reach = self._forecast * min(1.3 + windows / 10_000, 2) if plan.goal else plan.tiles
        # By the plan alone, so that encodes of one reference send their tiles together, and share its features.
        self._review_at = seen + windows * max(_TILES_PER_REVIEW, self._room / 10) / plan.tiles
        # No sooner than it must be, since the forecast will be better by then.
        due = within_reach * min(self._review_at / windows, 1) - self._room_at(seen)
        count, tally = math.ceil(max(due, plan.tiles * seen / windows)), self.tally()
        self._score_above(top(tally, count))
        self._reviewed = (tally, count, seen / windows) if count >= 2.5 * _TILES_PER_REVIEW else None

    def _score_above(self, tally: Tally) -> None:
        due = [each for each in self._held if each[0] > tally.floors[each[1]]]
        self._held = [each for each in self._held if each[0] <= tally.floors[each[1]]]
        heapq.heapify(self._held)
        for *_, sample, pixels in sorted(due, key=lambda each: each[1:3]):
            self.take(sample, pixels)

    def tally(self) -> Tally:
        """So far, with the tiles that are held."""
        rows = np.array(self._rows).reshape(len(self._dropped), -1)
        return Tally(
            [*self._samples, *(each[3] for each in self._held)],
            np.array(self._pairs).reshape(-1, 4),
            rows[:, 0].astype(int),
            rows[:, 1],
            rows[:, 2:].reshape(len(rows), -1, GUESSES),
            # What is let go in one window may come from any before it.
            np.maximum.accumulate(self._dropped[::-1])[::-1],
            np.ones(len(rows)),
            np.zeros((len(rows), 2)),
        )

    def finish(self, over_time: np.ndarray | None) -> Tally:
        """`over_time` has each window's masking, and its squares of lost motion and of flicker."""
        taken = set(map(id, self._samples))
        for sample, pixels in self._suspects.values():
            sample.suspicion = sample.guesses[0]
            if id(sample) not in taken:
                self._held = [each for each in self._held if each[3] is not sample]
                self.take(sample, pixels)
        tally = self.tally()
        if over_time is not None:
            tally = replace(tally, masking=over_time[:, 0], temporal=over_time[:, 1:])

        def score(wanted: Tally) -> None:
            self._score_above(wanted)
            self._judge.wait()

        return replace(narrowed(tally, self._plan, score), samples=self._sent)
