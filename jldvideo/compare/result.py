"""From a finished comparison to the result that users see."""

from typing import Any

import av
import numpy as np

from jldvideo import __version__
from jldvideo.compare.layout import Layout
from jldvideo.compare.passes import Comparison
from jldvideo.compare.tiles import Orders
from jldvideo.compare.vmaf import PSNR
from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import SCALE_VERSION
from jldvideo.media.picture.source import Source
from jldvideo.media.picture.view import View
from jldvideo.options import Options
from jldvideo.results import Moment, Result, Timeline
from jldvideo.sampling.estimate import Estimate
from jldvideo.sampling.tally import Tally

_MOMENTS, _APART_S = 5, 0.5


def summarize(comparison: Comparison, orders: Orders, lens: Lens, lens_name: str, options: Options) -> Result:
    assert isinstance(comparison.outcome, tuple)
    (tally, found), match, layout = comparison.outcome, comparison.match, orders.layout
    if not np.isfinite(found.score):
        raise JldError(f"{match.names[1]}: the network overflowed; score it with --precision float32")
    exact = comparison.plan.exhaustive and not comparison.skimmed
    transfer = match.reference.color.transfer
    kind = [
        layout.variant.name,
        *(["8clips"] if options.sampling.paper_protocol else []),
        *([transfer] if transfer != "sdr" else []),
    ]
    scorer = orders.engine.scorer
    provenance: dict[str, Any] = {
        "jldvideo": __version__,
        "av": av.__version__,
        "lens_sha256": lens.sha256,
        "weights_sha256": scorer.distance.weights_sha256,
        "display": list(match.size),
        "device": scorer.device.type,
        "precision": scorer.precision,
        "sampling": "exact" if exact else "skim" if comparison.skimmed else "tiles",
        "tolerance": None if options.sampling.exact or options.sampling.paper_protocol else options.sampling.goal,
        "seed": options.sampling.seed,
        "align": options.matching.align,
        "overlap": options.matching.overlap,
        "film_grain": options.reading.film_grain,
        "passes": comparison.passes,
        "reference": _reading(match.reference),
        "distorted": _reading(match.distorted),
    }
    means = {name: round(float(values.mean()), 6) for name, values in comparison.baselines.items()}
    return Result(
        *match.names,
        scale="-".join(map(str, [lens_name, *kind, f"v{SCALE_VERSION}"])),
        jld=found.score,
        ci95=found.interval,
        frames=len(tally.pairs),
        tiles=sum(sample.tiles for sample in found.samples),
        alignment=comparison.alignment,
        worst=_worst(tally, found, layout),
        notes=[*comparison.notes, *match.notes],
        provenance=provenance,
        psnr_y=means.pop(PSNR, None),
        vmaf=means,
        bitrate_kbps=_bitrate_kbps(match.reference.source, match.distorted.source),
        timeline=_timeline(comparison, tally, found, "jld" if exact else "jld_estimated"),
    )


def _bitrate_kbps(reference: Source, encode: Source) -> float | None:
    """A bare stream's own frame rate is only a guess, so it plays at the reference's."""
    rate = next((side.info.rate for side in (encode, reference) if side.info.timed), None)
    return round(encode.bitrate_kbps * rate / encode.info.rate, 2) if encode.bitrate_kbps and rate else None


def _reading(view: View) -> dict[str, Any]:
    info = view.source.info
    return {
        "codec": info.codec,
        "size": [info.width, info.height],
        "rate": round(view.rate, 3),
        "color": vars(view.color).copy(),
        "crop": view.crop and list(view.crop),
        "deinterlace": view.deinterlace,
        "chroma_shift": view.chroma_shift,
        "overrides": view.source.overrides.given(),
    }


def _worst(tally: Tally, found: Estimate, layout: Layout) -> list[Moment]:
    pairs, first_pairs = tally.pairs, np.cumsum(tally.pair_counts) - tally.pair_counts
    moments: list[Moment] = []
    for sample in sorted(found.samples, key=lambda sample: -sample.peak * layout.weights[sample.level]):
        if len(moments) == _MOMENTS or not sample.peak:
            break
        frame, _, time_s, _ = pairs[first_pairs[sample.window] + sample.frame].tolist()
        if all(abs(time_s - moment.time) >= _APART_S for moment in moments):
            level = layout.levels[sample.level]
            # The score of a title that looked like this tile everywhere, and at every level.
            jld = (sample.peak * level.weight * len(layout.levels)) ** 0.5
            moments.append(Moment(int(frame), round(time_s, 3), level.box(sample.tile), jld))
    return moments


def _timeline(comparison: Comparison, tally: Tally, found: Estimate, name: str) -> Timeline:
    order = np.argsort(tally.pairs[:, 1], kind="stable")
    ours, theirs, times_s, their_times_s = tally.pairs[order].T
    metrics = {name: np.sqrt(found.window_guesses).repeat(tally.pair_counts)[order]}
    if comparison.baselines:
        # VMAF sees every pair, also where the paper's protocol scores only some.
        at = np.searchsorted(comparison.pairing.matched, theirs) if comparison.pairing else np.arange(len(theirs))
        metrics |= {key: values[at] for key, values in comparison.baselines.items()}
    return Timeline(ours.astype(int), theirs.astype(int), times_s, their_times_s, metrics)
