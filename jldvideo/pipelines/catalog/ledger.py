"""A manifest's rows, against what is stored."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import pandas as pd

from jldvideo.datasets.manifest import Manifest
from jldvideo.datasets.overrides import Title, titles_of, with_columns_for_options
from jldvideo.lenses.lens import Lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import Record, ScoreCache, settings_key
from jldvideo.pipelines.catalog.tasks import Failed, Scored, Survey, Surveyed
from jldvideo.pipelines.score import MOST_AT_ONCE
from jldvideo.progress import OnProgress, Progress
from jldvideo.urls import redacted

TYPES = {
    **dict.fromkeys(("reference", "distorted", "status"), "string"),
    **dict.fromkeys(("jld", "ci95_low", "ci95_high"), "double"),
    **{"error": "string", "scale": "string", "frames": "int64"},
    **dict.fromkeys(("worst_time", "worst_jld", "vmaf", "psnr_y"), "double"),
    **{"vmaf_model": "string", "notes": "string", "measured_kbps": "double"},
    **dict.fromkeys(("lost_motion", "flicker"), "double"),
}


class Ledger:
    """Scores go into the cache as they arrive. An error is only this run's row."""

    def __init__(
        self, manifest: Manifest, scores: ScoreCache, options: Options, lens: Lens, on_progress: OnProgress
    ) -> None:
        self._manifest, self._scores, self._on_progress = manifest, scores, on_progress
        self._settings = cache(lambda ref_as, dist_as: settings_key(options.but(ref_as=ref_as, dist_as=dist_as), lens))
        self._titles = titles_of(manifest, options.reading)
        self._rows: dict[Title, dict[str, dict[str, Any]]] = defaultdict(dict)  # By encode; empty until it is done.
        for title, encode in zip(self._titles, manifest.encodes, strict=True):
            if isinstance(title, Title):
                self._rows[title][encode] = {}
        self._done, self._total = 0, sum(map(len, self._rows.values()))
        on_progress(Progress("Scoring", 0, self._total))

    def surveys(self) -> Iterator[Survey]:
        for title, rows in self._rows.items():
            encodes = list(rows)
            for at in range(0, len(encodes), MOST_AT_ONCE):
                yield self.survey(title, encodes[at : at + MOST_AT_ONCE])

    def survey(self, title: Title, encodes: list[str]) -> Survey:
        names = (title.reference, *encodes)
        return Survey(title, encodes, {name: known for name in names if (known := self._scores.known(name))})

    def take_stored(self, title: Title, surveyed: dict[str, Surveyed]) -> list[str]:
        """Finish the encodes whose scores are stored, and return the others."""
        settings = self._settings(title.ref_as, title.dist_as)
        self._scores.remember({each for pair in surveyed.values() for each in (pair.reference, pair.encode)})
        records = {name: self._scores.get(each.reference, each.encode, settings) for name, each in surveyed.items()}
        self._enter(title, {name: _row(record) for name, record in records.items() if record})
        return [name for name, record in records.items() if not record]

    def finish(self, title: Title, outcomes: dict[str, Scored | Failed]) -> None:
        if scored := [each for each in outcomes.values() if isinstance(each, Scored)]:
            records = {each.content.encode: each.record for each in scored}
            self._scores.put(scored[0].content.reference, records, self._settings(title.ref_as, title.dist_as))
        rows = {
            name: _row(each.record) if isinstance(each, Scored) else _error(with_columns_for_options(each.error))
            for name, each in outcomes.items()
        }
        self._enter(title, rows)

    def _enter(self, title: Title, rows: dict[str, dict[str, Any]]) -> None:
        if rows:
            self._rows[title].update(rows)
            self._done += len(rows)
            self._on_progress(Progress("Scoring", self._done, self._total))

    def results(self) -> pd.DataFrame:
        """A row for each of the manifest's, with its other columns after ours."""
        table, pairs = self._manifest.table, zip(self._titles, self._manifest.encodes, strict=True)
        rows = [self._rows[title][encode] if isinstance(title, Title) else _error(title) for title, encode in pairs]
        names = list(TYPES | {name: "" for row in rows for name in row})
        results = pd.DataFrame([list(map(row.get, names)) for row in rows], columns=names, dtype=object)
        for name in table.frame.columns:
            own = name.casefold() in ("reference", "distorted")
            cells = table.texts(name) if own else table.frame[name].tolist()
            while not own and name.casefold() in results.columns.str.casefold():
                name = f"input_{name}"
            cells = [redacted(cell, any_query=own) if isinstance(cell, str) else cell for cell in cells]
            results[name.casefold() if own else name] = pd.Series(cells, dtype=object)
        return results


def _error(message: str) -> dict[str, Any]:
    return {"status": "error", "error": message}


def _row(result: Record) -> dict[str, Any]:
    row = {"status": "ok", "notes": with_columns_for_options(" ".join(result["notes"]))} | {
        key: result.get(key) for key in ("jld", "scale", "frames", "psnr_y")
    }
    row["measured_kbps"] = result.get("bitrate_kbps")  # Manifests often have a `bitrate_kbps` of their own.
    row["ci95_low"], row["ci95_high"] = result["ci95"]
    row |= {key: result["parts"][key] for key in ("lost_motion", "flicker")}
    for worst in result["worst"][:1]:
        row |= {"worst_time": worst["time"], "worst_jld": worst["jld"]}
    if models := result.get("vmaf"):
        row["vmaf_model"], row["vmaf"] = next(iter(models.items()))
        row |= models
    return row
