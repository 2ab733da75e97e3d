"""Encodes with human ratings, from a database or a table."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from jldvideo.datasets.manifest import manifest_of
from jldvideo.datasets.table import Table, read_table
from jldvideo.errors import JldError

_NAMES = ("name", "video_name", "distorted")
_SOURCES = ("source", "src", "reference")
_CODECS = ("codec", "video_codec")
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_NOT_SCORES = ("mos", "ci", *_NAMES, *_SOURCES, *_CODECS)


@dataclass(frozen=True)
class Rated:
    name: str
    mos: float
    source: str
    codec: str = ""
    reference: str = ""
    distorted: str = ""
    scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    title: str
    items: list[Rated]
    display: str | None = None  # At which viewers saw the encodes.
    notes: list[str] = field(default_factory=list)


def read_study(path: Path) -> Study:
    """A manifest with `mos`; or, without `reference` and `distorted`, a table of scores that already exist."""
    table = read_table(path, ["mos"])
    for row, cell in enumerate(table.frame.iloc[:, 0]):
        if str(cell).strip(" :").casefold() in _SUMMARIES:
            raise table.error(row, f"{cell!r} looks like a summary of the other rows; remove it")
    spellings: dict[str, str] = {}
    codecs = [spellings.setdefault(codec.casefold(), codec) for codec in table.texts(*_CODECS)]
    columns = table.texts(*_NAMES), table.numbers("mos"), table.texts(*_SOURCES), codecs
    items = [Rated(*row) for row in zip(*columns, strict=True)]
    if table.find("reference") is None or table.find("distorted") is None:
        items = [replace(item, scores=scores) for item, scores in zip(items, _scores(table), strict=True)]
    else:
        manifest = manifest_of(table)
        files = zip(items, manifest.references, manifest.encodes, strict=True)
        items = [replace(item, reference=reference, distorted=distorted) for item, reference, distorted in files]
        if empty := [row for row, item in enumerate(items) if not (item.reference and item.distorted)]:
            raise table.error(empty[0], "reference or distorted is empty")
    return Study(path.name, items)


def with_scores(study: Study, path: Path) -> Study:
    """The items that a table of existing scores names, with those scores."""
    table = read_table(path, ["|".join(_NAMES)])
    names = table.texts(*_NAMES)
    if len(set(names)) < len(names):
        raise JldError(f"{path}: names {next(name for name in names if names.count(name) > 1)} twice")
    scores = dict(zip(names, _scores(table), strict=True))
    items = [replace(item, scores=scores[item.name]) for item in study.items if item.name in scores]
    if not items:
        raise JldError(f"{path}: names none of the encodes of {study.title}, such as {study.items[0].name}")
    lacking = len(study.items) - len(items)
    notes = [f"{lacking} rated encodes have no row in {path.name}, and are left out."] if lacking else []
    return replace(study, items=items, notes=study.notes + notes)


def _scores(table: Table) -> list[dict[str, float]]:
    """Every column of numbers is a metric. A stray word in one is an error, not a reason to drop it."""
    columns = {}
    for name in table.frame.columns:
        numeric = sum(bool(re.fullmatch(r"[-+\N{MINUS SIGN}\d.,eE\s']+", text)) for text in table.texts(name))
        if name.casefold() not in _NOT_SCORES and numeric > len(table.frame) / 2:
            columns[name] = table.numbers(name)
    if not columns:
        raise JldError(f"{table.path}: needs the columns reference and distorted, or columns of scores")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
