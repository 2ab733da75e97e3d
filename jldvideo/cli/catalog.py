"""`jldvideo catalog`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn
lazy from jldvideo.pipelines.catalog.run import run_catalog
lazy from jldvideo.reports.wording import comparison_lines, tally

_SHOWN = 5


def catalog(
    manifest: Annotated[
        str,
        Argument(
            metavar="PAIRS", help="A folder of titles, or a table with reference and distorted columns; or a URL."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the results. Running again skips what is done.")],
    reference: Annotated[
        str | None,
        Option(
            metavar="PATTERN", help="The name of each title's reference.", show_default="source.*, reference.* or ref.*"
        ),
    ] = None,
    as_json: flags.Json = False,
    baseline: Annotated[
        str | None, Option(metavar="LABEL", help="Give the BD-rate of each other label against this one.")
    ] = None,
    fail_above: flags.FailAbove = None,
    fail_worst: flags.FailWorst = None,
    fail_banding: flags.FailBanding = None,
    junit: flags.JUnit = None,
    summary: flags.Summary = None,
    scheduler: Annotated[str | None, flags.model(metavar="ADDRESS", help="Join this Dask cluster.")] = None,
    workers: Annotated[
        int | None, flags.model(metavar="N", help="Local workers.", show_default="one for each core, or GPU in use")
    ] = None,
    stall: Annotated[
        float, flags.reading(metavar="SECONDS", help="Give up on a file that makes no progress for this long.")
    ] = 600,
    vmaf: flags.Vmaf = False,
    vmaf_models: flags.VmafModels = None,
    tolerance: flags.Tolerance = None,
    exact: flags.Exact = False,
    skim: flags.Skim = False,
    seed: flags.Seed = 0,
    display: flags.Display = None,
    overlap: flags.Overlap = False,
    align: flags.Align = "auto",
    lens: flags.LensName = "dinov2",
    variant: flags.VariantName = None,
    weights: flags.Weights = None,
    device: flags.Device = "auto",
) -> None:
    """Score many pairs, across cores, GPUs or machines.

    \b
    A folder for each title, with source.mp4 and its encodes:
      jldvideo catalog titles/ --out results/
    A table, as CSV, TSV, JSON Lines or Parquet:
      jldvideo catalog pairs.csv --out results/ --vmaf
    Two settings, told apart by a label column or by subfolders:
      jldvideo catalog pairs.csv --out results/ --baseline old
    """
    with progress_bar() as draw:
        found = run_catalog(
            manifest, out, reference=reference, client=scheduler, workers=workers, stall_s=stall, on_progress=draw,
            fail_above=fail_above, fail_worst=fail_worst, fail_banding=fail_banding, baseline=baseline, junit=junit,
            summary=summary, vmaf=vmaf, vmaf_models=vmaf_models, tolerance=flags.share(tolerance), exact=exact,
            skim=skim, seed=seed, display=display, overlap=overlap, align=align, lens=lens, variant=variant,
            weights=weights, device=device,
        )  # fmt: skip
    rows = sorted(found.rows, key=lambda row: row.urgency)
    failed, errors = [row for row in rows if row.failed_gates], [row.error for row in rows if row.error]
    warned = [row for row in rows if row.warnings and not row.failed_gates]
    for row in failed[:_SHOWN]:
        warn(f"{row.distorted}: {'; '.join(row.failed_gates)}")
    for error in errors[:_SHOWN]:
        warn(f"jldvideo: {error}")
    if as_json:
        above = sum(fail_above is not None and (row.jld or 0) > fail_above for row in rows)
        counts = {"ok": len(rows) - len(errors), "error": len(errors), "above": above, "failed": len(failed)}
        comparison = [
            {"label": each.label, "baseline": each.baseline, "worse": [title.reference for title in each.worse]}
            | {f"saving_{name}": asdict(each.means[name]) if name in each.means else None for name in ("jld", "vmaf")}
            for each in found.comparison
        ]
        say(json.dumps({"schema": 1, **counts, "warned": len(warned), "comparison": comparison, "out": str(out)}))
    else:
        gated = (fail_above, fail_worst, fail_banding) != (None, None, None)
        lines = [f"{row.distorted}: {'; '.join(row.warnings)}" for row in warned[:_SHOWN]]
        last = f"{tally(rows, gated)}. See {out / 'report.html'} and results.csv beside it."
        say("\n".join([*lines, *comparison_lines(found.comparison, _SHOWN), last]))
    raise Exit(1 if errors or failed else 0)
