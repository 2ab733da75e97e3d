"""Choosing a title's rungs from as few probes as will find its hull."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jldvideo.analysis.curves import Point, even_steps, frontier, guessed, hull, nearest
from jldvideo.errors import JldError
from jldvideo.guide import JLD_AT_VMAF
from jldvideo.media.write.codecs import Codec
from jldvideo.options import Options
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.title import Title
from jldvideo.pipelines.ladder.trials import Candidate, Trial, Trials

# Apple's example H.264 ladder: lines, and kb/s.
_APPLE = {234: [145], 360: [365], 432: [730, 1100], 540: [2000], 720: [3000, 4500], 1080: [6000, 7800]}
_LINES = (2160, 1440, 1080, 720, 540, 432, 360, 234)
# The top, the floor and the step between rungs.
_DEFAULTS = {"jld": (JLD_AT_VMAF[95], JLD_AT_VMAF[60], (JLD_AT_VMAF[60] - JLD_AT_VMAF[95]) / 5), "vmaf": (95, 60, 7)}
_ROUNDS = 2
_CLOSE_ENOUGH = 0.25  # Of a step.
_WASTE = 1.03  # A probe this near the guessed hull will do.
_PROBE_TOLERANCE = 0.1  # Probes share their tiles, so their differences are far more exact than this.


@dataclass(frozen=True)
class Limits:
    """What the user allows of the rungs. `top` and `floor` are values of `metric`."""

    metric: Metric
    top: float | None = None
    floor: float | None = None
    rungs: int = 6
    min_kbps: float = 0
    max_kbps: float | None = None
    min_lines: int = 0
    max_lines: int | None = None

    def __post_init__(self) -> None:
        best, worst = self._span()
        most = math.inf if self.max_kbps is None else self.max_kbps
        if best >= worst or not 1 <= self.rungs <= 20 or not 0 <= self.min_kbps < most:
            raise JldError("--top must be better than --floor, --rungs 1 to 20, and --min-kbps below --max-kbps")

    def _span(self) -> tuple[float, float]:
        top, floor, _ = _DEFAULTS[self.metric.name]
        best = self.metric.checked("--top", top if self.top is None else self.top)
        return best, self.metric.checked("--floor", floor if self.floor is None else self.floor)

    def steps(self, curve: Sequence[Point]) -> list[float]:
        best, worst = self._span()
        step = min(_DEFAULTS[self.metric.name][2], (worst - best) / max(self.rungs - 1, 1))
        return even_steps(curve, best, worst, step, self.rungs)

    def within(self, points: Sequence[Point]) -> list[Point]:
        return [point for point in points if self.min_kbps <= point.kbps <= (self.max_kbps or math.inf)]


def pick(name: str, probes: Sequence[Trial], limits: Limits) -> list[Trial]:
    """Rungs on the hull, by rising bitrate."""
    by_point = {probe.point(limits.metric): probe for probe in probes}
    curve = hull(limits.within(list(by_point)))
    if not curve:
        rates = [probe.bitrate_kbps for probe in probes]
        raise JldError(
            f"{name}: no encode is within the bitrate limits; they run from {min(rates):.0f} to {max(rates):.0f} kb/s"
        )
    steps = limits.steps(curve)
    return [by_point[point] for point in sorted({nearest(curve, step, at_most=step == steps[0]) for step in steps})]


def explore(title: Title, trials: Trials, limits: Limits, options: Options) -> list[Trial]:
    """Two probes of each size, from the largest down; then, in rounds, those that they suggest for each rung."""
    top, codec = title.size_at(limits.max_lines), title.encoding.codec
    smaller = {title.size_at(lines) for lines in _LINES if lines >= limits.min_lines}
    sizes = [top, *sorted((size for size in smaller if size[1] < 0.9 * top[1]), reverse=True)]
    options = limits.metric.scoring(options, _PROBE_TOLERANCE)
    probes = trials.measure([Candidate(size, crf) for size in sizes for crf in codec.opening], options)
    for _ in range(_ROUNDS):
        probes += trials.measure(_promising(codec, [probe.point(limits.metric) for probe in probes], limits), options)
    return probes


def _promising(codec: Codec, probes: Sequence[Point], limits: Limits) -> list[Candidate]:
    """The best guess for each step that no probe serves yet."""
    curve = frontier(limits.within(_guesses(codec, probes)))
    if not curve:
        return []
    measured, steps = hull(limits.within(probes)), limits.steps(curve)
    slack = _CLOSE_ENOUGH * (steps[1] - steps[0] if steps[1:] else 0)

    def served(step: float, top: bool) -> bool:
        have = nearest(measured, step, at_most=top)
        cheap = have.kbps <= _WASTE * nearest(curve, have.distortion, at_most=True).kbps
        return cheap and -slack <= have.distortion - step <= (0 if top else slack)

    tops = [(step, step == steps[0]) for step in steps]
    points = [nearest(curve, step, at_most=top) for step, top in tops if not (measured and served(step, top))]
    return sorted({Candidate(p.size, p.crf) for p in points} - {(p.size, p.crf) for p in probes})


def _guesses(codec: Codec, probes: Sequence[Point], *, anywhere: bool = False) -> list[Point]:
    sizes, points = sorted({probe.size for probe in probes}), []
    for size in sizes:
        known = [probe for probe in probes if probe.size == size]
        # More bits cannot restore what scaling lost, so a straight line promises too much of the smaller sizes.
        lowest = 0 if anywhere or size == sizes[-1] else min(point.crf for point in known) - codec.unit // 3
        points += guessed(known, range(max(lowest, codec.crfs[0]), codec.crfs[1] + 1), codec.unit)
    return points


def apple_candidates(title: Title, probes: Sequence[Trial], top: Trial, metric: Metric) -> list[Candidate]:
    """Apple's sizes, at the CRFs that give about its bitrates, as far up as the quality of our `top` rung.

    Both ladders then have the same rate control, and differ only in their choices.
    """
    guesses, found = _guesses(title.encoding.codec, [probe.point(metric) for probe in probes], anywhere=True), []
    for size, kbps in ((title.size_at(lines), kbps) for lines, rates in _APPLE.items() for kbps in rates):
        if options := [point for point in guesses if point.size == size]:
            point = min(options, key=lambda point: abs(math.log(point.kbps / kbps)))
            found.append(Candidate(size, point.crf))
            if point.distortion < top.point(metric).distortion:
                break
    return list(dict.fromkeys(found))
