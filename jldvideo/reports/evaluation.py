"""The report of `jldvideo evaluate`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jldvideo.analysis.agreement import STATISTICS
from jldvideo.datasets.rated import Study
from jldvideo.reports.page import figure, label, render, series


def sections(summary: dict[str, Any]) -> Iterator[tuple[str, list[list[str]]]]:
    """Titled tables, with a row for each metric, and for the first metric's difference from each other."""
    parts = {"Overall": summary, "Within source": summary["within_source"]} | summary["codecs"]
    for title, part in parts.items():
        if part:
            first = next(iter(part["metrics"]))
            rows = [[name, *_cells(values, "")] for name, values in part["metrics"].items()]
            rows += [[f"{first} - {d['second']}", *_cells(d, "+")] for d in part["differences"] if d["first"] == first]
            sources = f" of {part['sources']} sources" if part["sources"] > 1 else ""
            yield f"{title}: {part['pairs']} pairs{sources}", rows


def _cells(values: dict[str, Any], sign: str) -> Iterator[str]:
    for name in STATISTICS:
        interval = " ({:.2f} to {:.2f})".format(*values["ci95"][name]) if values["ci95"][name] else ""
        yield "-" if values[name] is None else f"{values[name]:{sign}.3f}{interval}"


def evaluation_page(study: Study, summary: dict[str, Any], fits: dict[str, np.ndarray]) -> str:
    """`fits` holds each metric's scores on the scale of the ratings."""
    ratings, codecs = (np.array([item.mos for item in study.items]), np.array([item.codec for item in study.items]))
    names = np.array([label(item.name) for item in study.items])
    figures = {}
    for number, metric in enumerate(summary["metrics"]):
        scores = np.array([item.scores[metric] for item in study.items])
        traces = [
            series(codec or "pairs", scores[own], ratings[own], color, "markers", text=names[own].tolist())
            for color, (codec, own) in enumerate((codec, codecs == codec) for codec in np.unique(codecs))
        ]
        order = scores.argsort()
        traces.append(series("fit", scores[order], fits[metric][order], -1, hoverinfo="skip"))
        figures[f"scatter{number}"] = figure(traces, metric, "Mean opinion score")
    ranked = sorted(summary["metrics"].items(), key=lambda entry: -(entry[1]["srcc"] or 0))
    return render("evaluation.html", figures, summary=summary, sections=sections(summary), ranked=ranked)
