"""`jldvideo score`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn
from jldvideo.errors import JldError
from jldvideo.options import Options
lazy from jldvideo.cli.verdicts import as_json_line, describe, side_by_side
lazy from jldvideo.pipelines.encodes import labelled
lazy from jldvideo.pipelines.gates import Gates
lazy from jldvideo.pipelines.outputs import Outputs, Review
lazy from jldvideo.pipelines.score import score_each


def score(
    reference: Annotated[
        str, Argument(metavar="REFERENCE", help="The source: a video, picture, sequence (%04d.png) or - for a pipe.")
    ],
    distorted: Annotated[
        list[str], Argument(metavar="ENCODE", help="Encodes or playlists, as files or URLs; LABEL=FILE groups them.")
    ],
    as_json: flags.Json = False,
    labels: Annotated[
        list[str] | None, Option("--label", metavar="NAME", help="A group for BD-rates: give one for each encode.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="LABEL", help="The group that others are set against.", show_default="the first")
    ] = None,
    fail_above: flags.FailAbove = None,
    fail_worst: flags.FailWorst = None,
    fail_banding: flags.FailBanding = None,
    junit: flags.JUnit = None,
    summary: flags.Summary = None,
    vmaf: flags.Vmaf = False,
    vmaf_models: flags.VmafModels = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page that shows where and why.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write each frame's values: .json or .csv.")] = None,
    heat_map: Annotated[
        Path | None, Option("--map", metavar="FILE", help="Write the heat map: .png, or .mp4 or .mkv for video.")
    ] = None,
    start: Annotated[
        str | None, flags.sampling(metavar="TIME", help="Score from this time of the reference on: 90 or 1:30.")
    ] = None,
    duration: Annotated[
        str | None, flags.sampling(metavar="TIME", help="Score only this long.", show_default="to the end")
    ] = None,
    tolerance: flags.Tolerance = None,
    exact: flags.Exact = False,
    skim: flags.Skim = False,
    paper_protocol: flags.PaperProtocol = False,
    seed: flags.Seed = 0,
    display: flags.Display = None,
    lens: flags.LensName = "dinov2",
    variant: flags.VariantName = None,
    weights: flags.Weights = None,
    overlap: flags.Overlap = False,
    align: flags.Align = "auto",
    ref_as: flags.RefAs = "",
    dist_as: Annotated[
        str, flags.reading(metavar="TAGS", help="Replace the encodes' tags, likewise.", show_default=False)
    ] = "",
    size: Annotated[str | None, flags.reading(metavar="WxH", help="Of raw .yuv files, such as 1920x1080.")] = None,
    pix_fmt: Annotated[str | None, flags.reading(metavar="NAME", help="Of raw .yuv files, such as yuv420p.")] = None,
    rate: Annotated[str | None, flags.reading(metavar="FPS", help="Of raw .yuv files, such as 30000/1001.")] = None,
    film_grain: Annotated[bool, flags.reading(help="Synthesise AV1 film grain, as players do.")] = True,
    device: flags.Device = "auto",
    precision: Annotated[str, flags.model(metavar="NAME", help="auto, float32 or bfloat16.")] = "auto",
    nvdec: Annotated[bool, flags.model("--nvdec", help="Decode on an NVIDIA GPU.")] = False,
    threads: Annotated[
        int | None, flags.model(metavar="N", help="Threads for each decoder and for scoring.", show_default="all cores")
    ] = None,
) -> None:
    """Score how different each encode looks from the reference.

    \b
    Gate an encode:
      jldvideo score source.mp4 encode.mp4 --fail-above 0.05
    Compare codecs, with three or more encodes of each:
      jldvideo score source.mp4 x264_*.mp4 av1_*.mp4 --vmaf --report r.html
    Compare two settings of one codec:
      jldvideo score source.mp4 old='old/*.mp4' new='new/*.mp4'
    Audit a package:
      jldvideo score master.mov stream.m3u8 --fail-worst 0.2 --fail-banding 5
    """
    options = Options.of(
        lens=lens, weights=weights, variant=variant, exact=exact, skim=skim, paper_protocol=paper_protocol,
        tolerance=flags.share(tolerance), seed=seed, display=display, device=device, precision=precision,
        align=align, overlap=overlap, ref_as=ref_as, dist_as=dist_as, size=size, pix_fmt=pix_fmt, rate=rate,
        film_grain=film_grain, nvdec=nvdec, vmaf=vmaf, vmaf_models=tuple(vmaf_models or ()), threads=threads,
        start=start, duration=duration,
    )  # fmt: skip
    (gates := Gates(fail_above, fail_worst, fail_banding)).check(options)
    groups, encodes = zip(*labelled(distorted, labels or (), baseline), strict=True)
    with progress_bar() as draw:
        review = Review(gates, groups, baseline, junit, summary)
        outputs = Outputs(reference, encodes, report, log, heat_map, draw, options.model, review)
        try:
            verdicts = outputs.verdicts(score_each(reference, encodes, options, draw, outputs=outputs))
        except JldError as error:  # CI must not go on showing an earlier run's files.
            outputs.write_for_ci(outputs.verdicts([error] * len(encodes)))
            raise
    for outcome, row in zip(verdicts.outcomes, verdicts.rows, strict=True):
        if isinstance(outcome, JldError):
            warn(f"jldvideo: {outcome}")
            continue
        say(as_json_line(outcome, row, verdicts.savings) if as_json else describe(outcome, row))
        for failure in row.failed_gates:
            warn(f"{row.distorted}: {failure}")
    if not as_json and (table := side_by_side(verdicts)):
        say(table)
    outputs.finish(verdicts)
    raise Exit(max(2 if row.error else int(bool(row.failed_gates)) for row in verdicts.rows))
