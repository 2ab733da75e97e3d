"""`jldvideo ladder`"""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import jldvideo
from jldvideo.cli import flags
from jldvideo.cli.terminal import aligned, progress_bar, say
from jldvideo.guide import JLD_AT_VMAF

_limit = partial(Option, rich_help_panel="Limits on the rungs")


def ladder(
    source: Annotated[str, Argument(metavar="SOURCE", help="The video to build a ladder for.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the ladder. Running again reuses the probes in it.")],
    renditions: Annotated[
        list[str] | None, Argument(metavar="ENCODE", help="Pick among these encodes, rather than encoding.")
    ] = None,
    plan: Annotated[bool, Option("--plan", help="Only probe, and print each rung's FFmpeg command.")] = False,
    as_json: flags.Json = False,
    top: Annotated[
        float | None, _limit(metavar="SCORE", help="The best rung's score.", show_default=f"{JLD_AT_VMAF[95]}; VMAF 95")
    ] = None,
    floor: Annotated[
        float | None,
        _limit(metavar="SCORE", help="The worst rung's score.", show_default=f"{JLD_AT_VMAF[60]}; VMAF 60"),
    ] = None,
    rungs: Annotated[int, _limit(metavar="N", help="The most rungs.")] = 6,
    min_kbps: Annotated[float, _limit(metavar="KBPS", help="The lowest bitrate of a rung.")] = 0,
    max_kbps: Annotated[float | None, _limit(metavar="KBPS", help="The highest bitrate of a rung.")] = None,
    min_height: Annotated[int, _limit(metavar="LINES", help="The smallest size, such as 360.")] = 0,
    max_height: Annotated[
        int | None, _limit(min=16, max=4320, metavar="LINES", help="The largest size.", show_default="the source's")
    ] = None,
    codec: flags.CodecName = "x264",
    preset: flags.Preset = None,
    codec_options: flags.CodecOptions = None,
    metric: flags.MetricName = "jld",
    compare: Annotated[bool, Option(help="Also measure Apple's fixed ladder, and VMAF on every fifth frame.")] = True,
    vmaf: Annotated[bool, Option("--vmaf", help="Measure the rungs' VMAF on every frame.")] = False,
    display: flags.Display = None,
    seed: flags.Seed = 0,
    lens: flags.LensName = "dinov2",
    weights: flags.Weights = None,
    ref_as: flags.RefAs = "",
    device: flags.Device = "auto",
) -> None:
    """Choose a per-title ladder, encode it, and write it as HLS.

    Example: jldvideo ladder source.mp4 --out ladder/ --codec svt-av1
    """
    with progress_bar() as draw:
        record = jldvideo.ladder(
            source, out, renditions, plan=plan, compare=compare, top=top, floor=floor, rungs=rungs, metric=metric,
            min_kbps=min_kbps, max_kbps=max_kbps, min_height=min_height, max_height=max_height, codec=codec,
            preset=preset, codec_options=codec_options, on_progress=draw, vmaf=vmaf, display=display, seed=seed,
            lens=lens, weights=weights, ref_as=ref_as, device=device,
        )  # fmt: skip
    say(json.dumps(record) if as_json else _commands(record) if plan else _describe(record, out))


def _commands(record: dict[str, Any]) -> str:
    return "\n".join(f"# {r['bitrate_kbps']:.0f} kb/s, JLD {r['jld']:.4f}\n{r['command']}" for r in record["rungs"])


def _describe(record: dict[str, Any], out: Path) -> str:
    from jldvideo.reports.ladder import saving_in_words

    rows = [["size", "kb/s", "JLD", "VMAF" if record["vmaf_every"] == 1 else "VMAF (sampled)", "file"]]
    for rung in reversed(record["rungs"]):
        vmaf = "-" if rung["vmaf"] is None else f"{rung['vmaf']:.1f}"
        size = f"{rung['width']}x{rung['height']}"
        rows.append([size, f"{rung['bitrate_kbps']:.0f}", f"{rung['jld']:.4f}", vmaf, rung["file"]])
    return "\n".join(filter(None, [aligned(rows), saving_in_words(record), f"See {out / 'report.html'}"]))
