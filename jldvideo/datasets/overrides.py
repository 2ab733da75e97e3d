"""What a manifest's columns say about how each row's files are read: tags, and the layout of raw video.

Other columns may have the same names and other meanings, such as a `size` in bytes or an encode's `fps`. So only
`ref_as` and `dist_as` bear on a file with a header, and a value counts only where it can mean nothing else.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from unicodedata import normalize

from jldvideo.datasets.manifest import Manifest
from jldvideo.datasets.table import Table
from jldvideo.errors import JldError
from jldvideo.options import RAW_SUFFIXES, Overrides, Reading
from jldvideo.tags import respelled
from jldvideo.urls import redacted

_SIDES = {"ref": ("ref", "reference", "src", "source"), "dist": ("dist", "distorted", "dis", "enc", "encode")}
_SIZES = ("size", "framesize", "videosize", "resolution", "res", "dimensions")
_LAYOUTS = ("pixfmt", "pixelformat", "pixformat", "yuvfmt")
_RATES = ("fps", "framerate", "rframerate")
_USUAL_RATE = re.compile(r"(15|24|25|30|48|50|60|100|120)(\.0*)?|(23|29|47|59)\.9\d+|119\.88\d*|\d+/(1|1001)|")
_UNITS = re.compile(r"[(\[](px|pixels|fps|hz|wxh)[)\]]")
_BLANK = re.compile(r"#?n/?a|nan|none|null|-+|\N{EN DASH}|\N{EM DASH}", re.IGNORECASE)
_OPTION = re.compile(r"(?<= )--(ref-as|dist-as|size|pix-fmt|rate)(?![\w-])(?: (\w+=[\w=,/]+))?")


@dataclass(frozen=True, repr=False)  # The reference may hold credentials.
class Title:
    """A reference, and how it and its encodes are read."""

    reference: str
    ref_as: str
    dist_as: str


def titles_of(manifest: Manifest, reading: Reading) -> list[Title | str]:
    """For each row its title, or why it has none. `reading` holds for all rows, where their columns say no more."""
    table = manifest.table
    sides = _Side(table, "ref", manifest.references, reading), _Side(table, "dist", manifest.encodes, reading)
    titles: list[Title | str] = []
    for row, pair in enumerate(zip(manifest.references, manifest.encodes, strict=True)):
        try:
            if not all(pair):
                raise JldError("reference or distorted is empty")
            titles.append(Title(pair[0], *(side.overrides(row) for side in sides)))
        except JldError as error:
            titles.append(f"{table.path.name}, line {table.frame.index[row]}: {error}")
    return titles


def with_columns_for_options(message: str) -> str:
    """The reader's advice names options of `score`, where a catalog has columns."""

    def column(option: re.Match[str]) -> str:
        return (f"{option[2]} in " if option[2] else "") + f"the column {option[1].replace('-', '_')}"

    return _OPTION.sub(column, message)


class _Side:
    """The references, or the encodes."""

    def __init__(self, table: Table, side: str, names: list[str], reading: Reading) -> None:
        self._side, self._names = side, names
        self._tags = list(map(cache(respelled), _cells(table, ("as", "override", "overrides"), _SIDES[side])))
        self._common_tags = reading.ref_as if side == "ref" else reading.dist_as
        own, either = _raw_columns(table, _SIDES[side]), _raw_columns(table, ("",))
        self._layout: dict[str, list[str]] = {}
        for key in own:
            rest = [getattr(reading, key)] * len(names) if getattr(reading, key) else either[key]
            self._layout[key] = [cell or other for cell, other in zip(own[key], rest, strict=True)]
        # A column that gives one file two values is about something else, such as the encodes.
        self._values: dict[tuple[str, str], set[str]] = defaultdict(set)
        for key, cells in self._layout.items():
            for name, cell in zip(names, cells, strict=True):
                if cell:
                    self._values[name, key].add(cell)

    def overrides(self, row: int) -> str:
        name, tags = self._names[row], ",".join(filter(None, (self._common_tags, self._tags[row])))
        given = Overrides.parse(tags).given() if tags else {}
        if not ("size" in given or name.lower().endswith(RAW_SUFFIXES)):
            return tags
        for key in sorted(self._layout.keys() - given.keys()):
            column, values = f"{self._side}_{'fps' if key == 'rate' else key}", sorted(self._values[name, key])
            if values[1:]:
                raise JldError(f"{redacted(name)} cannot have both {key} {values[0]} and {values[1]}; give {column}")
            if not values:
                raise JldError(
                    f"{redacted(name)} is raw video, and lacks its {key}: give the columns size, pix_fmt and fps, "
                    f"such as 1920x1080, yuv420p and 25, or {column} for this file alone"
                )
            given[key] = values[0]
        return ",".join(f"{key}={value}" for key, value in Overrides(**given).given().items())


def _raw_columns(table: Table, prefixes: tuple[str, ...]) -> dict[str, list[str]]:
    """Each row's size, pixel format and rate in FFmpeg's spelling, or nothing."""
    widths, heights = (_cells(table, (name,), prefixes) for name in ("width", "height"))
    stated = [_cells(table, (name,), prefixes) for name in _SIZES]
    pairs = (f"{width}x{height}" if width else "" for width, height in zip(widths, heights, strict=True))
    sizes = [next(filter(None, map(_size, filter(None, row))), "") for row in zip(pairs, *stated, strict=True)]
    rates, bare = _cells(table, _RATES, prefixes), _cells(table, ("rate",), prefixes)
    if not any(rates) and all(_USUAL_RATE.fullmatch(_rate(cell)) for cell in set(bare)):  # It is often a bitrate.
        rates = bare
    layouts = [cell.lower() for cell in _cells(table, _LAYOUTS, prefixes)]
    return {"size": sizes, "pix_fmt": layouts, "rate": [cell and _rate(cell) for cell in rates]}


def _size(cell: str) -> str:
    cell = re.sub(r" *(px|pixels)", "", cell)
    cell = re.sub(r"(?<!\d)(\d)[,.'\s](\d{3})(?!\d)", r"\1\2", cell)  # A spreadsheet's 1,920.
    found = re.fullmatch(r"(\d+)(?:\.0+)? *(?:[xX*\N{MULTIPLICATION SIGN}]|by) *(\d+)(?:\.0+)?", cell)
    return f"{found[1]}x{found[2]}" if found else ""


def _rate(cell: str) -> str:
    cell = cell.lower().replace(",", ".")
    if re.fullmatch(r"\d\.\d+e[-+]?\d\d?|\d+\.\d{10,}", cell):  # As programs print a float.
        cell = f"{float(cell):.9g}"
    return re.sub(r"(\.0+)? *(fps|hz|p)?$", "", cell, count=1)


def _cells(table: Table, names: tuple[str, ...], sides: tuple[str, ...]) -> list[str]:
    """`Ref Pix-Fmt` and `pix_fmt (ref)` are `ref_pix_fmt`."""
    columns = {re.sub(r"[\W_]", "", _UNITS.sub("", column.casefold())): column for column in table.frame.columns}
    spelled = (each for name in names for side in sides for each in (side + name, name + side))
    texts = table.texts(*(columns[each] for each in spelled if each in columns))
    plain = {text: "" if _BLANK.fullmatch(text) else normalize("NFKC", text) for text in set(texts)}
    return [plain[text] for text in texts]
