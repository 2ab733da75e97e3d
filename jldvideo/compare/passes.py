"""Scoring whole titles: pass after pass, until each encode's pairing is confirmed and its interval is met.

One pass is the rule. The first pairs by timestamps and samples enough for usual footage; a second follows only
if the pictures contradict that pairing, or the interval comes out too wide.
"""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from jldvideo.compare.scan import Lane, sweep
from jldvideo.compare.tiles import Consumer, Meter, Orders
from jldvideo.compare.vmaf import Vmaf
from jldvideo.cores import cores
from jldvideo.errors import JldError
from jldvideo.media.pairing.align import Pairing, align, by_index
from jldvideo.media.pairing.check import check_content, check_lengths
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.pairing.stretches import Stretch
from jldvideo.media.relation.relate import Match
from jldvideo.options import Options
from jldvideo.progress import OnProgress, Progress
from jldvideo.results import Alignment
from jldvideo.sampling.estimate import Estimate, estimate
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Tally

PAPER_CLIPS, PAPER_FRAMES = 8, 16


@dataclass
class Comparison:
    """One encode against the reference, and what is known about it so far."""

    match: Match
    plan: Plan
    notes: list[str] = field(default_factory=list)
    pairing: Pairing | None = None
    alignment: Alignment = field(default_factory=Alignment)
    baselines: dict[str, np.ndarray] = field(default_factory=dict)
    outcome: tuple[Tally, Estimate] | JldError | None = None
    skimmed: bool = False
    passes: int = 0


class VmafFeed:
    def __init__(self, comparison: Comparison, options: Options) -> None:
        self._comparison = comparison
        self._vmaf = Vmaf(
            comparison.match, options.baselines.vmaf_models, cores(options.model.threads), options.baselines.vmaf_every
        )
        self.close = self._vmaf.close

    def add(self, pair: Pair) -> None:
        self._vmaf.push(pair.reference.picture, pair.distorted.picture)

    def finish(self) -> None:
        self._comparison.baselines = self._vmaf.finish()


def compare(comparisons: list[Comparison], orders: Orders, options: Options, on_progress: OnProgress) -> None:
    """Give each of `comparisons`, which share one view of the reference, its outcome."""
    stage = "Scoring"
    while waiting := [comparison for comparison in comparisons if comparison.outcome is None]:
        lanes, meters = run_pass(waiting, orders, options, on_progress, stage)
        for comparison, lane, meter in zip(waiting, lanes, meters, strict=True):
            comparison.passes += 1
            try:
                if lane.error:
                    raise JldError(str(lane.error)) from lane.error
                if (comparison.pairing or _confirm_pairing(comparison, lane, options)) and meter:
                    settle(comparison, meter.tally, orders.layout.weights, options.sampling.goal)
                elif not comparison.match.rereadable:
                    raise JldError(
                        f"{comparison.match.names[1]}: needs a second pass ({' '.join(comparison.notes)}), but a pipe "
                        "was too long to keep. Score it from a file"
                    )
            except JldError as error:
                comparison.outcome = error
        stage = "Scoring again"


def run_pass(
    comparisons: list[Comparison],
    orders: Orders,
    options: Options,
    on_progress: OnProgress,
    stage: str,
    stretches: list[Stretch] | None = None,
) -> tuple[list[Lane], list[Meter | None]]:
    total = comparisons[0].match.reference.expected_frames
    meters = [_meter(comparison, orders, options) for comparison in comparisons]
    with ExitStack() as stack:
        lanes = []
        for comparison, meter in zip(comparisons, meters, strict=True):
            consumers: list[Consumer] = [meter] if meter else []
            if options.baselines.wanted and not comparison.baselines:
                consumers.append(stack.enter_context(closing(VmafFeed(comparison, options))))
            by_time = comparison.match.trust_times and options.matching.align != "none"
            lanes.append(Lane(comparison.match, comparison.pairing or by_time, consumers))
        both = (stretches, stretches) if stretches else None
        sweep(lanes, orders, lambda done: on_progress(Progress(stage, done, total)), both)
    return lanes, meters


def _meter(comparison: Comparison, orders: Orders, options: Options) -> Meter | None:
    if not options.sampling.paper_protocol:
        return Meter(orders, comparison.plan)
    if comparison.pairing is None:
        return None  # The clips' places depend on the number of pairs.
    matched = comparison.pairing.matched
    clips = np.linspace(0, len(matched) - PAPER_FRAMES, PAPER_CLIPS).round().astype(int)
    whole = len(matched) <= PAPER_CLIPS * PAPER_FRAMES
    chosen = set((matched if whole else matched[clips[:, None] + np.arange(PAPER_FRAMES)]).ravel().tolist())
    return Meter(orders, comparison.plan, lambda pair: pair.distorted.picture.index in chosen)


def _confirm_pairing(comparison: Comparison, lane: Lane, options: Options) -> bool:
    """Find the true pairing. Returns whether the pass used it."""
    match = comparison.match
    if options.matching.align == "none":
        pairing, notes = by_index(*lane.tracks), ["Frames were paired by index, unchecked, as --align none asks."]
    else:
        pairing = align(*lane.tracks, match.trust_times)
        notes = check_content(match.names, *lane.tracks, pairing)
    comparison.alignment, slips = check_lengths(match.names, *lane.tracks, pairing, options.matching.overlap)
    comparison.pairing = pairing
    comparison.notes += slips + notes
    for side, track in zip(("reference", "encode"), lane.tracks, strict=True):
        if len(track.sizes) > 1:
            comparison.notes.append(f"The {side} changes size in mid-stream; each frame was scaled to the display.")
    confirmed = np.array_equal(pairing.reference_of, lane.used)
    if not confirmed:
        comparison.baselines = {}
    return confirmed


def settle(comparison: Comparison, tally: Tally, weights: list[int], goal: float) -> None:
    """Accept the estimate, or plan a larger sample."""
    found = estimate(tally, comparison.plan, weights)
    if found.excess(goal) <= 1:
        comparison.outcome = tally, found
    elif comparison.match.rereadable:
        comparison.plan = larger_plan(comparison.plan, tally, found, goal)
    else:
        comparison.notes.append("The interval is wider than asked, since a pipe was too long to read again.")
        comparison.outcome = tally, found


def larger_plan(plan: Plan, tally: Tally, found: Estimate, goal: float) -> Plan:
    factor = float(np.clip(1.3 * found.excess(goal) ** 2, 1.5, 16))
    guide_total = sum(tally.regressors(level)[:, 1].sum() for level in range(tally.levels))
    counts = np.bincount([sample.level for sample in found.samples], minlength=tally.levels)
    return plan.enlarged(factor, found.variances, counts, len(tally.durations), guide_total)
