"""Scoring a long title from stretches chosen at random, at a cost that hardly grows with its length."""

from dataclasses import replace

import numpy as np

from jldvideo.compare.layout import Layout
from jldvideo.compare.passes import Comparison
from jldvideo.compare.scan import Lane, sweep
from jldvideo.compare.tiles import Meter, Orders
from jldvideo.errors import JldError
from jldvideo.media.pairing.stretches import NeedsWholePass, around, check_seekable, confirm
from jldvideo.options import Options
from jldvideo.progress import OnProgress, Progress
from jldvideo.sampling.clusters import choose_stretches, over_stretches
from jldvideo.sampling.estimate import estimate
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Tally

STRETCH_FRAMES = 4  # Enough to confirm the pairing; further neighbours add little that is new.
FIRST_STRETCHES = 32
_TILES_PER_STRETCH = 12
_MOST_SHARE = 0.25  # Seeking to more of the stretches than this is slower than reading them all.


def skim(comparisons: list[Comparison], orders: Orders, options: Options, on_progress: OnProgress) -> None:
    """Give an outcome to each comparison that can be skimmed, and a note to the others."""
    by_length: dict[tuple[float, int | None], list[Comparison]] = {}
    for comparison in comparisons:
        try:
            check_seekable(comparison.match)
            view = comparison.match.distorted
            by_length.setdefault((view.rate, view.expected_frames), []).append(comparison)
        except NeedsWholePass as reason:
            _give_up(comparison, reason)
    for (_, frames), alike in by_length.items():
        _skim_together(alike, frames or 0, orders, options, on_progress)


def _give_up(comparison: Comparison, reason: NeedsWholePass) -> None:
    comparison.notes.append(f"Every frame was read in spite of --skim, because {reason}.")


def stretch_plan(layout: Layout, stretches: int, seed: int) -> Plan:
    """The same chance for a tile in every round, and no reserve, so that rounds add up to one sample."""
    plan = layout.plan(None, 0.02, seed)
    tiles = _TILES_PER_STRETCH if layout.variant.frames == 1 else _TILES_PER_STRETCH // 3
    budgets = np.array(plan.budgets) / sum(plan.budgets) * tiles * stretches
    windows = stretches * max(STRETCH_FRAMES // layout.variant.frames, 1)
    return replace(plan, windows=windows, budgets=tuple(budgets), reserve=0, suspects=0)


def _skim_together(
    waiting: list[Comparison], frames: int, orders: Orders, options: Options, on_progress: OnProgress
) -> None:
    layout = orders.layout
    length = max(STRETCH_FRAMES, layout.variant.frames)
    available = -(-frames // length)
    plan = stretch_plan(layout, available, options.sampling.seed)
    tallies = {id(comparison): Tally(len(layout.levels)) for comparison in waiting}
    seen, count = np.zeros(0, int), FIRST_STRETCHES
    while waiting and count <= _MOST_SHARE * available:
        chosen = choose_stretches(available, count, options.sampling.seed)
        stretches = [(n * length, (n + 1) * length) for n in np.setdiff1d(chosen, seen).tolist()]
        both = around(stretches, waiting[0].match), stretches
        total = sum(stop - first for first, stop in both[0])
        meters = [Meter(orders, plan) for _ in waiting]
        lanes = [
            Lane(c.match, options.matching.align != "none", [meter]) for c, meter in zip(waiting, meters, strict=True)
        ]
        try:
            sweep(lanes, orders, lambda done: on_progress(Progress("Skimming", done, total)), both)  # noqa: B023
        except NeedsWholePass as reason:
            for lane in lanes:
                lane.error = reason
        too_wide = []
        for comparison, lane, meter in zip(waiting, lanes, meters, strict=True):
            tally = tallies[id(comparison)]
            try:
                if lane.error:
                    raise lane.error
                if options.matching.align != "none":
                    confirm(*lane.tracks, length)
            except NeedsWholePass as reason:
                _give_up(comparison, reason)
                continue
            except JldError as error:
                comparison.outcome = error
                continue
            tally.extend(meter.tally)
            comparison.passes += 1
            found = over_stretches(estimate(tally, plan, layout.weights), tally, length)
            if found.excess(options.sampling.goal) > 1:
                too_wide.append(comparison)
                continue
            comparison.outcome, comparison.skimmed = (tally, found), True
            comparison.notes.append(
                f"Skimmed: {len(tally.pairs)} of about {frames} frames were seen, in {len(chosen)} stretches. "
                "Damage or slips between them go unnoticed."
            )
        waiting = too_wide
        # Doubling keeps the stretches stratified, and each encode's score apart from the others'.
        seen, count = chosen, count * 2
    for comparison in waiting:
        _give_up(comparison, NeedsWholePass("the title is too short or too varied for stretches to be quicker"))
