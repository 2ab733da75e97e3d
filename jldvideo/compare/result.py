"""From a finished comparison to the result that users see."""

from typing import Any

import av
import numpy as np

from jldvideo.compare.comparison import Comparison
from jldvideo.compare.layout import Layout
from jldvideo.compare.libvmaf.vmaf import PAIRS, PSNR
from jldvideo.lenses.variants import PAPER_STILLS_VERSION, SCALE_VERSION
from jldvideo.media.picture.view import View
from jldvideo.media.relation.relate import Match
from jldvideo.options import Options
from jldvideo.results import Moment, Parts, Result, Timeline, WorstSecond
from jldvideo.sampling.estimate import Estimate
from jldvideo.sampling.seconds import exact_worst_second
from jldvideo.sampling.tally import Tally
from jldvideo.version import __version__

_MOMENTS, _APART_S = 5, 0.5
_NO_GRAIN = "Film grain synthesis was switched off in the decoder."


def result_of(
    comparison: Comparison, layout: Layout, lens_name: str, model: dict[str, Any], options: Options
) -> Result:
    """`model` is the provenance of the lens and the network."""
    tally, found, match = comparison.tally, comparison.estimate, comparison.match
    assert tally and found
    exact = comparison.plan.exhaustive and not comparison.skimmed
    transfer, encode = match.reference.color.transfer, match.distorted.source.info
    kind = [
        layout.variant.name,
        *(["8clips"] if options.sampling.paper_protocol else []),
        *([transfer] if transfer != "sdr" else []),
    ]
    provenance: dict[str, Any] = {
        "jldvideo": __version__,
        "av": av.__version__,
        **model,
        "display": list(match.size),
        "picture": list(layout.bars.picture),
        "sampling": "exact" if exact else "skim" if comparison.skimmed else "tiles",
        "tolerance": None if options.sampling.exhaustive else options.sampling.goal,
        "seed": options.sampling.seed,
        "align": options.matching.align,
        "overlap": options.matching.overlap,
        "film_grain": options.reading.film_grain,
        "passes": comparison.passes,
        "reference": _reading(match.reference),
        "distorted": _reading(match.distorted),
    }
    means = {name: round(float(values.mean()), 6) for name, values in comparison.baselines.items() if name != PAIRS}
    version = PAPER_STILLS_VERSION if match.still and not layout.variant.sees_time else SCALE_VERSION
    return Result(
        *match.names,
        scale="-".join(map(str, [lens_name, *kind, f"v{version}"])),
        jld=found.score,
        parts=Parts(*(float(part) ** 0.5 for part in found.parts)),
        ci95=found.interval,
        frames=len(np.unique(tally.pairs[:, 1])),
        tiles=sum(sample.tiles for sample in found.samples),
        alignment=comparison.alignment,
        worst=_worst(tally, found, layout),
        notes=[*comparison.notes, *match.notes, *([] if options.reading.film_grain else [_NO_GRAIN])],
        provenance=provenance,
        psnr_y=means.pop(PSNR, None),
        vmaf=means,
        bitrate_kbps=_kbps(match, comparison.bitrate_kbps or encode.indexed_kbps),
        peak_kbps=_kbps(match, comparison.peak_kbps or encode.indexed_peak_kbps),
        worst_second=None if options.sampling.paper_protocol else _worst_second(comparison, tally, found, layout),
        banding=comparison.banding,
        timeline=_timeline(comparison, tally, found, layout, "jld" if exact else "jld_estimated"),
    )


def _worst_second(comparison: Comparison, tally: Tally, found: Estimate, layout: Layout) -> WorstSecond | None:
    if comparison.skimmed:
        return None
    if comparison.plan.exhaustive:
        return exact_worst_second(tally, found, layout.window_s(comparison.match))
    # No second is better than the whole title, which is known more closely.
    worst = comparison.worst_second or WorstSecond(round(float(tally.pairs[0, 2]), 3), found.score, found.interval)
    ci95 = worst.ci95 and (max(worst.ci95[0], found.interval[0]), max(worst.ci95[1], found.interval[1]))
    return WorstSecond(worst.time, max(worst.jld, found.score), ci95)


def _kbps(match: Match, kbps: float | None) -> float | None:
    """A bare stream's own frame rate is only a guess, so it plays at the reference's."""
    reference, encode = match.reference.source.info, match.distorted.source.info
    rate = next((side.rate for side in (encode, reference) if side.timed), None)
    return round(kbps * rate / encode.rate, 2) if kbps and rate and not encode.still else None


def _reading(view: View) -> dict[str, Any]:
    info = view.source.info
    return {
        "codec": info.codec,
        "size": [info.width, info.height],
        "rate": round(view.rate, 3),
        "color": vars(view.color).copy(),
        "crop": view.crop and list(view.crop),
        "pixel_aspect": str(view.pixel_aspect or info.pixel_aspect),
        "deinterlace": view.deinterlace,
        "pulldown": view.pulldown,
        "chroma_shift": view.chroma_shift,
        "overrides": view.source.overrides.given(),
    }


def _worst(tally: Tally, found: Estimate, layout: Layout) -> list[Moment]:
    pairs, first_pairs = tally.pairs, np.cumsum(tally.pair_counts) - tally.pair_counts
    moments: list[Moment] = []
    # The square of the score of a title that looked like this tile everywhere, and at every level.
    gains = np.outer(tally.masking, layout.weights) * len(layout.levels)
    for sample in sorted(found.samples, key=lambda sample: -sample.peak * gains[sample.row, sample.level]):
        if len(moments) == _MOMENTS or not sample.peak:
            break
        frame, _, time_s, _ = pairs[first_pairs[sample.row] + sample.frame].tolist()
        if all(abs(time_s - moment.time) >= _APART_S for moment in moments):
            left, top, *size = layout.levels[sample.level].box(sample.place[2])
            box = left + layout.area[0], top + layout.area[1], size[0], size[1]
            jld = float(sample.peak * gains[sample.row, sample.level]) ** 0.5
            moments.append(Moment(int(frame), round(time_s, 3), box, jld))
    return moments


def _timeline(comparison: Comparison, tally: Tally, found: Estimate, layout: Layout, name: str) -> Timeline:
    order = np.lexsort(tally.pairs[:, :2].T)
    pairs, baselines = tally.pairs[order], dict(comparison.baselines)
    values, durations = (each.repeat(tally.pair_counts)[order] for each in (found.window_guesses, tally.durations))
    if baselines:
        # VMAF sees each frame for as long as it is shown, also where the paper's protocol scores only some.
        shown, by = baselines.pop(PAIRS), (not layout.variant.sees_time, 1)
        kept = np.isin(shown[:, :2] @ by, pairs[:, :2] @ by)
        at = np.searchsorted(pairs[:, :2] @ by, shown[kept, :2] @ by)
        pairs, values, durations = shown[kept], values[at], durations[at] / np.bincount(at)[at]
        baselines = {key: each[kept] for key, each in baselines.items()}
    reference, distorted, times_s, distorted_times_s = pairs.T
    metrics = {name: np.sqrt(values)} | baselines
    return Timeline(reference.astype(int), distorted.astype(int), times_s, distorted_times_s, metrics, durations)
