"""Scoring encodes of one reference: pass after pass, until each one's pairing is confirmed and its interval is met.

One pass is the rule. The first pairs by timestamps; a second follows only if the pictures contradict that
pairing, or the tiles that were held back do not meet the interval. If they contradict the match, its
outcome is `Misrelated`, and the better match needs a session of its own.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jldvideo.compare.comparison import Comparison
from jldvideo.compare.layout import Layout
from jldvideo.compare.libvmaf.banding import BandingWatch
from jldvideo.compare.libvmaf.vmaf import Vmaf
from jldvideo.compare.result import result_of
from jldvideo.compare.scan import Failure, Feed, scan
from jldvideo.compare.tiles import TileSampler
from jldvideo.errors import JldError, MachineError, SetupError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.store import NON_COMMERCIAL, find_lens
from jldvideo.lenses.variants import variant_for
from jldvideo.media.pairing.check import check_pairing, check_stretches
from jldvideo.media.pairing.pairs import Pair, Paired
from jldvideo.media.pairing.stretches import NeedsWholePass, Stretch, around
from jldvideo.media.relation.bars import Bars, BarWatch, bars_of
from jldvideo.media.relation.relate import Match
from jldvideo.media.relation.review import reconsider, review, revise_bars
from jldvideo.media.relation.witnesses import Witnesses
from jldvideo.options import Options
from jldvideo.progress import OnProgress, Progress, ignore
from jldvideo.results import Result
from jldvideo.sampling.estimate import estimate, larger_plan
from jldvideo.scoring.batching import Batcher

PAPER_CLIPS, PAPER_FRAMES = 8, 16
_LARGE_STILL_PIXELS = 2048 * 1200


class _Watchers(NamedTuple):
    """All that is given one encode's pairs in a pass."""

    witnesses: Witnesses
    bars: BarWatch
    sampler: TileSampler | None
    vmaf: Vmaf | None
    banding: BandingWatch | None

    def add(self, pair: Pair) -> None:
        if not pair.held:
            self.witnesses.add(pair.reference.picture, pair.distorted.picture)
            self.bars.add(pair.reference.thumbnail.luma, pair.distorted.thumbnail.luma)
        for each in (self.sampler, self.vmaf, self.banding):
            if each:
                each.add(pair)


