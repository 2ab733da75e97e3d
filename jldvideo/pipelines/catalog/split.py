"""Scoring a long title in parts, which together give what one pass would."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jldvideo.compare.layout import SPLIT_FRAMES
from jldvideo.compare.passes import run_pass, settle
from jldvideo.compare.scan import Lane
from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.media.pairing.align import align
from jldvideo.media.pairing.check import check_content
from jldvideo.media.pairing.stretches import NeedsWholePass, Stretch, check_seekable
from jldvideo.media.relation.relate import Match
from jldvideo.options import Options
from jldvideo.pipelines.score import bench_for, match_all
from jldvideo.progress import OnProgress
from jldvideo.results import Result
from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Tally

PART_FRAMES = SPLIT_FRAMES // 2  # A multiple of the frames in a window, and of the windows that share a suspect.
_TO_THE_END = 2**40


@dataclass(frozen=True)
class Part:
    tally: Tally
    baselines: dict[str, np.ndarray]


def stretches_for(frames: int | None, options: Options, part_frames: int) -> list[Stretch]:
    """How a title is split, by its length alone; not at all if it is short."""
    if (
        not frames
        or options.sampling.skim
        or options.sampling.paper_protocol
        or frames < (2 * part_frames if options.sampling.exact else SPLIT_FRAMES)
    ):
        return []
    starts = range(0, frames - part_frames + 1, part_frames)
    return list(zip(starts, [*starts[1:], _TO_THE_END], strict=True))


def score_part(
    reference: Any,
    encodes: list[Any],
    stretch: Stretch,
    plan: Plan | None,
    options: Options,
    lens: Lens,
    on_progress: OnProgress,
) -> list[Part | None]:
    """None for an encode that is not plainly in step here. A whole pass then finds its slips or names its damage."""
    parts: list[Part | None] = [None] * len(encodes)
    for matches in match_all(reference, encodes, options)[0]:
        matches = {number: match for number, match in matches.items() if _splits(match)}
        if not matches:
            continue
        with bench_for(next(iter(matches.values())), options, lens) as bench:
            comparisons = [bench.comparison(match) for match in matches.values()]
            for comparison in comparisons:
                comparison.plan = plan or comparison.plan
            try:
                lanes, meters = run_pass(comparisons, bench.orders, options, on_progress, "Scoring", [stretch])
            except NeedsWholePass:
                continue
            for number, comparison, lane, meter in zip(matches, comparisons, lanes, meters, strict=True):
                if meter and _in_step(lane, stretch):
                    parts[number] = Part(meter.tally, comparison.baselines)
    return parts


def _splits(match: Match) -> bool:
    try:
        check_seekable(match)
    except NeedsWholePass:
        return False
    return bool(np.isclose(match.reference.rate, match.distorted.rate, 2e-4))


def _in_step(lane: Lane, stretch: Stretch) -> bool:
    if lane.error:
        return False
    reference, distorted = lane.tracks
    count = len(reference)
    if not count or len(distorted) != count or (stretch[1] != _TO_THE_END and count != stretch[1] - stretch[0]):
        return False
    pairing = align(reference, distorted, trust_times=True)
    try:
        in_order = np.array_equal(pairing.reference_of, np.arange(count)) and np.array_equal(
            lane.used, np.arange(count) + stretch[0]
        )
        return (
            in_order
            and len(distorted.sizes) == 1
            and not check_content(lane.match.names, reference, distorted, pairing)
        )
    except JldError:
        return False


def join_parts(
    reference: Any, encode: Any, parts: list[Part], plan: Plan | None, options: Options, lens: Lens
) -> Result | Plan:
    """The title's result; or a larger plan, if its interval is too wide."""
    groups, errors = match_all(reference, [encode], options)
    if errors:
        raise errors[0]
    with bench_for(groups[0][0], options, lens) as bench:
        comparison = bench.comparison(groups[0][0])
        comparison.plan, comparison.passes = plan or comparison.plan, 2 if plan else 1
        comparison.baselines = {
            name: np.concatenate([part.baselines[name] for part in parts]) for name in parts[0].baselines
        }
        tally = Tally(parts[0].tally.levels)
        for part in parts:
            tally.extend(part.tally)
        settle(comparison, tally, bench.orders.layout.weights, options.sampling.goal)
        return bench.result(comparison) if comparison.outcome else comparison.plan
