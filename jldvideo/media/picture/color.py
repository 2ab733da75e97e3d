"""What a frame's sample values mean, and the matrix that takes them to RGB."""

from dataclasses import dataclass, replace
from functools import cache

import av
import numpy as np

from jldvideo.options import Overrides

# The code points of ITU-T H.273. Where a name has two, the first is the one that is written.
MATRICES = {1: "bt709", 4: "fcc", 6: "bt601", 5: "bt601", 7: "smpte240m", 9: "bt2020"}
RANGES = {1: "limited", 2: "full"}
TRANSFERS = {1: "sdr", 16: "pq", 18: "hlg"}
GAMUTS = {1: "standard", 9: "bt2020", 12: "p3", 11: "p3"}
UNSPECIFIED = (0, 2, 3)
RED_AND_BLUE = {
    "bt601": (0.299, 0.114),
    "bt709": (0.2126, 0.0722),
    "bt2020": (0.2627, 0.0593),
    "fcc": (0.30, 0.11),
    "smpte240m": (0.212, 0.087),
}


@dataclass(frozen=True)
class Color:
    """None stands for an untagged property, until `over` fills it."""

    model: str  # yuv, rgb or gray
    depth: int
    matrix: str | None = None
    range: str | None = None
    transfer: str | None = None
    gamut: str | None = None

    def over(self, fallback: Color) -> Color:
        return replace(
            self,
            matrix=self.matrix or fallback.matrix,
            range=self.range or fallback.range,
            transfer=self.transfer or fallback.transfer,
            gamut=self.gamut or fallback.gamut,
        )


def code_point(table: dict[int, str], name: str | None) -> int:
    return next(code for code, known in table.items() if known == name)


def tagged(frame: av.VideoFrame, overrides: Overrides) -> Color:
    """The tags of a planar frame, with the user's overrides on top."""
    layout = frame.format
    model = "rgb" if layout.is_rgb else "gray" if len(layout.components) < 3 else "yuv"
    matrix = None
    if model == "yuv" and frame.colorspace not in UNSPECIFIED:
        matrix = MATRICES.get(frame.colorspace, f"H.273 matrix {frame.colorspace}")
    full = model == "rgb" or layout.name.startswith("yuvj")
    transfer = None if frame.color_trc in UNSPECIFIED else TRANSFERS.get(frame.color_trc, "sdr")
    primaries = frame.color_primaries
    gamut = None if primaries in UNSPECIFIED else GAMUTS.get(primaries, "standard")
    return Color(
        model,
        layout.components[0].bits,
        overrides.matrix or matrix,
        overrides.range or ("full" if full else RANGES.get(frame.color_range)),
        overrides.transfer or transfer,
        overrides.gamut or gamut,
    )


def customary(color: Color, width: int, height: int) -> Color:
    """What players assume of an untagged picture of this size; the rule is mpv's."""
    hdr = color.transfer in ("pq", "hlg")
    matrix = "bt2020" if hdr else "bt709" if width >= 1280 or height > 576 else "bt601"
    levels = "full" if color.model == "gray" else "limited"
    return replace(color, matrix=matrix, range=levels, transfer="sdr", gamut="bt2020" if hdr else "standard")


@cache
def levels(color: Color) -> tuple[np.ndarray, np.ndarray]:
    """Each plane's zero and span, in sample values."""
    step, top = 2 ** (color.depth - 8), 2**color.depth - 1
    full = color.range == "full"
    luma = (0, top) if full else (16 * step, 219 * step)
    chroma = (128 * step, top if full else 224 * step)
    planes = {"yuv": [luma, chroma, chroma], "rgb": [luma] * 3, "gray": [luma]}[color.model]
    zero, span = np.array(planes, np.float32).T
    return zero, span


@cache
def to_rgb(color: Color) -> np.ndarray:
    """The (3, planes) matrix from samples, less their zero, to RGB in 0..1."""
    if color.model == "yuv":
        assert color.matrix is not None
        red, blue = RED_AND_BLUE[color.matrix]
        green = 1 - red - blue
        from_cr, from_cb = 2 * (1 - red), 2 * (1 - blue)
        matrix = [[1, 0, from_cr], [1, -from_cb * blue / green, -from_cr * red / green], [1, from_cb, 0]]
    else:
        # FFmpeg's planar RGB is stored green, blue, red.
        matrix = [[0, 0, 1], [1, 0, 0], [0, 1, 0]] if color.model == "rgb" else [[1], [1], [1]]
    return (np.array(matrix) / levels(color)[1]).astype(np.float32)


def scaler_coding(side: str, color: Color) -> str:
    """The options that tell FFmpeg's scale filter of its `in` or `out` side."""
    matrix = f":{side}_color_matrix={color.matrix}" if color.model == "yuv" else ""
    return f"{side}_range={color.range}{matrix}"
