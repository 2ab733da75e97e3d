"""The report of `jldvideo catalog`."""

import numpy as np

from jldvideo.reports.page import PALETTE, figure, label, numbers, render, series
from jldvideo.reports.tables import Columns

_WORST_TITLES, _FAILURES, _POINTS = 25, 200, 5000


def catalog_page(name: str, columns: Columns) -> str:
    ok = np.array([status == "ok" for status in columns["status"]])
    scored, failed = np.flatnonzero(ok), np.flatnonzero(~ok)
    jld = np.array(columns["jld"], float)
    figures = {}
    worst: dict[str, dict[str, object]] = {}
    if len(scored):
        counts, edges = np.histogram(jld[scored], 40, (0, jld[scored].max() or 1))
        bars = {
            "type": "bar",
            "x": numbers((edges[1:] + edges[:-1]) / 2),
            "y": counts.tolist(),
            "marker": {"color": PALETTE[0]},
        }
        figures["distribution"] = figure([bars], "JLD (lower is better)", "Encodes", bargap=0.05)
    both = [row for row in scored if columns["vmaf"][row] is not None]
    if both := both[:: -(-len(both) // _POINTS) or 1]:
        names = [label(columns["distorted"][row][-80:]) for row in both]
        points = series("Encodes", jld[both], [columns["vmaf"][row] for row in both], 0, "markers", text=names)
        figures["against"] = figure([points], "JLD (lower is better)", "VMAF (higher is better)")
    for row in scored[np.argsort(-jld[scored], kind="stable")]:
        worst.setdefault(columns["reference"][row], {key: values[row] for key, values in columns.items()})
        if len(worst) == _WORST_TITLES:
            break
    return render(
        "catalog.html",
        figures,
        name=name,
        scored=len(scored),
        failed=len(failed),
        quantiles=np.percentile(jld[scored], [50, 95, 100]) if len(scored) else None,
        scales=sorted({columns["scale"][row] for row in scored}),
        worst=list(worst.values()),
        failures=[(columns["distorted"][row], columns["error"][row]) for row in failed[:_FAILURES]],
    )
