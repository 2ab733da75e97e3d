"""`jldvideo evaluate`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import jldvideo
from jldvideo.cli import flags
from jldvideo.cli.terminal import aligned, progress_bar, say, warn
lazy from jldvideo.reports.evaluation import sections


def evaluate(
    name: Annotated[str, Argument(metavar="STUDY", help="waterloo, avt, or a table with a mos column.")],
    root: Annotated[
        Path | None, Argument(metavar="FOLDER", help="The database's folder, for waterloo and avt.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the scores and write a report here.")] = None,
    as_json: flags.Json = False,
    preset: Annotated[str, Option(metavar="NAME", help="paper; all for waterloo; test1 to test4 for avt.")] = "paper",
    download: Annotated[bool, Option("--download", help="Fetch missing AVT videos; resumes.")] = False,
    base_url: Annotated[str | None, Option(metavar="URL", help="A mirror to download from.")] = None,
    partial: Annotated[bool, Option("--partial", help="Go on without the files that are missing.")] = False,
    scores: Annotated[Path | None, Option(metavar="TABLE", help="Evaluate these scores, matched by name.")] = None,
    without_codec: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out this codec; may be repeated.")
    ] = None,
    lenses: Annotated[
        list[str] | None, flags.model("--lens", metavar="NAME", help="As for score; may be repeated.")
    ] = None,
    variants: Annotated[
        list[str] | None, flags.model("--variant", metavar="NAME", help="As for score; may be repeated.")
    ] = None,
    vmaf: Annotated[bool, Option(help="Also evaluate VMAF and PSNR.")] = True,
    vmaf_models: flags.VmafModels = None,
    tolerance: flags.Tolerance = None,
    exact: flags.Exact = False,
    paper_protocol: flags.PaperProtocol = False,
    display: flags.Display = None,
    overlap: flags.Overlap = False,
    seed: flags.Seed = 0,
    weights: flags.Weights = None,
    device: flags.Device = "auto",
) -> None:
    """Measure agreement with human ratings, beside VMAF and PSNR.

    Example: jldvideo evaluate avt AVT-VQDB-UHD-1/ --download --out results/
    """
    with progress_bar() as draw:
        summary = jldvideo.evaluate(
            name, root, out=out, preset=preset, download=download, base_url=base_url, partial=partial, scores=scores,
            without_codec=without_codec, lens=lenses, variant=variants, vmaf=vmaf, vmaf_models=vmaf_models,
            on_progress=draw, tolerance=flags.share(tolerance), exact=exact, paper_protocol=paper_protocol,
            display=display, overlap=overlap, seed=seed, weights=weights, device=device,
        )  # fmt: skip
    for line in (*(f"missing: {file}" for file in summary["missing"]), *(f"jldvideo: {e}" for e in summary["errors"])):
        warn(line)
    say(json.dumps(summary) if as_json else _describe(summary))
    raise Exit(1 if summary["errors"] else 0)


def _describe(summary: dict[str, Any]) -> str:
    tables = [f"{title}\n{aligned([['', 'SRCC', 'KRCC', 'PLCC', 'RMSE'], *rows])}" for title, rows in sections(summary)]
    return "\n\n".join([*tables, *summary["notes"]])
