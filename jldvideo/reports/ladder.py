"""The report of `jldvideo ladder`, drawn from its ladder.json."""

import json
from typing import Any

from jldvideo.reports.page import Figure, figure, render, series
from jldvideo.reports.wording import savings_in_words

Rows = list[dict[str, Any]]


def saving_in_words(ladder: dict[str, Any]) -> str | None:
    return savings_in_words("Bitrate against Apple's fixed ladder", ladder.get("apple", {}).get("saving", {}))


def _curves(ladder: dict[str, Any], metric: str) -> Figure:
    def line(name: str, rows: Rows, color: int, mode: str = "lines+markers", **more: Any) -> dict[str, Any]:
        rows = sorted((row for row in rows if row[metric] is not None), key=lambda row: row["bitrate_kbps"])
        text = [f"{row['width']}x{row['height']}" + (f", CRF {row['crf']}" if row["crf"] else "") for row in rows]
        return series(
            name, [row["bitrate_kbps"] for row in rows], [row[metric] for row in rows], color, mode, text=text, **more
        )

    traces = []
    if metric == ladder["metric"]:
        probes = ladder["probes"]
        for color, size in enumerate(sorted({(row["width"], row["height"]) for row in probes}, reverse=True)):
            own = [row for row in probes if (row["width"], row["height"]) == size]
            traces.append(line(f"{min(size)}p", own, color + 1, opacity=0.55))
        traces.append(line("Hull", [row for row in probes if row["on_hull"]], 0, "lines", line={"width": 3}))
    mode = "markers" if traces else "lines+markers"
    traces.append(line("Rungs", ladder["rungs"], 0, mode, marker={"size": 12, "symbol": "diamond"}))
    if "apple" in ladder:
        traces.append(line("Apple", ladder["apple"]["rungs"], -1, line={"dash": "dash"}))
    title = "JLD (lower is better)" if metric == "jld" else "VMAF (higher is better)"
    return figure(traces, "kb/s", title, xaxis={"type": "log", "dtick": "D2"}, height=440)


def ladder_page(ladder: dict[str, Any]) -> str:
    metrics = ["jld", *(["vmaf"] if ladder["rungs"][0]["vmaf"] is not None else [])]
    details = {key: value for key, value in ladder.items() if key not in ("rungs", "probes", "apple")}
    figures = {metric: _curves(ladder, metric) for metric in metrics}
    return render(
        "ladder.html", figures, ladder=ladder, saving=saving_in_words(ladder), provenance=json.dumps(details, indent=2)
    )
