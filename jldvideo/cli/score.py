"""`jldvideo score`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from jldvideo.cli import flags
from jldvideo.cli.terminal import aligned, progress_bar, say, warn
from jldvideo.errors import JldError
from jldvideo.options import Options

if TYPE_CHECKING:
    from jldvideo.results import Result


def score(
    reference: Annotated[
        str, Argument(metavar="REFERENCE", help="The source: a video, picture, sequence (%04d.png) or - for a pipe.")
    ],
    distorted: Annotated[
        list[str], Argument(metavar="ENCODE", help="One or more encodes of it, or playlists of them.")
    ],
    as_json: flags.Json = False,
    fail_above: flags.FailAbove = None,
    vmaf: flags.Vmaf = False,
    vmaf_models: flags.VmafModels = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page that shows where and why.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write each frame's values: .json or .csv.")] = None,
    heat_map: Annotated[
        Path | None, Option("--map", metavar="FILE", help="Write the heat map: .png, or .mp4 or .mkv for video.")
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
    """
    from jldvideo.media.read.renditions import each_rendition
    from jldvideo.pipelines.outputs import Outputs
    from jldvideo.pipelines.score import score_each

    flags.check_gate(fail_above, lens, variant)
    options = Options.of(
        lens=lens, weights=weights, variant=variant, exact=exact, skim=skim, paper_protocol=paper_protocol,
        tolerance=flags.share(tolerance), seed=seed, display=display, device=device, precision=precision,
        align=align, overlap=overlap, ref_as=ref_as, dist_as=dist_as, size=size, pix_fmt=pix_fmt, rate=rate,
        film_grain=film_grain, nvdec=nvdec, vmaf=vmaf, vmaf_models=tuple(vmaf_models or ()), threads=threads,
    )  # fmt: skip
    distorted = each_rendition(distorted)
    with progress_bar() as draw:
        outputs = Outputs(reference, distorted, report, log, heat_map, draw, options.model)
        results = score_each(reference, distorted, options, draw, outputs=outputs)
    status = 0
    for result in results:
        if isinstance(result, JldError):
            warn(f"jldvideo: {result}")
            status = 2
            continue
        say(json.dumps(result.to_dict()) if as_json else describe(result))
        if fail_above is not None and result.jld > fail_above:
            warn(flags.above_limit(result.distorted, result.jld, fail_above))
            status = max(status, 1)
    if not as_json and (scored := [result for result in results if not isinstance(result, JldError)])[1:]:
        say(side_by_side(scored))
    outputs.finish(results)
    raise Exit(status)


def describe(result: "Result") -> str:
    from jldvideo.analysis.rates import codec_of
    from jldvideo.reports.wording import causes, clock, meaning

    low, high = result.ci95
    width, height = result.provenance["display"]
    lines = [
        ("JLD", f"{result.jld:.4f}  " + ("(exact)" if result.exact else f"(95% interval {low:.4f} to {high:.4f})")),
        ("meaning", meaning(result)),
        *(("cause", cause) for cause in causes(result)),
        *(("VMAF", f"{value:.2f}  ({name})") for name, value in result.vmaf.items()),
        *([("PSNR", f"{result.psnr_y:.2f} dB (luma)")] if result.psnr_y is not None else []),
        *([("bitrate", f"{result.bitrate_kbps:.0f} kb/s of {codec_of(result)}")] if result.bitrate_kbps else []),
        ("scale", f"{result.scale} at {width}x{height}, {result.frames} frame{'s' * (result.frames > 1)}"),
    ]
    for number, moment in enumerate(result.worst[:3] if result.frames > 1 else []):
        left, top, box_width, box_height = moment.box
        where = f"frame {moment.frame}, {box_width}x{box_height} at {left},{top}"
        lines.append(("" if number else "worst", f"{moment.jld:.3f} at {clock(moment.time)} ({where})"))
    lines += [("note", note) for note in result.notes]
    return "\n".join([result.distorted, *(f"  {label:<8} {text}" for label, text in lines)])


def side_by_side(results: "list[Result]") -> str:
    from jldvideo.analysis.rates import by_codec, codec_of, on_one_scale
    from jldvideo.reports.wording import codec_savings

    if not on_one_scale(results):
        return "\nThese were scored at different sizes or on different scales, and cannot be ranked."
    rows = [["JLD", *(["VMAF"] if results[0].vmaf else []), "kb/s", "codec", "encode"]]
    for result in sorted(results, key=float):
        vmaf = [f"{value:.2f}" for value in result.vmaf.values()][:1]
        kbps = f"{result.bitrate_kbps:.0f}" if result.bitrate_kbps else "-"
        rows.append([f"{result.jld:.4f}", *vmaf, kbps, codec_of(result), result.distorted])
    return "\n".join(["\nClosest to the reference first:", aligned(rows), *codec_savings(by_codec(results))])
