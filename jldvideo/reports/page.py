"""What all reports share: one self-contained page, and charts as plain Plotly data."""

import html
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from jldvideo.reports.wording import clock
from jldvideo.version import __version__

Figure = dict[str, Any]
PALETTE = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#dc2626", "#0891b2", "#a16207", "#64748b")


def render(template: str, figures: dict[str, Figure], **values: Any) -> str:
    environment = Environment(loader=PackageLoader("jldvideo.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"clock": clock, "basename": lambda name: PurePath(name).name or name}
    library = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    return environment.get_template(template).render(figures=figures, library=library, version=__version__, **values)


def label(text: object) -> str:
    """Plotly reads some HTML in names and hover text."""
    return html.escape(str(text), quote=False)


def numbers(values: Any, digits: int = 4) -> list[float]:
    rounded: list[float] = np.round(np.asarray(values, float), digits).tolist()
    return rounded


def series(name: str, x: Any, y: Any, color: int, mode: str = "lines", **more: Any) -> dict[str, Any]:
    style = {"color": PALETTE[color % len(PALETTE)]}
    trace = {"name": label(name), "x": numbers(x), "y": numbers(y), "mode": mode, "type": "scatter"}
    return (
        trace | more | {"line": style | {"width": 1.5} | more.get("line", {}), "marker": style | more.get("marker", {})}
    )


def figure(traces: list[dict[str, Any]], x: str, y: str, **layout: Any) -> Figure:
    axes = {
        name: {"title": {"text": label(title)}} | layout.pop(name, {}) for name, title in (("xaxis", x), ("yaxis", y))
    }
    return {"data": traces, "layout": axes | layout}
