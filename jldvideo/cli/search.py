"""`jldvideo search`"""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import jldvideo
from jldvideo.cli import flags
from jldvideo.cli.terminal import progress_bar, say, warn
lazy from jldvideo.reports.ladder import shots_in_words


def search(
    source: Annotated[str, Argument(metavar="SOURCE", help="The video to encode.")],
    target: Annotated[
        float, Option(metavar="SCORE", help="The highest JLD to accept; or the lowest VMAF, with --metric vmaf.")
    ],
    percentile: Annotated[
        float | None, Option(metavar="P", help="Hold this share of the title's seconds to the target, such as 95.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the whole encode, verified, as .mp4 or .mkv.")
    ] = None,
    as_json: flags.Json = False,
    height: Annotated[
        int | None,
        flags.encoding(
            min=16, max=4320, metavar="LINES", help="Encode at this size, such as 720.", show_default="the source's"
        ),
    ] = None,
    codec: flags.CodecName = None,
    preset: flags.Preset = None,
    codec_options: flags.CodecOptions = None,
    encode_command: flags.EncodeCommand = None,
    per_shot: flags.PerShot = False,
    metric: flags.MetricName = "jld",
    tolerance: flags.Tolerance = None,
    display: flags.Display = None,
    seed: flags.Seed = 0,
    lens: flags.LensName = "dinov2",
    weights: flags.Weights = None,
    ref_as: flags.RefAs = "",
    device: flags.Device = "auto",
) -> None:
    """Find the cheapest CRF that meets a target.

    Example: jldvideo search source.mp4 --target 0.05 --out encode.mp4
    """

    def show(trial: dict[str, Any]) -> None:
        line = f"{trial['type']:<8} CRF {trial['crf']:<3} {metric.upper()} {trial['value']:.4g}"
        line += f"  {trial['bitrate_kbps']:.0f} kb/s, {trial['size_bytes'] / 1e6:.1f} MB of video"
        say(json.dumps(trial) if as_json else line)

    with progress_bar() as draw:
        found = jldvideo.search(
            source, target, percentile=percentile, out=out, height=height, metric=metric, codec=codec, preset=preset,
            codec_options=codec_options, on_trial=show, on_progress=draw, tolerance=flags.share(tolerance),
            display=display, seed=seed, lens=lens, weights=weights, ref_as=ref_as, device=device,
            encode_command=encode_command, per_shot=per_shot,
        )  # fmt: skip
    show(found)
    if not as_json:
        for line in filter(None, [shots_in_words(found), *(f"At this CRF, {each}." for each in found["warnings"])]):
            say(line)
    if found["sampled"] and not as_json:
        say("That is an estimate from sampled stretches; --out verifies it on the whole title.")
    if not found["met"]:
        best, larger = f"CRF {found['crf']} gives {found['value']:.4g}", ", or a larger --height" if height else ""
        warn(f"{source}: the target {target:g} cannot be met: even {best}. Try an easier one{larger}")
        raise Exit(1)
