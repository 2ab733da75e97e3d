"""`jldvideo ladder`"""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import jldvideo
from jldvideo.cli import flags
from jldvideo.cli.terminal import aligned, progress_bar, say, warn
from jldvideo.guide import JLD_AT_VMAF
lazy from jldvideo.reports.ladder import findings, saving_in_words, shots_in_words

_limit = partial(Option, rich_help_panel="Limits on the rungs")


def ladder(
    source: Annotated[str, Argument(metavar="SOURCE", help="The video to build a ladder for.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the ladder. Running again reuses the probes in it.")],
    renditions: Annotated[
        list[str] | None, Argument(metavar="ENCODE", help="Pick among these encodes, rather than encoding.")
    ] = None,
    plan: Annotated[bool, Option("--plan", help="Only probe, and print each rung's FFmpeg command.")] = False,
    package: Annotated[bool, Option("--package", help="Also write the picked ENCODEs as HLS and DASH.")] = False,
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
    codec: flags.CodecName = None,
    preset: flags.Preset = None,
    codec_options: flags.CodecOptions = None,
    encode_command: flags.EncodeCommand = None,
    per_shot: flags.PerShot = False,
    segment: Annotated[float, flags.encoding(metavar="SECONDS", help="The length of a segment, from 1 to 30.")] = 6,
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
    """Choose a per-title ladder, encode it, and write it as HLS and DASH.

    Example: jldvideo ladder source.mp4 --out ladder/ --codec svt-av1
    """
    with progress_bar() as draw:
        record = jldvideo.ladder(
            source, out, renditions, plan=plan, compare=compare, top=top, floor=floor, rungs=rungs, metric=metric,
            min_kbps=min_kbps, max_kbps=max_kbps, min_height=min_height, max_height=max_height, codec=codec,
            preset=preset, codec_options=codec_options, on_progress=draw, vmaf=vmaf, display=display, seed=seed,
            lens=lens, weights=weights, ref_as=ref_as, device=device, package=package,
            encode_command=encode_command, per_shot=per_shot, segment=segment,
        )  # fmt: skip
    say(json.dumps(record) if as_json else _commands(record) if plan else _describe(record, out))
    if not record["met"]:
        given = {"top": top, "floor": floor}
        warn("\n".join(f"{source}: {text}" for end, text in record["missed"].items() if given[end] is not None))
        raise Exit(1)


def _commands(record: dict[str, Any]) -> str:
    lines = []
    for rung in record["rungs"]:
        lines.append("# {width}x{height}, {bitrate_kbps:.0f} kb/s, JLD {jld:.4f}".format(**rung))
        lines.append(rung["command"] or f"# Capped at {rung['maxrate_kbps']} kb/s. {shots_in_words(rung)}")
    return "\n".join([*lines, *(f"# {line}" for line in findings(record))])


def _describe(record: dict[str, Any], out: Path) -> str:
    rows = [["size", "fps", "kb/s", "peak", "JLD", "VMAF" if record["vmaf_every"] == 1 else "VMAF (sampled)", "file"]]
    for rung in reversed(record["rungs"]):
        vmaf = "-" if rung["vmaf"] is None else f"{rung['vmaf']:.1f}"
        size = f"{rung['width']}x{rung['height']}"
        rates = ["-" if rung[key] is None else f"{rung[key]:.0f}" for key in ("bitrate_kbps", "peak_kbps")]
        rows.append([size, f"{rung['frame_rate']:.4g}", *rates, f"{rung['jld']:.4f}", vmaf, rung["file"]])
    lines = [aligned(rows), saving_in_words(record), *findings(record), f"See {out / 'report.html'}"]
    return "\n".join(filter(None, lines))
