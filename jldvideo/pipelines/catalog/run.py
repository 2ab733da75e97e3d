"""Scoring a manifest on Dask, into a folder from which a later run goes on."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from distributed import Client

from jldvideo.analysis.rates import Saving
from jldvideo.compare.libvmaf.vmaf import model_names
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import open_folder
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import ScoreCache
from jldvideo.pipelines.catalog.cluster import RESTART_S, gpus_for, joined_client, local_client, slots_by_host
from jldvideo.pipelines.catalog.dispatch import Dispatcher
from jldvideo.pipelines.catalog.findings import Findings, check_baseline, findings_of, pictures_of
from jldvideo.pipelines.catalog.ledger import Ledger
from jldvideo.pipelines.catalog.listing import pairs_of
from jldvideo.pipelines.catalog.pool import Pool
from jldvideo.pipelines.catalog.split import PART_FRAMES
from jldvideo.pipelines.catalog.tasks import Shared
from jldvideo.pipelines.gates import Gates
from jldvideo.pipelines.inputs import guard_over
from jldvideo.pipelines.outputs import PathLike, admit
from jldvideo.progress import OnProgress, ignore
from jldvideo.reports import ci
from jldvideo.reports.catalog import catalog_page
from jldvideo.reports.tables import Columns, write_csv, write_parquet
from jldvideo.reports.wording import comparison_lines
from jldvideo.urls import is_url, redacted

_FILES, _COMPARISON = ("results.csv", "results.parquet", "report.html"), "comparison.csv"


def catalog(manifest: PathLike, out: PathLike, **keywords: Any) -> Columns:
    """Score every pair of a manifest into the folder `out`, and return the columns of its results.csv.

    `manifest` is a table, or a folder of titles whose references are named `source.*`, or by the pattern `reference`.
    `client` is a `distributed.Client` or a scheduler's address; without one, a local cluster is started. `fail_above`,
    `fail_worst`, `fail_banding`, `baseline`, `junit` and `summary` are as in the command, and the other options are
    those of `score`. Rows that are stored in `out` and whose content is unchanged are not scored again.
    """
    return run_catalog(manifest, out, **keywords).columns


def run_catalog(
    manifest: PathLike, out: PathLike, *, reference: str | None = None, client: Client | str | None = None,
    workers: int | None = None, stall_s: float = 600, fail_above: float | None = None, fail_worst: float | None = None,
    fail_banding: float | None = None, baseline: str | None = None, junit: PathLike | None = None,
    summary: PathLike | None = None, on_progress: OnProgress = ignore, **options: Any,
) -> Findings:  # fmt: skip
    chosen, gates, given = Options.of(**options), Gates(fail_above, fail_worst, fail_banding), os.fspath(manifest)
    gates.check(chosen)
    model_names(chosen.baselines.vmaf_models, (1, 1))
    if stall_s <= 0 or (workers is not None and (client or workers < 1)):
        raise JldError("--stall must be above 0; --workers must be 1 or more, and is for a local cluster only")
    pairs, lens = (
        pairs_of(given, reference, labelled=bool(baseline)),
        find_lens(chosen.model.lens, chosen.model.variant)[0],
    )
    if baseline is not None:
        check_baseline(pairs.table, baseline)
    for_ci = {option: Path(path) for option, path in (("junit", junit), ("summary", summary)) if path}
    with ExitStack() as stack:
        # What is new holds nothing that could be lost, and a long manifest's files take a while to look up.
        at_risk = any(path.exists() for path in (Path(out), *for_ci.values()))
        guard = guard_over([given, *([*pairs.references, *pairs.encodes] if at_risk else [])], chosen.model)
        folder = stack.enter_context(open_folder(Path(out), guard))
        # An earlier run's comparison must not stand beside these results.
        names = [*_FILES, *[_COMPARISON] * bool(baseline or folder.wrote(_COMPARISON))]
        folder.check(*names)
        for option, path in for_ci.items():
            admit(guard, option, path)
        ledger = Ledger(pairs, ScoreCache(folder.store), chosen, lens, gates, on_progress)
        shared = Shared(chosen, lens, stall_s, PART_FRAMES, {})
        pool = stack.enter_context(_pool(client, workers, pairs.references, shared))
        Dispatcher(pool, ledger).run()
        entries = ledger.entries()
        pictures = pictures_of(entries, ledger, pool, gates, on_progress)
        found = findings_of(entries, pairs.table, gates, baseline)
        with folder.updating(*names) as stage:
            write_csv(stage / "results.csv", found.columns)
            write_parquet(stage / "results.parquet", found.columns)
            if baseline:
                titles = [title for overall in found.comparison for title in overall.titles]
                write_csv(stage / _COMPARISON, {f.name: [getattr(t, f.name) for t in titles] for f in fields(Saving)})
            name = redacted(given) if is_url(given) else Path(given).resolve().name
            write_text(stage / "report.html", catalog_page(name, found.rows, gates.given, found.comparison, pictures))
    if junit:
        write_text(Path(junit), ci.junit(found.rows))
    if summary:
        write_text(Path(summary), ci.markdown(found.rows, gates.given, comparison_lines(found.comparison)))
    return found


@contextmanager
def _pool(client: Client | str | None, workers: int | None, references: list[str], shared: Shared) -> Iterator[Pool]:
    patience_s = max(shared.stall_s, RESTART_S) if client else RESTART_S
    with ExitStack() as stack:
        if client is None:
            gpus = gpus_for(references, shared.options, shared.lens)
            shared = replace(shared, options=shared.options.but(device="cuda" if gpus else "cpu"))
            client = stack.enter_context(local_client(gpus, workers))
        elif isinstance(client, str):
            client = stack.enter_context(joined_client(client))
        assert isinstance(client, Client)
        yield stack.enter_context(closing(Pool(client, replace(shared, slots=slots_by_host(client)), patience_s)))
