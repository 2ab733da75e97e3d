"""The cheapest CRF that meets a target."""

from collections.abc import Callable
from dataclasses import dataclass

from jldvideo.analysis.curves import Point, guessed
from jldvideo.pipelines.ladder.trials import Probe, Prober

_USUAL_DISTORTION = {"jld": 0.042, "vmaf": 13}  # At a codec's first opening CRF.


@dataclass(frozen=True)
class Found:
    probe: Probe  # The best there is, where the target cannot be met.
    met: bool
    probes: int


def search(
    prober: Prober, size: tuple[int, int], target: float, verify: bool, on_probe: Callable[[Probe, bool], None]
) -> Found:
    """`target` is a distortion. With `verify`, the answer is a scored encode of the whole title that meets it."""
    codec, metric = prober.encoding.codec, prober.metric
    options = metric.scoring(prober.options, 0.02)
    crfs = range(codec.crfs[0], codec.crfs[1] + 1)
    unit = codec.opening[1] - codec.opening[0]
    probes: dict[int, Probe] = {}
    meets, fails = crfs[0] - 1, crfs[-1] + 1
    while fails - meets > 1:
        known = [probe.point(metric) for probe in probes.values()]
        curve = guessed(
            known or [Point(1, _USUAL_DISTORTION[metric.name], size, codec.opening[0])], range(meets + 1, fails), unit
        )
        crf = max((point.crf for point in curve if point.distortion <= target), default=meets + 1)
        (probes[crf],) = prober.measure([(size, crf)], options)
        on_probe(probes[crf], False)
        meets, fails = (crf, fails) if metric.distortion(probes[crf].value) <= target else (meets, crf)
    found = Found(probes[max(meets, crfs[0])], meets in crfs, len(probes))
    crf = found.probe.crf
    while verify and found.met:
        (whole,) = prober.measure([(size, crf)], options, whole=True)
        on_probe(whole, True)
        if (met := metric.distortion(whole.value) <= target) or crf == crfs[0]:
            return Found(whole, met, found.probes)
        # The sample flattered the title: step down by as much as the miss calls for.
        curve = guessed([whole.point(metric)], range(crfs[0], crf), unit)
        crf = max((point.crf for point in curve if point.distortion <= target), default=crfs[0])
    return found
