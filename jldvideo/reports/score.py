"""The report of `jldvideo score`."""

import json
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from jldvideo.analysis.rates import Saving, grouped
from jldvideo.analysis.rows import Row, equally_long, on_one_scale
from jldvideo.reports.moments import Exhibit, disagreements
from jldvideo.reports.page import Figure, figure, label, render, series
from jldvideo.reports.tables import DECLARED, SCORES, glance
from jldvideo.reports.wording import bands, causes, counted, far_worse_second, guide, marks, meaning, title_savings
from jldvideo.results import Result

_MOST_POINTS = 24_000  # Over all curves.


class Reported(NamedTuple):
    result: Result
    row: Row
    exhibits: list[Exhibit]


def score_page(
    reported: list[Reported], failures: Sequence[str], savings: Sequence[Saving], gates: dict[str, float]
) -> str:
    ranked = sorted(reported, key=lambda entry: entry.result.jld)
    results, rows = [each.result for each in ranked], [each.row for each in ranked]
    entries: list[dict[str, Any]] = [
        {
            "result": result,
            "row": row,
            "name": name,
            "marks": marks(result),
            "meaning": meaning(result),
            "causes": causes(result),
            "exhibits": exhibits,
            "disagreements": disagreements(result),
            "provenance": json.dumps(result.provenance, indent=2),
            "tied": number > 0 and result.ci95[0] <= results[number - 1].ci95[1],
        }
        for number, ((result, row, exhibits), name) in enumerate(zip(ranked, _short_names(rows), strict=True))
    ]
    figures = {"timeline": _timeline(results, _short_names(rows))} if results[0].frames > 1 else {}
    rated = [each.row for each in reported if each.row.measured_kbps and each.row.jld]
    if rated[1:] and on_one_scale(rated) and equally_long(rated):
        figures["rates"] = _rates(rated)
    lines = title_savings(savings, any(row.label for row in rows))
    headline = _headline(entries, lines if any(each.saving_jld is not None for each in savings) else [])
    if failures:
        headline = f"{headline.removesuffix('.')}; {len(failures):,} more could not be scored"
    return render(
        "score.html",
        figures,
        headline=headline,
        entries=entries,
        failures=failures,
        gates=gates,
        guide=guide(results[0].scale),
        ranking=glance(rows, SCORES),
        declared=glance(rows, DECLARED),
        comparable=on_one_scale(rows),
        savings=lines,
        estimated=any(result.timeline and "jld" not in result.timeline.metrics for result in results),
    )


def _headline(entries: list[dict[str, Any]], savings: list[str]) -> str:
    """It never praises an encode without naming what its score hides."""
    name, best, rows = entries[0]["name"], entries[0]["result"], [entry["row"] for entry in entries]
    flaws = ["has a far worse second"] * bool(far_worse_second(best)) + ["adds banding"] * bool(bands(best))
    but = f", but {' and '.join(flaws)}" * bool(flaws)
    failed, subject = sum(bool(row.failed_gates) for row in rows), PurePath(best.reference).name or best.reference
    if len(entries) == 1:
        return f"{name} {'fails a gate: it ' * failed}scores JLD {best.jld:.4f}{but}"
    if failed:
        return f"{failed} of {len(rows)} encodes of {subject} failed a gate"
    if len(savings) == 1:
        flawed = sum(bool(entry["marks"]) for entry in entries)
        return savings[0] + f" That leaves out a far worse second or banding in {counted(flawed, 'encode')}." * bool(
            flawed
        )
    if savings or entries[1]["tied"] or not on_one_scale(rows) or all(row.package for row in rows):
        warned = sum(bool(row.warnings) for row in rows)
        kind = "rendition" if all(row.package for row in rows) else "encode"
        return f"{counted(len(rows), kind)} of {subject}" + f", {warned} with warnings" * bool(warned)
    return f"{name} is closest to the source{' on average' * bool(flaws)}{but}"


def _rates(rows: list[Row]) -> Figure:
    groups = {name: sorted(group, key=lambda row: row.measured_kbps or 0) for name, group in grouped(rows).items()}
    traces = [
        series(
            name, [row.measured_kbps for row in group], [row.jld for row in group], color,
            "lines+markers" if len({row.measured_size for row in group}) == 1 else "markers",
            text=list(map(label, _short_names(group))), marker={"size": 9}, showlegend=True,
        )
        for color, (name, group) in enumerate(groups.items())
    ]  # fmt: skip
    return figure(traces, "kb/s", "JLD (lower is better)", xaxis={"rangemode": "tozero"}, yaxis={"rangemode": "tozero"})


def _short_names(rows: list[Row]) -> list[str]:
    """Without their folders; or, if that leaves two alike, without those that all share."""
    files = [row.package or row.distorted for row in rows]
    names = [row.distorted[file.rfind("/") + 1 :] for row, file in zip(rows, files, strict=True)]
    folders = zip(*(file.split("/")[:-1] for file in files), strict=False)
    shared = sum(len(each[0]) + 1 for each in takewhile(lambda each: len(set(each)) == 1, folders))
    return names if len(set(names)) == len(names) else [row.distorted[shared:] for row in rows]


def _worst_of_each_span(values: np.ndarray, most: int) -> np.ndarray:
    """Positions that keep every peak of a long curve."""
    span = -(-len(values) // most)
    padded = np.pad(values, (0, -len(values) % span), constant_values=-np.inf).reshape(-1, span)
    return padded.argmax(1) + np.arange(len(padded)) * span


def _timeline(results: list[Result], names: list[str]) -> Figure:
    model = next(iter(results[0].vmaf), None)
    most = _MOST_POINTS // (2 * len(results))
    traces = []
    for number, (result, name) in enumerate(zip(results, names, strict=True)):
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