class Session:
    """A lens laid over one display size, with the threads that score through it. One thread calls it."""

    def __init__(
        self, match: Match, options: Options, on_progress: OnProgress = ignore, lens: Lens | None = None
    ) -> None:
        """`lens` stands in for the one that the options name, on a machine that lacks its file."""
        self._options, self._on_progress, model = options, on_progress, options.model
        self._lens, self._lens_name = find_lens(model.lens, model.variant, lens)
        self._notes = [NON_COMMERCIAL] if self._lens.origin.family == "videomae" else []
        variant = variant_for(self._lens, model.variant, still=match.still)
        if not model.variant and variant.name == "full" and match.size[0] * match.size[1] > _LARGE_STILL_PIXELS:
            variant = variant_for(self._lens, "pyramid", still=True)
            self._notes.append("Pictures this large are scored as `pyramid`; --variant full takes minutes on a CPU.")
        bars = Bars((0, 0, *match.size), certain=True)
        if variant.sees_time or not match.still:
            bars = match.bars or bars_of(match.reference, match.size)
        if bars.picture[2:] != match.size:
            fate = "the files differ there, so they count, but not as area" if bars.differ else "they are not scored"
            self._notes.append("Both files have bars around a picture of {}x{}; {}.".format(*bars.picture[2:], fate))
        self.layout = Layout(match.names[0], match.size, bars, self._lens, variant)
        self.batcher = Batcher(self._lens, variant, model, match.still, options.sampling.exhaustive)
        self.close = self.batcher.close

    def every_tile(self) -> Batcher:
        """Another batcher, for a job so large that a GPU or low precision pays."""
        return Batcher(self._lens, self.layout.variant, self._options.model, still=False, every_tile=True)

    def begin(self, match: Match) -> Comparison:
        sampling = self._options.sampling
        # From the reference's header, so that encodes of one reference share their tiles.
        frames = match.reference.expected_frames
        ratio = max(match.distorted.rate / match.reference.rate, not self.layout.variant.sees_time)
        frames = frames and max(1, round(frames * ratio))
        if frames and self._options.matching.overlap:
            frames = min(frames, match.distorted.expected_frames or frames)
        plan = self.layout.plan(frames, sampling.goal, sampling.seed)
        plan = replace(plan, tiles=math.inf) if sampling.exhaustive or match.still else plan
        self.batcher.expect((frames or 0) * math.prod(match.size))
        return Comparison(match, plan, tuple(self._notes), passes=match.revisions)

    def complete(self, comparisons: Sequence[Comparison | JldError]) -> list[Comparison | JldError]:
        """Read whole titles until each comparison has its estimate, or has failed."""
        outcomes, stage = dict(enumerate(comparisons)), "Scoring"
        while waiting := {n: c for n, c in outcomes.items() if isinstance(c, Comparison) and not c.estimate}:
            for number, passed in zip(waiting, self.run_pass(list(waiting.values()), stage), strict=True):
                assert not isinstance(passed, NeedsWholePass)
                outcomes[number] = self.settle(passed) if isinstance(passed, Comparison) else passed
            stage = "Scoring again"
        return list(outcomes.values())

    def run_pass(
        self,
        comparisons: Sequence[Comparison],
        stage: str,
        stretches: Sequence[Stretch] = (),
        only: range | None = None,
    ) -> list[Comparison | Failure]:
        """Read the files once, or only `stretches` of the encodes; score tiles on the way; and check the pairing.

        With `only`, the other frames serve as neighbours, and are not counted.
        """
        match, baselines = comparisons[0].match, self._options.baselines
        read = (around(stretches, match) if stretches[1:] else stretches, stretches) if stretches else None
        total = sum(stop - first for first, stop in read[0]) if read and read[1][1:] else None

        def on_frame(done: int) -> None:
            self.batcher.send()
            self._on_progress(Progress(stage, done, total or match.reference.expected_frames))

        with ExitStack() as stack:
            last = match.distorted.expected_frames or 0
            frames = sum(max(min(stop, last) - first, 1) for first, stop in stretches)
            watchers = [
                _Watchers(
                    Witnesses(),
                    BarWatch(self.layout.bars, match.size),
                    self._sampler(c, only, frames, unbroken=not stretches[1:]),
                    stack.enter_context(closing(Vmaf(c.match, baselines)))
                    if baselines.wanted and not c.baselines
                    else None,
                    BandingWatch(self.layout) if self._options.sampling.spots and not c.banding else None,
                )
                for c in comparisons
            ]
            by_time = self._options.matching.align != "none"
            feeds = [
                Feed(c.match, c.pairing or (by_time and c.match.trust_times), [each.add])
                for c, each in zip(comparisons, watchers, strict=True)
            ]
            try:
                scanned = scan(feeds, on_frame, read)
            except NeedsWholePass as reason:
                return [reason] * len(feeds)
            passes = zip(comparisons, scanned, watchers, strict=True)
            return [self._passed(comparison, paired, each, stretches) for comparison, paired, each in passes]

    def _sampler(self, comparison: Comparison, only: range | None, frames: int, unbroken: bool) -> TileSampler | None:
        if not self._options.sampling.paper_protocol:
            find_worst = self._options.sampling.spots and unbroken and not comparison.tally
            return TileSampler(self.layout, self.batcher, comparison.match, comparison.plan, frames, only, find_worst)
        if comparison.pairing is None:
            return None  # The clips' places depend on the number of pairs.
        chosen = comparison.pairing.matched
        if not self.layout.variant.sees_time:
            first, last = np.maximum(chosen, comparison.pairing.reference_of[chosen])[[0, -1]]
            chosen = np.arange(first, last + 1)
        if len(chosen) > PAPER_CLIPS * PAPER_FRAMES:
            clips = np.linspace(0, len(chosen) - PAPER_FRAMES, PAPER_CLIPS).round().astype(int)
            chosen = chosen[clips[:, None] + np.arange(PAPER_FRAMES)]
        return TileSampler(
            self.layout, self.batcher, comparison.match, comparison.plan, None, set(chosen.ravel().tolist())
        )

    def _passed(
        self,
        comparison: Comparison,
        paired: Paired | Failure,
        watchers: _Watchers,
        stretches: Sequence[Stretch],
    ) -> Comparison | Failure:
        if not isinstance(paired, Paired):
            return paired
        comparison, matching = replace(comparison, passes=comparison.passes + 1), self._options.matching
        witnesses, watch, sampler, vmaf, banding = watchers
        try:
            if stretches:
                check_stretches(comparison.match, paired, stretches, matching)
            elif not comparison.pairing:
                try:
                    pairing, alignment, notes = check_pairing(comparison.match, paired, matching)
                except JldError:
                    reconsider(comparison.match, witnesses.kept, matching)
                    raise
                comparison = replace(
                    comparison, pairing=pairing, alignment=alignment, notes=(*comparison.notes, *notes)
                )
                track = paired.distorted
                comparison = replace(comparison, bitrate_kbps=track.bitrate_kbps, peak_kbps=track.peak_kbps)
                if not np.array_equal(pairing.reference_of, paired.met):
                    return comparison
            comparison = replace(comparison, match=review(comparison.match, witnesses.kept, matching))
            if not comparison.match.bars and (bars := watch.found()) != self.layout.bars:
                revise_bars(comparison.match, bars)
            with ThreadPoolExecutor(1) as aside:
                bands = banding and aside.submit(banding.finish, comparison.match.names[1])
                tally, worst = sampler.finish() if sampler else (None, None)
            return replace(
                comparison,
                tally=tally,
                baselines=vmaf.finish() if vmaf else comparison.baselines,
                worst_second=worst or comparison.worst_second,
                banding=bands.result() if bands else comparison.banding,
            )
        except SetupError, MachineError:
            raise
        except (JldError, NeedsWholePass) as error:
            return error

    def settle(self, comparison: Comparison) -> Comparison | JldError:
        """With its estimate, if that is narrow enough; or else with the plan for another pass."""
        match, tally, goal = comparison.match, comparison.tally, self._options.sampling.goal
        if tally is None:
            again = f"needs a second pass ({' '.join(comparison.notes)}), but a pipe was too long to keep"
            return comparison if match.rereadable else JldError(f"{match.names[1]}: {again}. Score it from a file")
        found = estimate(tally, comparison.plan)
        if found.excess(goal) <= 1:
            return replace(comparison, estimate=found)
        if match.rereadable:
            return replace(comparison, plan=larger_plan(comparison.plan, tally, found, goal))
        note = "The interval is wider than asked, since a pipe was too long to read again."
        return replace(comparison, estimate=found, notes=(*comparison.notes, note))

    def result(self, comparison: Comparison) -> Result:
        model = {"lens_sha256": self._lens.sha256} | self.batcher.provenance
        return result_of(comparison, self.layout, self._lens_name, model, self._options)
