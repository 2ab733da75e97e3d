"""A manifest's rows, against what is stored."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from jldvideo.datasets.manifest import Manifest
from jldvideo.pipelines.catalog.worker import Failed, Scored, ScoreWhole
from jldvideo.pipelines.score import MOST_AT_ONCE
from jldvideo.progress import OnProgress, Progress
from jldvideo.store import Store, key_of
from jldvideo.urls import redacted, split_user

TYPES = {
    **dict.fromkeys(("reference", "distorted", "status"), "string"),
    **dict.fromkeys(("jld", "ci95_low", "ci95_high"), "double"),
    **{"error": "string", "scale": "string", "frames": "int64"},
    **dict.fromkeys(("worst_time", "worst_jld", "vmaf", "psnr_y"), "double"),
    **{"vmaf_model": "string", "notes": "string", "measured_kbps": "double"},
}


class Ledger:
    def __init__(self, manifest: Manifest, store: Store, settings: str, on_progress: OnProgress) -> None:
        self._manifest, self._store, self._settings, self._on_progress = (manifest, store, settings, on_progress)
        self._titles: dict[str, dict[str, None]] = defaultdict(dict)
        for reference, encode in zip(manifest.references, manifest.encodes, strict=True):
            if reference and encode:
                self._titles[reference][encode] = None
        self._done, self._total = 0, sum(map(len, self._titles.values()))
        on_progress(Progress("Scoring", 0, self._total))

    def _key(self, reference: str, encode: str) -> str:
        return key_of("catalog", split_user(reference)[0], split_user(encode)[0], self._settings)

    def titles(self) -> Iterator[ScoreWhole]:
        """Workers check the stamps, since they may see files that the client does not."""
        for reference, encodes in self._titles.items():
            names = list(encodes)
            for at in range(0, len(names), MOST_AT_ONCE):
                batch = names[at : at + MOST_AT_ONCE]
                records = {name: self._store.get(self._key(reference, name)) or {} for name in batch}
                yield ScoreWhole(
                    reference, batch, {name: record["stamp"] for name, record in records.items() if "stamp" in record}
                )

    def finish(self, reference: str, outcomes: dict[str, Scored | Failed]) -> None:
        records = {
            self._key(reference, name): {"error": each.error}
            if isinstance(each, Failed)
            else {"stamp": each.stamp, "result": each.result}
            for name, each in outcomes.items()
            if isinstance(each, Failed) or each.result
        }
        if records:
            self._store.put(records)
        self._done += len(outcomes)
        self._on_progress(Progress("Scoring", self._done, self._total))

    def results(self) -> pd.DataFrame:
        """A row for each of the manifest's, with its other columns after ours."""
        table, rows = self._manifest.table, []
        for reference, encode, line in zip(
            self._manifest.references, self._manifest.encodes, table.frame.index, strict=True
        ):
            empty = {"error": f"{table.path.name}, line {line}: reference or distorted is empty"}
            rows.append(_row(self._store.get(self._key(reference, encode)) if reference and encode else empty))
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


def _row(record: dict[str, Any]) -> dict[str, Any]:
    if "error" in record:
        return {"status": "error", "error": record["error"]}
    result = record["result"]
    row = {"status": "ok", "notes": " ".join(result["notes"])} | {
        key: result.get(key) for key in ("jld", "scale", "frames", "psnr_y")
    }
    row["measured_kbps"] = result.get("bitrate_kbps")  # Manifests often have a `bitrate_kbps` of their own.
    row["ci95_low"], row["ci95_high"] = result["ci95"]
    for worst in result["worst"][:1]:
        row |= {"worst_time": worst["time"], "worst_jld": worst["jld"]}
    if models := result.get("vmaf"):
        row["vmaf_model"], row["vmaf"] = next(iter(models.items()))
        row |= models
    return row
