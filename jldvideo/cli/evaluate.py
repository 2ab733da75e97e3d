"""`jldvideo evaluate`"""

import json
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import aligned, progress_bar, say, warn
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.options import Options

if TYPE_CHECKING:
    from jldvideo.datasets.rated import Study
    from jldvideo.folder import Folder

_FILES = ("report.html", "evaluation.json", "scores.csv")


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
    from jldvideo.datasets.avt import BASE_URL
    from jldvideo.folder import open_folder
    from jldvideo.pipelines import evaluate as pipeline
    from jldvideo.pipelines.inputs import guard_over
    from jldvideo.store import open_cache

    shared = Options.of(
        weights=weights, exact=exact, paper_protocol=paper_protocol, tolerance=flags.share(tolerance), seed=seed,
        display=display, device=device, overlap=overlap,
    )  # fmt: skip
    choices: dict[str, Options] = {}
    for lens, variant in product(lenses or ["dinov2"], variants or [""]):
        label = ["jld", *([lens] if (lenses or [])[1:] else []), *([variant] if (variants or [])[1:] else [])]
        # The baselines run once, with the first choice.
        first = shared.but(vmaf=vmaf, vmaf_models=tuple(vmaf_models or ())) if not choices else shared
        choices.setdefault(":".join(label), first.but(lens=lens, variant=variant or None))
    study = pipeline.load_study(name, root, preset, scores, without_codec or [])
    if download and name != "avt":
        raise JldError(f"{name}: --download is for avt only")
    errors: list[str] = []
    inputs = [name, scores or name, *(file for item in study.items for file in (item.reference, item.distorted))]
    models = [options.model for options in choices.values()]
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(out, guard_over(inputs, *models))) if out else None
        if folder:
            folder.check(*_FILES)
        with progress_bar() as draw:
            if download and root:
                pipeline.fetch(study, root, base_url or BASE_URL, draw)
            if not study.items[0].scores:
                study = _without(study, pipeline.missing_files(study), partial)
                store = folder.store if folder else stack.enter_context(open_cache())
                study, errors = pipeline.score_study(study, choices, store, draw)
        summary = pipeline.summary_of(study, errors, seed)
        if folder:
            _write(folder, study, summary)
    for error in errors:
        warn(f"jldvideo: {error}")
    say(json.dumps(summary) if as_json else _describe(summary))
    raise Exit(1 if errors else 0)


def _without(study: "Study", missing: list[str], partial: bool) -> "Study":
    if not missing:
        return study
    warn("\n".join(f"missing: {name}" for name in missing))
    if not partial:
        raise JldError(
            f"{study.title}: {len(missing)} files are missing; add them, or go on without them with --partial"
        )
    gone = set(missing)
    items = [item for item in study.items if gone.isdisjoint((item.reference, item.distorted))]
    note = f"{len(study.items) - len(items)} rated encodes lack a file, and are left out."
    return replace(study, items=items, notes=[*study.notes, note])


def _write(folder: "Folder", study: "Study", summary: dict[str, Any]) -> None:
    from jldvideo.reports.evaluation import evaluation_page
    from jldvideo.reports.tables import write_csv

    columns = {key: [getattr(item, key) for item in study.items] for key in ("name", "source", "codec", "mos")}
    columns |= {metric: [item.scores[metric] for item in study.items] for metric in summary["metrics"]}
    with folder.updating() as stage:
        write_csv(stage / "scores.csv", columns)
        write_text(stage / "evaluation.json", json.dumps(summary, indent=1))
        write_text(stage / "report.html", evaluation_page(study, summary))


def _describe(summary: dict[str, Any]) -> str:
    from jldvideo.reports.evaluation import sections

    tables = [f"{title}\n{aligned([['', 'SRCC', 'KRCC', 'PLCC', 'RMSE'], *rows])}" for title, rows in sections(summary)]
    return "\n\n".join([*tables, *summary["notes"]])
