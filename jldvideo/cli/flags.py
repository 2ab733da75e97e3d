"""Options that several commands share, so that they are named and explained alike."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from jldvideo.errors import JldError

# The groups of `--help`.
gating = partial(Option, rich_help_panel="Gates and CI")
sampling = partial(Option, rich_help_panel="How much is scored")
reading = partial(Option, rich_help_panel="How files are read")
encoding = partial(Option, rich_help_panel="Encoding")
model = partial(Option, rich_help_panel="Model and hardware")

Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
FailAbove = Annotated[float | None, gating(metavar="JLD", help="Exit with 1 if a score is above this, such as 0.05.")]
FailWorst = Annotated[float | None, gating(metavar="JLD", help="Likewise if any one second is, such as 0.1.")]
FailBanding = Annotated[float | None, gating(metavar="CAMBI", help="Likewise if more banding is added, such as 5.")]
JUnit = Annotated[Path | None, gating("--junit", metavar="FILE.xml", help="Write JUnit XML, with a case an encode.")]
Summary = Annotated[Path | None, gating("--summary", metavar="FILE.md", help="Write a summary in Markdown.")]
Vmaf = Annotated[bool, Option("--vmaf", help="Also run VMAF and PSNR on the same pairs of frames.")]
VmafModels = Annotated[
    list[str] | None, Option("--vmaf-model", metavar="NAME", help="v0, neg, 4k, v1 or a full name; may be repeated.")
]
MetricName = Annotated[str, Option("--metric", metavar="NAME", help="Decide by jld, or by vmaf for comparison.")]
Display = Annotated[
    str | None,
    Option(metavar="SIZE", help="Compare at this size, such as 1080p or 1920x1080.", show_default="the reference's"),
]

Exact = Annotated[bool, sampling("--exact", help="Score every tile, rather than a sample.")]
Skim = Annotated[bool, sampling("--skim", help="For long titles: read only random stretches, to 5% by default.")]
PaperProtocol = Annotated[
    bool, sampling("--paper-protocol", help="Score 8 clips of 16 frames at 1080p, as the JLD paper does.")
]
Tolerance = Annotated[
    str | None,
    sampling(metavar="SHARE", help="Sample until the 95% interval is this close.", show_default="2%"),
]
Seed = Annotated[int, sampling(metavar="N", help="The same seed gives the same sample.")]

Overlap = Annotated[bool, reading("--overlap", help="If the lengths differ, score the common part.")]
Align = Annotated[str, reading(metavar="MODE", help="auto checks the pairing by the pictures; none pairs by index.")]
RefAs = Annotated[
    str,
    reading(metavar="TAGS", help="Replace the reference's tags, as in matrix=bt709,range=full.", show_default=False),
]

CodecName = Annotated[
    str | None,
    encoding("--codec", metavar="NAME", help="x264, x265, svt-av1 or vp9.", show_default="x264; x265 for HDR"),
]
PerShot = Annotated[bool, encoding(help="Give each shot the CRF that spends the bits best.")]
EncodeCommand = Annotated[
    str | None,
    encoding(
        metavar="TEMPLATE", help="Your own encoder's command, with {input}, {output}, {crf}, {width} and {height}."
    ),
]
Preset = Annotated[
    str | None, encoding(metavar="NAME", help="The codec's speed preset.", show_default="medium; svt-av1 8; vp9 3")
]
CodecOptions = Annotated[
    list[str] | None, encoding("--codec-option", metavar="KEY=VALUE", help="An FFmpeg encoder option; may be repeated.")
]

LensName = Annotated[str, model("--lens", metavar="NAME", help="dinov2, a lens that you fitted, or a lens file.")]
VariantName = Annotated[
    str | None,
    model(
        "--variant",
        metavar="NAME",
        help="pyramid, full, fast, lin, raw or tubelet.",
        show_default="pyramid; full for pictures",
    ),
]
Weights = Annotated[str | None, model(metavar="DIR", help="Read the encoder's weights here, not from the hub.")]
Device = Annotated[str, model(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]


def share(text: str | None) -> float | None:
    """`2%` or `0.02`."""
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError as error:
        raise JldError(f"tolerance {text!r} is not a share such as 2% or 0.02") from error
