"""Tables as people save them: CSV with any usual separator, TSV, JSON Lines or Parquet."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from jldvideo.errors import JldError

MAX_ROWS, MAX_BYTES = 1_000_000, 512 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows of title and notes that may stand above it.


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[list[Any]]
    lines: list[int]  # Where each row stands in the file.

    def find(self, *names: str) -> int | None:
        """The first column with one of these names, in any letter case."""
        plain = [_plain(column) for column in self.columns]
        return next((plain.index(name) for name in names if name in plain), None)

    def texts(self, column: int) -> list[str]:
        return ["" if row[column] is None else str(row[column]).strip() for row in self.rows]

    def numbers(self, column: int) -> list[float]:
        texts = [text.replace("\N{MINUS SIGN}", "-") for text in self.texts(column)]
        with_comma = [text for text in texts if "," in text]
        # "1,250" may be either; any "1,25" in the column settles it.
        if with_comma and not any("." in text for text in texts):
            if all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_comma):
                raise self.error(
                    texts.index(with_comma[0]), f"{with_comma[0]!r} is ambiguous; write decimals with a point"
                )
            texts = [text.replace(",", ".") for text in texts]
        for number, text in enumerate(texts):
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or math.isinf(float(text)):
                raise self.error(number, f"{self.columns[column]} is {text!r}, not a number")
        return [float(text) for text in texts]

    def error(self, row: int, cause: str) -> JldError:
        return JldError(f"{self.path}, line {self.lines[row]}: {cause}")


def _plain(name: str) -> str:
    return name.strip().casefold()


def read_table(path: Path, required: Sequence[str], header: Sequence[str] | None = None) -> Table:
    """`required` columns are in lower case, with `|` between alternatives. `header` is for files that have none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise JldError(f"{path}: is larger than the limit of 512 MiB")
        if path.suffix.lower() == ".parquet":
            numbered = _parquet_rows(path)
        elif path.suffix.lower() in (".jsonl", ".ndjson"):
            numbered = _json_rows(path)
        else:
            numbered = _text_rows(path, required, header)
        filled = ((line, row) for line, row in numbered if any(cell is not None and str(cell).strip() for cell in row))
        kept = list(islice(filled, MAX_ROWS + 2))
    except UnicodeDecodeError as error:
        raise JldError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, ValueError, csv.Error) as error:
        raise JldError(f"{path}: cannot be read as a table: {getattr(error, 'strerror', None) or error}") from error
    if not kept or not _has(kept[0][1], required):
        raise JldError(f"{path}: needs a header row with the columns {', '.join(required).replace('|', ' or ')}")
    if not 1 < len(kept) <= MAX_ROWS + 1:
        raise JldError(f"{path}: has {'more rows than the limit of 1,000,000' if kept[1:] else 'no rows'}")
    return _squared(path, kept)


def _has(header: Sequence[str], required: Sequence[str]) -> bool:
    return all(set(name.split("|")) & set(map(_plain, header)) for name in required)


def _squared(path: Path, numbered: list[tuple[int, list[Any]]]) -> Table:
    (_, header), *body = numbered
    body = [(line, row) for line, row in body if row != header]  # Joined files repeat their header.
    for line, row in body:
        if any(cell.strip() for cell in row[len(header) :]):
            raise JldError(f"{path}, line {line}: has more cells than the header; quote cells that hold the separator")
        row += [""] * (len(header) - len(row))
    used = [at for at, name in enumerate(header) if name.strip() or any(row[at] for _, row in body)]
    names = [header[at].strip() or f"column_{at + 1}" for at in used]
    plain = list(map(_plain, names))
    if len(set(plain)) < len(plain):
        raise JldError(f"{path}: has two columns named {next(n for n in plain if plain.count(n) > 1)!r}")
    return Table(path, names, [[row[at] for at in used] for _, row in body], [line for line, _ in body])


def _text_rows(path: Path, required: Sequence[str], header: Sequence[str] | None) -> Iterator[tuple[int, list[Any]]]:
    text = path.read_text(encoding="utf-8-sig")
    opening = text[:100_000].split("\n")[:_HEADER_WITHIN]
    skipped, separator = 0, max(_SEPARATORS, key=text[:1000].count)
    if header:
        yield 0, list(header)
    else:
        candidates = ((number, each) for number in range(len(opening)) for each in _SEPARATORS)
        fits = (
            c
            for c in candidates
            if _has(next(csv.reader([opening[c[0]]], delimiter=c[1], skipinitialspace=True), []), required)
        )
        skipped, separator = next(fits, (0, separator))
    reader = csv.reader(
        islice(io.StringIO(text), skipped, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    for row in reader:
        yield skipped + reader.line_num, row


def _json_rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    records = {}
    for line, text in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            records[line] = dict(json.loads(text.strip() or "{}").items())
        except (ValueError, AttributeError, RecursionError) as error:
            raise JldError(f"{path}, line {line}: is not a JSON object") from error
    names = list(dict.fromkeys(key for record in records.values() for key in record))
    if len(names) > 1000:
        raise JldError(f"{path}: has more columns than the limit of 1,000")
    yield 0, names
    for line, record in records.items():
        yield line, [record.get(name) for name in names]


def _parquet_rows(path: Path) -> Iterator[tuple[int, list[Any]]]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        rows = (
            row for batch in file.iter_batches() for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
        )
        yield from enumerate(map(list, rows), 1)
