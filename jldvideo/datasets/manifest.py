"""A table of pairs: `reference` and `distorted`, as paths relative to the table or as URLs."""

import os
from dataclasses import dataclass
from pathlib import Path

from jldvideo.datasets.folders import titles_in
from jldvideo.datasets.table import Table, read_table
from jldvideo.errors import JldError
from jldvideo.urls import is_url


@dataclass(frozen=True)
class Manifest:
    table: Table
    references: list[str]  # Resolved; empty where the cell is.
    encodes: list[str]


def read_manifest(path: Path, reference: str | None = None) -> Manifest:
    """From a table; or from a folder of titles, whose references are named by the pattern `reference`."""
    if path.is_dir():
        table = titles_in(path, reference)
        return Manifest(table, *([str(path.absolute() / row[side]) for row in table.rows] for side in (0, 1)))
    if reference:
        raise JldError(f"{path}: is not a folder; --reference is for a folder of titles, as a table names its own")
    return manifest_of(read_table(path, ["reference", "distorted"]))


def manifest_of(table: Table) -> Manifest:
    folder = str(table.path.absolute().parent)

    def resolved(cell: str) -> str:
        if not cell or is_url(cell):
            return cell
        path = os.path.join(folder, cell)  # noqa: PTH118 (pathlib takes seconds over a long manifest)
        return path if "\\" not in cell or os.path.exists(path) else path.replace("\\", os.sep)  # noqa: PTH110

    columns = (table.find(name) for name in ("reference", "distorted"))
    references, encodes = ([resolved(cell) for cell in table.texts(column)] for column in columns if column is not None)
    return Manifest(table, references, encodes)
