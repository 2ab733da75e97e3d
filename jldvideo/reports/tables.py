"""Result tables for spreadsheets and for programs."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from jldvideo.files import replacing

Columns = dict[str, list[Any]]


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


def write_parquet(path: Path, columns: Columns, types: dict[str, str]) -> None:
    """`types` fixes those of our own columns, which may be empty throughout."""
    import pyarrow
    from pyarrow import parquet

    def column(name: str, values: list[Any]) -> Any:
        try:
            return pyarrow.array(values, types.get(name))
        except (pyarrow.ArrowException, OverflowError, UnicodeError):  # Mixed types, or a file's name in Latin-1.
            texts = [None if value is None else _text(value).encode(errors="replace") for value in values]
            return pyarrow.array(texts, "string")

    with replacing(path) as scratch:
        parquet.write_table(pyarrow.table({name: column(name, values) for name, values in columns.items()}), scratch)
