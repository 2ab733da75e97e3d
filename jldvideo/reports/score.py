"""The report of `jldvideo score`."""

import json
from pathlib import PurePath

import numpy as np

from jldvideo.analysis.rates import ByCodec, codec_of, on_one_scale
from jldvideo.reports.moments import Exhibit, disagreements
from jldvideo.reports.page import Figure, figure, label, render, series
from jldvideo.reports.wording import causes, codec_savings, meaning
from jldvideo.results import Result

_MOST_POINTS = 24_000  # Over all curves.


def score_page(reported: list[tuple[Result, list[Exhibit]]], failures: list[str], codecs: ByCodec) -> str:
    ranked = sorted(reported, key=lambda entry: entry[0].jld)
    results = [result for result, _ in ranked]
    entries = [
        {
            "result": result,
            "name": name,
            "codec": codec_of(result),
            "meaning": meaning(result),
            "causes": causes(result),
            "exhibits": exhibits,
            "disagreements": disagreements(result),
            "provenance": json.dumps(result.provenance, indent=2),
            "tied": number > 0 and result.ci95[0] <= results[number - 1].ci95[1],
        }
        for number, ((result, exhibits), name) in enumerate(zip(ranked, _short_names(results), strict=True))
    ]
    figures = {"timeline": _timeline(results)} if results[0].frames > 1 else {}
    if sum(map(len, codecs.results.values())) > 1:
        figures["rates"] = _rates(codecs.results)
    return render(
        "score.html",
        figures,
        entries=entries,
        failures=failures,
        comparable=on_one_scale(results),
        savings=codec_savings(codecs),
        estimated=any(result.timeline and "jld" not in result.timeline.metrics for result in results),
    )


def _rates(codecs: dict[str, list[Result]]) -> Figure:
    traces = [
        series(
            codec, [result.bitrate_kbps for result in group], [result.jld for result in group], color,
            "lines+markers" if len({tuple(r.provenance["distorted"]["size"]) for r in group}) == 1 else "markers",
            text=list(map(label, _short_names(group))), marker={"size": 9}, showlegend=True,
        )
        for color, (codec, group) in enumerate(codecs.items())
    ]  # fmt: skip
    return figure(traces, "kb/s", "JLD (lower is better)", xaxis={"rangemode": "tozero"}, yaxis={"rangemode": "tozero"})


def _short_names(results: list[Result]) -> list[str]:
    names = [PurePath(result.distorted).name for result in results]
    return names if len(set(names)) == len(names) else [result.distorted for result in results]


def _worst_of_each_span(values: np.ndarray, most: int) -> np.ndarray:
    """Positions that keep every peak of a long curve."""
    span = -(-len(values) // most)
    padded = np.pad(values, (0, -len(values) % span), constant_values=-np.inf).reshape(-1, span)
    return padded.argmax(1) + np.arange(len(padded)) * span


def _timeline(results: list[Result]) -> Figure:
    model = next(iter(results[0].vmaf), None)
    most = _MOST_POINTS // (2 * len(results))
    traces = []
    for number, (result, name) in enumerate(zip(results, _short_names(results), strict=True)):
        timeline = result.timeline
        assert timeline
        curves = [("JLD" if "jld" in timeline.metrics else "JLD, estimated", timeline.jld, 1, "y")]
        curves += [("VMAF", timeline.metrics[key], -1, "y2") for key in list(result.vmaf)[:1]]
        for metric, values, worse, axis in curves:
            kept = _worst_of_each_span(worse * values, most)
            traces.append(
                series(
                    name, timeline.times_s[kept], values[kept], number,
                    "markers" if result.provenance["sampling"] == "skim" else "lines",
                    yaxis=axis, legendgroup=str(number), showlegend=axis == "y" and len(results) > 1,
                    customdata=timeline.reference_frames[kept].tolist(),
                    hovertemplate=f"{metric} %{{y:.{3 if worse > 0 else 1}f}}, frame %{{customdata}}<extra></extra>",
                )
            )  # fmt: skip
    layout: Figure = {"hovermode": "x unified", "yaxis": {"rangemode": "tozero"}}
    if model:
        layout["yaxis"]["domain"] = [0.54, 1]
        layout |= {"xaxis": {"anchor": "y2"}, "hoversubplots": "axis", "height": 460}
        layout["yaxis2"] = {"title": {"text": "VMAF (higher is better)"}, "domain": [0, 0.46]}
    return figure(traces, "Seconds", "JLD (lower is better)", **layout)
