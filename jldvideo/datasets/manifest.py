"""A table of pairs: `reference` and `distorted`, as paths relative to the table or as URLs."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from jldvideo.datasets.folders import VIDEOS, walk
from jldvideo.datasets.table import MAX_ROWS, Table, read_table
from jldvideo.errors import JldError
from jldvideo.urls import is_url

_NO_PICTURES = ("_init.mp4", "-init.mp4")  # The opening segments of HLS and DASH.
REFERENCE_NAMES = ("source.*", "reference.*", "ref.*")


@dataclass(frozen=True)
class Manifest:
    table: Table
    references: list[str]  # Resolved; empty where the cell is.
    encodes: list[str]


def read_manifest(path: Path, reference: str | None = None) -> Manifest:
    """From a table; or from a folder of titles, whose references are named by the pattern `reference`."""
    if path.is_dir():
        rows = _titles_in(path, reference)
        table = Table(path, pd.DataFrame(rows, columns=["reference", "distorted"], dtype=object))
        return Manifest(table, *([str(path.absolute() / row[side]) for row in rows] for side in (0, 1)))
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

    return Manifest(table, *(list(map(resolved, table.texts(name))) for name in ("reference", "distorted")))


def _titles_in(root: Path, reference: str | None) -> list[list[str]]:
    """Each video is an encode of the nearest reference, in its own folder or one above. `reference` is a pattern."""
    patterns = [reference.lower()] if reference else REFERENCE_NAMES
    named = " or ".join(patterns)
    references: dict[Path, Path | None] = {}
    rows: list[list[str]] = []
    for folder, videos in walk(root, VIDEOS):
        own = [path for path in videos if any(fnmatchcase(path.name.lower(), pattern) for pattern in patterns)]
        if own[1:]:
            raise JldError(
                f"{folder}: both {own[0].name} and {own[1].name} could be the reference; "
                "give each title a folder and name one with --reference, or list the pairs in a table"
            )
        source = references[folder] = own[0] if own else references.get(folder.parent)
        for encode in (path for path in videos if path != source and not path.name.endswith(_NO_PICTURES)):
            if source is None:
                raise JldError(
                    f"{encode}: has no reference named {named} in its folder or above; "
                    "name it with --reference, such as --reference '*_master.mov', or list the pairs in a table"
                )
            rows.append([str(path.relative_to(root)) for path in (source, encode)])
        if len(rows) > MAX_ROWS:
            raise JldError(f"{root}: holds more encodes than the limit of 1,000,000")
    if not rows:
        raise JldError(f"{root}: holds no title, which is a folder with a video named {named}, and its encodes")
    return rows
