"""Scoring a manifest on Dask, into a folder from which a later run goes on."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from distributed import Client

from jldvideo.compare.vmaf import model_names
from jldvideo.datasets.manifest import Manifest, read_manifest
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import open_folder
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import settings_key
from jldvideo.pipelines.catalog.cluster import joined_client, local_client, visible_gpus
from jldvideo.pipelines.catalog.dispatch import Dispatcher
from jldvideo.pipelines.catalog.split import PART_FRAMES
from jldvideo.pipelines.catalog.worker import Failed, Scored, Setting, Work
from jldvideo.pipelines.inputs import guard_over
from jldvideo.pipelines.score import MOST_AT_ONCE
from jldvideo.progress import OnProgress, Progress, ignore
from jldvideo.reports.catalog import catalog_page
from jldvideo.reports.tables import Columns, write_csv, write_parquet
from jldvideo.store import Store, key_of
from jldvideo.urls import redacted, split_user

_FILES = ("results.csv", "results.parquet", "report.html")
_TYPES = {
    **dict.fromkeys(("reference", "distorted", "status"), "string"),
    **dict.fromkeys(("jld", "ci95_low", "ci95_high"), "double"),
    **{"error": "string", "scale": "string", "frames": "int64"},
    **dict.fromkeys(("worst_time", "worst_jld", "vmaf", "psnr_y"), "double"),
    **{"vmaf_model": "string", "notes": "string", "measured_kbps": "double"},
}


def catalog(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    reference: str | None = None,
    client: Client | str | None = None,
    workers: int | None = None,
    stall_s: float = 600,
    on_progress: OnProgress = ignore,
    **options: Any,
) -> Columns:
    """Score every pair of a manifest into the folder `out`, and return the columns of its results.csv.

    `manifest` is a table, or a folder of titles whose references are named `source.*`, or by the pattern `reference`.
    `client` is a `distributed.Client` or a scheduler's address; without one, a local cluster is started. Options
    are those of `score`. Rows that are stored in `out` and whose files are unchanged are not scored again.
    """
    chosen = Options.of(**options)
    model_names(chosen.baselines.vmaf_models, (1, 1))
    if stall_s <= 0 or (workers is not None and (client or workers < 1)):
        raise JldError("--stall must be above 0; --workers must be 1 or more, and is for a local cluster only")
    pairs, lens = read_manifest(Path(manifest), reference), find_lens(chosen.model.lens, chosen.model.variant)[0]
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(Path(out), guard_over([manifest], chosen.model)))
        folder.check(*_FILES)
        ledger = _Ledger(pairs, folder.store, settings_key(chosen, lens), on_progress)
        if client is None:
            gpus = visible_gpus(chosen.model.device)
            chosen = chosen.but(device="cuda" if gpus else "cpu")
            client = stack.enter_context(local_client(gpus, workers))
        elif isinstance(client, str):
            client = stack.enter_context(joined_client(client))
        assert isinstance(client, Client)
        slots: Counter[str] = Counter()
        for address, threads in client.nthreads().items():
            slots[address.partition("://")[2].rpartition(":")[0]] += threads
        Dispatcher(client, Setting(chosen, lens, stall_s, PART_FRAMES, dict(slots)), ledger.finish).run(ledger.titles())
        results = ledger.results()
        columns = {name: results[name].tolist() for name in results.columns}
        with folder.updating() as stage:
            write_csv(stage / "results.csv", columns)
            write_parquet(stage / "results.parquet", columns, _TYPES)
            write_text(stage / "report.html", catalog_page(Path(manifest).resolve().name, results))
    return columns


class _Ledger:
    """The manifest's rows, against what is stored."""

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

    def titles(self) -> Iterator[Work]:
        """Workers check the stamps, since they may see files that the client does not."""
        for reference, encodes in self._titles.items():
            names = list(encodes)
            for at in range(0, len(names), MOST_AT_ONCE):
                batch = names[at : at + MOST_AT_ONCE]
                records = {name: self._store.get(self._key(reference, name)) or {} for name in batch}
                yield Work(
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
        names = list(_TYPES | {name: "" for row in rows for name in row})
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
