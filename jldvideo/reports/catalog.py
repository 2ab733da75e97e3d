"""The report of `jldvideo catalog`."""

import numpy as np
import pandas as pd

from jldvideo.reports.page import PALETTE, figure, label, numbers, render, series

_WORST_TITLES, _FAILURES, _POINTS = 25, 200, 5000


def catalog_page(name: str, results: pd.DataFrame) -> str:
    scored, failed = results[results["status"] == "ok"].astype({"jld": float}), results[results["status"] != "ok"]
    jld, figures = scored["jld"], {}
    if len(scored):
        counts, edges = np.histogram(jld, 40, (0, jld.max() or 1))
        bars = {"x": numbers((edges[1:] + edges[:-1]) / 2), "y": counts.tolist(), "marker": {"color": PALETTE[0]}}
        figures["distribution"] = figure([bars | {"type": "bar"}], "JLD (lower is better)", "Encodes", bargap=0.05)
    if len(both := scored.dropna(subset="vmaf")):
        both = both.iloc[:: -(-len(both) // _POINTS)]
        names = [label(encode[-80:]) for encode in both["distorted"]]
        points = series("Encodes", both["jld"], both["vmaf"], 0, "markers", text=names)
        figures["against"] = figure([points], "JLD (lower is better)", "VMAF (higher is better)")
    worst = scored.sort_values("jld", ascending=False, kind="stable").drop_duplicates("reference")
    return render(
        "catalog.html",
        figures,
        name=name,
        scored=len(scored),
        failed=len(failed),
        quantiles=jld.quantile([0.5, 0.95, 1]).tolist(),
        scales=sorted(set(scored["scale"])),
        worst=worst.head(_WORST_TITLES).to_dict("records"),
        failures=failed[["distorted", "error"]].head(_FAILURES).to_numpy(),
    )
