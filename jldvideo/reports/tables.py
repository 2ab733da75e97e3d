"""Result tables: for people, for spreadsheets and for programs."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow
lazy from pyarrow import parquet

from jldvideo.analysis.rows import Row
from jldvideo.files import replacing
from jldvideo.reports.wording import clock

Columns = dict[str, list[Any]]
# For Parquet, where a column may be empty throughout.
_NUMBERS: dict[object, str] = {float | None: "double", int | None: "int64"}
TYPES = {each.name: _NUMBERS.get(each.type, "string") for each in fields(Row) if each.metadata.get("column", True)}
TYPES["gate"] = "string"


def _shown(value: float | None, digits: int = 0) -> str:
    return "" if value is None else f"{value:z.{digits}f}"


def _timed(text: str, time_s: float | None) -> str:
    return f"{text} at {clock(time_s)}" if text and time_s is not None else text


def _beside(declared: float | None, measured: float | None) -> str:
    return f"{_shown(declared) or '-'} / {_shown(measured) or '-'}" if declared or measured else ""


SCORES: dict[str, Callable[[Row], str | None]] = {
    "JLD": lambda row: _shown(row.jld, 4),
    "Worst second": lambda row: _timed(_shown(row.worst_second_jld, 4), row.worst_second_time),
    "Banding": lambda row: _shown(row.banding_added, 1),
    "VMAF": lambda row: _shown(row.vmaf, 2),
    "kb/s": lambda row: _shown(row.measured_kbps),
    "Codec": lambda row: row.measured_codec,
    "Size": lambda row: row.measured_size,
    "Label": lambda row: row.label,
}
DECLARED: dict[str, Callable[[Row], str | None]] = {
    "Average, declared / measured": lambda row: _beside(row.declared_average_kbps, row.segment_average_kbps),
    "Peak, declared / measured": lambda row: _beside(row.promised_peak_kbps, row.segment_peak_kbps),
    "To play through, declared / needed": lambda row: (
        _beside(row.declared_peak_kbps, row.buffered_kbps) if row.buffered_kbps else ""
    ),
}


def glance(rows: Sequence[Row], columns: dict[str, Callable[[Row], str | None]] = SCORES | DECLARED) -> list[list[str]]:
    """The headings, and then each row's cells, less the columns that are empty throughout."""
    cells = {heading: list(map(cell, rows)) for heading, cell in columns.items()}
    kept = {heading: values for heading, values in cells.items() if any(values)}
    return [list(kept), *([values[at] or "-" for values in kept.values()] for at in range(len(rows)))]


def columns_of(rows: Sequence[Row], gated: bool) -> Columns:
    """Our own columns of results.csv, and then one for each VMAF model."""
    columns: Columns = {name: [getattr(row, name, None) for row in rows] for name in TYPES}
    columns["gate"] = [("fail" if row.failed_gates else "pass") if gated and not row.error else None for row in rows]
    columns |= {name: ["; ".join(lines) or None for lines in columns[name]] for name in ("failed_gates", "warnings")}
    models = dict.fromkeys(model for row in rows for model in row.models)
    return columns | {model: [row.models.get(model) for row in rows] for model in models}


def _text(value: Any) -> str:
    return "" if value is None else json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)


def _inert(value: Any) -> str:
    """A leading quote keeps a spreadsheet from running the cell as a formula."""
    text = _text(value)
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text) else text


def write_csv(path: Path, columns: Columns) -> None:
    with replacing(path) as scratch:
        cells = pd.DataFrame(
            {_inert(name): list(map(_inert, values)) for name, values in columns.items()}, dtype=object
        )
        cells.to_csv(scratch, index=False, errors="replace", lineterminator="\r\n")


def write_parquet(path: Path, columns: Columns) -> None:
    def column(name: str, values: list[Any]) -> Any:
        try:
            return pyarrow.array(values, TYPES.get(name))
        except pyarrow.ArrowException, OverflowError, UnicodeError:  # Mixed types, or a file's name in Latin-1.
            texts = [None if value is None else _text(value).encode(errors="replace") for value in values]
            return pyarrow.array(texts, "string")

    with replacing(path) as scratch:
        parquet.write_table(pyarrow.table({name: column(name, values) for name, values in columns.items()}), scratch)
