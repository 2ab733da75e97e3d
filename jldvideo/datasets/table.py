"""Tables as people save them: CSV with any usual separator, TSV, JSON Lines or Parquet."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import pandas as pd
lazy from pyarrow import parquet

from jldvideo.errors import JldError

MAX_ROWS, MAX_COLUMNS, MAX_BYTES = 1_000_000, 1000, 512 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows of title and notes that may stand above it.
_Rows = Iterator[tuple[int, Sequence[Any]]]  # Each with its line, the header first.


@dataclass(frozen=True)
class Table:
    path: Path
    frame: pd.DataFrame  # The cells as the file has them, indexed by their line in it.

    def find(self, *names: str) -> str | None:
        """The first column with one of these names, in any letter case."""
        columns = {_plain(column): column for column in self.frame.columns}
        return next((columns[name] for name in map(_plain, names) if name in columns), None)

    def texts(self, *names: str) -> list[str]:
        """Empty throughout if there is no such column."""
        column = self.find(*names)
        return [""] * len(self.frame) if column is None else list(map(_text, self.frame[column].tolist()))

    def numbers(self, name: str) -> list[float]:
        texts = [re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", text.replace("\N{MINUS SIGN}", "-")) for text in self.texts(name)]
        with_comma = [text for text in texts if "," in text]
        # "1,250" may be either; any "1,25" in the column settles it.
        if with_comma and not any("." in text for text in texts):
            if all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) for text in with_comma):
                row = texts.index(with_comma[0])
                raise self.error(row, f"{texts[row]!r} is ambiguous; write decimals with a point")
            texts = [text.replace(",", ".") for text in texts]
        for number, text in enumerate(texts):
            if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) or math.isinf(float(text)):
                raise self.error(number, f"{self.find(name)} is {text!r}, not a number")
        return [float(text) for text in texts]

    def error(self, row: int, cause: str) -> JldError:
        return JldError(f"{self.path}, line {self.frame.index[row]}: {cause}")


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _plain(name: Any) -> str:
    return _text(name).casefold()


def read_table(path: Path, required: Sequence[str], header: Sequence[str] = ()) -> Table:
    """`required` columns are in lower case, with `|` between alternatives. `header` is for files that have none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise JldError(f"{path}: is larger than the limit of 512 MiB")
        reader = {".parquet": _parquet_rows, ".jsonl": _json_rows, ".ndjson": _json_rows}.get(path.suffix.lower())
        numbered = reader(path) if reader else _text_rows(path, required, header)
        rows = dict(islice(((line, row) for line, row in numbered if any(map(_text, row))), MAX_ROWS + 2))
    except UnicodeDecodeError as error:
        raise JldError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, ValueError, csv.Error) as error:
        raise JldError(f"{path}: cannot be read as a table: {getattr(error, 'strerror', None) or error}") from error
    if not rows or not _has(header := rows.pop(min(rows)), required):
        raise JldError(f"{path}: needs a header row with the columns {', '.join(required).replace('|', ' or ')}")
    rows = {line: row for line, row in rows.items() if row != header}  # Joined files repeat their header.
    if not 0 < len(rows) <= MAX_ROWS:
        raise JldError(f"{path}: has {'more rows than the limit of 1,000,000' if rows else 'no rows'}")
    if line := next((line for line, row in rows.items() if any(map(_text, row[len(header) :]))), None):
        raise JldError(f"{path}, line {line}: has more cells than the header; quote cells that hold the separator")
    cells = ([*row, *[""] * (len(header) - len(row))][: len(header)] for row in rows.values())
    frame = pd.DataFrame(cells, list(rows), [_text(name) or f"column_{n}" for n, name in enumerate(header, 1)], object)
    frame = frame.iloc[:, [at for at, name in enumerate(header) if _text(name) or any(frame.iloc[:, at])]]
    if twice := list(frame.columns[frame.columns.map(_plain).duplicated()]):
        raise JldError(f"{path}: has two columns named {_plain(twice[0])!r}")
    return Table(path, frame)


def _has(header: Sequence[str], required: Sequence[str]) -> bool:
    return all(set(name.split("|")) & set(map(_plain, header)) for name in required)


def _text_rows(path: Path, required: Sequence[str], header: Sequence[str]) -> _Rows:
    """By the csv module, since pandas does not say on which line a row stands."""
    text = path.read_text(encoding="utf-8-sig")
    skipped, separator = 0, max(_SEPARATORS, key=text[:1000].count)
    if header:
        yield 0, header
    for (number, line), each in product(enumerate(text[:100_000].split("\n")[:_HEADER_WITHIN]), _SEPARATORS):
        if not header and _has(next(csv.reader([line], delimiter=each, skipinitialspace=True), []), required):
            skipped, separator = number, each
            break
    lines = islice(io.StringIO(text), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    yield from ((skipped + reader.line_num, row) for row in reader)


def _json_rows(path: Path) -> _Rows:
    records = {}
    for line, text in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            records[line] = dict(json.loads(text.strip() or "{}").items())
            if "\\u" in text:
                json.dumps(records[line], ensure_ascii=False).encode()  # No result could hold half a surrogate pair.
        except (ValueError, AttributeError, RecursionError) as error:
            raise JldError(f"{path}, line {line}: is not a JSON object in UTF-8") from error
    names = list(dict.fromkeys(key for record in records.values() for key in record))
    if len(names) > MAX_COLUMNS:
        raise JldError(f"{path}: has more columns than the limit of 1,000")
    yield 0, names
    yield from ((line, list(map(record.get, names))) for line, record in records.items())


def _parquet_rows(path: Path) -> _Rows:
    with parquet.ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        batches = ([column.to_pylist() for column in batch.columns] for batch in file.iter_batches())
        yield from enumerate((row for batch in batches for row in zip(*batch, strict=True)), 1)
