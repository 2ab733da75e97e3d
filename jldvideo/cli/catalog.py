"""`jldvideo catalog`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn

_SHOWN = 5


def catalog(
    manifest: Annotated[
        Path, Argument(metavar="PAIRS", help="A folder of titles, or a table with reference and distorted columns.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For the results. Running again skips what is done.")],
    reference: Annotated[
        str | None,
        Option(
            metavar="PATTERN", help="The name of each title's reference.", show_default="source.*, reference.* or ref.*"
        ),
    ] = None,
    as_json: flags.Json = False,
    fail_above: flags.FailAbove = None,
    scheduler: Annotated[str | None, flags.model(metavar="ADDRESS", help="Join this Dask cluster.")] = None,
    workers: Annotated[
        int | None, flags.model(metavar="N", help="Local workers.", show_default="one for each GPU, or core")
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
    """
    from jldvideo.pipelines.catalog.run import catalog as run

    flags.check_gate(fail_above, lens, variant)
    with progress_bar() as draw:
        columns = run(
            manifest, out, reference=reference, client=scheduler, workers=workers, stall_s=stall, on_progress=draw,
            vmaf=vmaf, vmaf_models=vmaf_models, tolerance=flags.share(tolerance), exact=exact, skim=skim, seed=seed,
            display=display, overlap=overlap, align=align, lens=lens, variant=variant, weights=weights, device=device,
        )  # fmt: skip
    errors = [error for error in columns["error"] if error]
    scores = [(jld, name) for jld, name in zip(columns["jld"], columns["distorted"], strict=True) if jld is not None]
    above = sorted((row for row in scores if fail_above is not None and row[0] > fail_above), reverse=True)
    for jld, name in above[:_SHOWN]:
        warn(flags.above_limit(name, jld, fail_above or 0))
    for error in errors[:_SHOWN]:
        warn(f"jldvideo: {error}")
    gate = "" if fail_above is None else f", {len(above)} above {fail_above:g}"
    line = f"{len(scores)} scored, {len(errors)} failed{gate}. See {out / 'report.html'} and results.csv beside it."
    summary = {"schema": 1, "ok": len(scores), "error": len(errors), "above": len(above), "out": str(out)}
    say(json.dumps(summary) if as_json else line)
    raise Exit(1 if errors or above else 0)
