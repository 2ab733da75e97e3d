"""Options that several commands share, so that they are named and explained alike."""

import math
from typing import Annotated

from typer import Option

from jldvideo.errors import JldError

Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
LensName = Annotated[str, Option("--lens", help="dinov2, the name of a lens that you fitted, or a lens file.")]
Weights = Annotated[str | None, Option(metavar="FOLDER", help="Read the encoder's weights here, not from the hub.")]
VariantName = Annotated[
    str | None,
    Option("--variant", help="pyramid, full, fast, lin, raw or tubelet.", show_default="pyramid; full for pictures"),
]
Exact = Annotated[bool, Option("--exact", help="Score every tile, rather than a sample.")]
Skim = Annotated[bool, Option("--skim", help="Seek to random stretches and read only those: for long titles.")]
PaperProtocol = Annotated[
    bool, Option("--paper-protocol", help="Score 8 clips of 16 frames at 1080p, as the JLD paper does.")
]
Tolerance = Annotated[
    str | None, Option(help="Sample until the 95% interval is this close.", show_default="2%; 5% with --skim")
]
Seed = Annotated[int, Option(help="The same seed gives the same sample.")]
Display = Annotated[
    str | None, Option(help="Compare at this size, such as 1080p or 1920x1080.", show_default="the reference's")
]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Overlap = Annotated[bool, Option("--overlap", help="If the lengths differ, score the common part.")]
Vmaf = Annotated[bool, Option("--vmaf", help="Also run VMAF and PSNR on the same pairs of frames.")]
VmafModels = Annotated[
    list[str] | None, Option("--vmaf-model", help="v0, neg, 4k, v1 or a full model name; may be repeated.")
]
FailAbove = Annotated[float | None, Option(metavar="JLD", help="Exit with 1 if a score is above this.")]
RefAs = Annotated[str, Option(help="Replace the reference's tags, as in matrix=bt709,range=full.", show_default=False)]
CodecName = Annotated[str, Option("--codec", help="x264, x265, svt-av1 or vp9.")]
Preset = Annotated[str | None, Option(help="The codec's speed preset.", show_default="medium; svt-av1 8; vp9 3")]
CodecOptions = Annotated[
    list[str] | None, Option("--codec-option", metavar="KEY=VALUE", help="An FFmpeg encoder option; may be repeated.")
]
MetricName = Annotated[str, Option("--metric", help="Decide by jld, or by vmaf for comparison.")]


def share(text: str | None) -> float | None:
    """`2%` or `0.02`."""
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError as error:
        raise JldError(f"tolerance {text!r} is not a share such as 2% or 0.02") from error


def check_gate(limit: float | None) -> None:
    if limit is not None and not 0 <= limit < math.inf:
        raise JldError(f"--fail-above {limit} is not a distance of 0 or more")
