"""Choosing a title's rungs from as few probes as will find its hull."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jldvideo.analysis.curves import Point, even_steps, frontier, guessed, hull, nearest
from jldvideo.errors import JldError
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.trials import Probe, Prober, Setting

# Apple's example H.264 ladder: lines, and kb/s.
APPLE = (
    (234, 145),
    (360, 365),
    (432, 730),
    (432, 1100),
    (540, 2000),
    (720, 3000),
    (720, 4500),
    (1080, 6000),
    (1080, 7800),
)
_LINES = (2160, 1440, 1080, 720, 540, 432, 360, 234)
# The top, the floor and the step between rungs; each JLD goes with the VMAF beside it in docs/scoring.md.
_DEFAULTS = {"jld": (0.035, 0.15, 0.023), "vmaf": (95, 60, 7)}
_ROUNDS = 2
_CLOSE_ENOUGH = 0.25  # Of a step.
_WASTE = 1.03  # A probe this near the guessed hull will do.
_PROBE_TOLERANCE = 0.1  # Probes share their tiles, so their differences are far more exact than this.


@dataclass(frozen=True)
class Limits:
    top: float | None = None
    floor: float | None = None
    rungs: int = 6
    min_kbps: float = 0
    max_kbps: float = math.inf
    min_lines: int = 0
    max_lines: int | None = None

    def steps(self, metric: Metric, curve: Sequence[Point]) -> list[float]:
        best, worst = self.span(metric)
        return even_steps(
            curve, best, worst, min(_DEFAULTS[metric.name][2], (worst - best) / max(self.rungs - 1, 1)), self.rungs
        )

    def span(self, metric: Metric) -> tuple[float, float]:
        top, floor, _ = _DEFAULTS[metric.name]
        best = metric.checked("--top", top if self.top is None else self.top)
        worst = metric.checked("--floor", floor if self.floor is None else self.floor)
        if best >= worst or not 1 <= self.rungs <= 20 or not 0 <= self.min_kbps < self.max_kbps:
            raise JldError("--top must be better than --floor, --rungs 1 to 20, and --min-kbps below --max-kbps")
        return best, worst

    def within(self, points: Sequence[Point]) -> list[Point]:
        return [point for point in points if self.min_kbps <= point.kbps <= self.max_kbps]


def pick(name: str, probes: Sequence[Probe], metric: Metric, limits: Limits) -> list[Probe]:
    """Rungs on the hull, by rising bitrate."""
    by_point = {probe.point(metric): probe for probe in probes}
    curve = hull(limits.within(list(by_point)))
    if not curve:
        rates = [probe.bitrate_kbps for probe in probes]
        raise JldError(
            f"{name}: no encode is within the bitrate limits; they run from {min(rates):.0f} to {max(rates):.0f} kb/s"
        )
    steps = limits.steps(metric, curve)
    return [by_point[point] for point in sorted({nearest(curve, step, at_most=step == steps[0]) for step in steps})]


def sizes_for(prober: Prober, limits: Limits) -> list[tuple[int, int]]:
    """From the largest down."""
    top = prober.size_at(limits.max_lines)
    smaller = {prober.size_at(lines) for lines in _LINES if lines >= limits.min_lines}
    return [top, *sorted((size for size in smaller if size[1] < 0.9 * top[1]), reverse=True)]


def explore(prober: Prober, limits: Limits) -> list[Probe]:
    """Two probes of each size; then, in rounds, the settings that those suggest for each rung."""
    options = prober.metric.scoring(prober.options, _PROBE_TOLERANCE)
    opening = [(size, crf) for size in sizes_for(prober, limits) for crf in prober.encoding.codec.opening]
    probes = prober.measure(opening, options)
    for _ in range(_ROUNDS):
        probes += prober.measure(_promising(prober, probes, limits), options)
    return probes


def _promising(prober: Prober, probes: Sequence[Probe], limits: Limits) -> list[Setting]:
    """The best guess for each step that no probe serves yet."""
    curve = frontier(limits.within(_guesses(prober, probes)))
    if not curve:
        return []
    measured = hull(limits.within([probe.point(prober.metric) for probe in probes]))
    steps = limits.steps(prober.metric, curve)
    slack = _CLOSE_ENOUGH * (steps[1] - steps[0] if steps[1:] else 0)

    def served(step: float, top: bool) -> bool:
        have = nearest(measured, step, at_most=top)
        cheap = have.kbps <= _WASTE * nearest(curve, have.distortion, at_most=True).kbps
        return cheap and -slack <= have.distortion - step <= (0 if top else slack)

    tops = [(step, step == steps[0]) for step in steps]
    points = [nearest(curve, step, at_most=top) for step, top in tops if not (measured and served(step, top))]
    return sorted({(point.size, point.crf) for point in points} - {probe.setting for probe in probes})


def _guesses(prober: Prober, probes: Sequence[Probe], *, anywhere: bool = False) -> list[Point]:
    codec = prober.encoding.codec
    unit, sizes = codec.opening[1] - codec.opening[0], sorted({probe.setting[0] for probe in probes})
    points = []
    for size in sizes:
        known = [probe.point(prober.metric) for probe in probes if probe.setting[0] == size]
        # More bits cannot restore what scaling lost, so a straight line promises too much of the smaller sizes.
        lowest = codec.crfs[0] if anywhere or size == sizes[-1] else min(point.crf for point in known) - unit // 3
        points += guessed(known, range(max(lowest, codec.crfs[0]), codec.crfs[1] + 1), unit)
    return points


def apple_settings(prober: Prober, probes: Sequence[Probe], rungs: Sequence[Probe]) -> list[Setting]:
    """Apple's sizes, at the CRFs that give about its bitrates, as far up as our rungs' quality.

    Both ladders then have the same rate control, and differ only in their choices.
    """
    guesses, settings = _guesses(prober, probes, anywhere=True), []
    for lines, kbps in APPLE:
        size = prober.size_at(lines)
        if options := [point for point in guesses if point.size == size]:
            point = min(options, key=lambda point: abs(math.log(point.kbps / kbps)))
            settings.append((size, point.crf))
            if point.distortion < rungs[-1].point(prober.metric).distortion:
                break
    return list(dict.fromkeys(settings))
