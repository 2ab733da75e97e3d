"""Scoring a manifest on Dask, into a folder from which a later run goes on."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from distributed import Client

from jldvideo.compare.vmaf import model_names
from jldvideo.datasets.manifest import read_manifest
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import open_folder
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import ScoreCache
from jldvideo.pipelines.catalog.cluster import RESTART_S, joined_client, local_client, slots_by_host, visible_gpus
from jldvideo.pipelines.catalog.dispatch import Dispatcher
from jldvideo.pipelines.catalog.ledger import TYPES, Ledger
from jldvideo.pipelines.catalog.pool import Pool
from jldvideo.pipelines.catalog.split import PART_FRAMES
from jldvideo.pipelines.catalog.tasks import Shared
from jldvideo.pipelines.inputs import guard_over
from jldvideo.progress import OnProgress, ignore
from jldvideo.reports.catalog import catalog_page
from jldvideo.reports.tables import Columns, write_csv, write_parquet

_FILES = ("results.csv", "results.parquet", "report.html")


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
    are those of `score`. Rows that are stored in `out` and whose content is unchanged are not scored again.
    """
    chosen = Options.of(**options)
    model_names(chosen.baselines.vmaf_models, (1, 1))
    if stall_s <= 0 or (workers is not None and (client or workers < 1)):
        raise JldError("--stall must be above 0; --workers must be 1 or more, and is for a local cluster only")
    pairs, lens = read_manifest(Path(manifest), reference), find_lens(chosen.model.lens, chosen.model.variant)[0]
    with ExitStack() as stack:
        # A new folder holds nothing that could be lost, and a long manifest's files take a while to look up.
        inputs = [*pairs.references, *pairs.encodes] if Path(out).exists() else []
        folder = stack.enter_context(open_folder(Path(out), guard_over([manifest, *inputs], chosen.model)))
        folder.check(*_FILES)
        ledger = Ledger(pairs, ScoreCache(folder.store), chosen, lens, on_progress)
        patience_s = max(stall_s, RESTART_S) if client else RESTART_S
        if client is None:
            gpus = visible_gpus(chosen.model.device)
            chosen = chosen.but(device="cuda" if gpus else "cpu")
            client = stack.enter_context(local_client(gpus, workers))
        elif isinstance(client, str):
            client = stack.enter_context(joined_client(client))
        assert isinstance(client, Client)
        shared = Shared(chosen, lens, stall_s, PART_FRAMES, slots_by_host(client))
        with closing(Pool(client, shared, patience_s)) as pool:
            Dispatcher(pool, ledger).run()
        results = ledger.results()
        columns = {name: results[name].tolist() for name in results.columns}
        with folder.updating() as stage:
            write_csv(stage / "results.csv", columns)
            write_parquet(stage / "results.parquet", columns, TYPES)
            write_text(stage / "report.html", catalog_page(Path(manifest).resolve().name, results))
    return columns
