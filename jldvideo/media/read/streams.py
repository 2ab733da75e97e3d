"""Finding the real video stream, and what it says about itself."""

import re
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from jldvideo.errors import JldError
from jldvideo.media.picture.color import tagged
from jldvideo.media.picture.filters import Chain
from jldvideo.media.picture.source import DEFAULT_RATE, Filter, StreamInfo, planar
from jldvideo.options import Overrides, parse_ratio

_DECORATION = Disposition.attached_pic | Disposition.timed_thumbnails
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg would draw a text file as a video.
_BOTTOM_FIRST = (3, 5)  # AV_FIELD_BB and AV_FIELD_BT
# By the signs of the display matrix's upper left corner.
_UPRIGHT: dict[tuple[int, ...], tuple[Filter, ...]] = {
    (1, 0, 0, 1): (),
    (-1, 0, 0, 1): (("hflip", ""),),
    (1, 0, 0, -1): (("vflip", ""),),
    (-1, 0, 0, -1): (("hflip", ""), ("vflip", "")),
    (0, 1, -1, 0): (("transpose", "clock"),),
    (0, -1, 1, 0): (("transpose", "cclock"),),
    (0, 1, 1, 0): (("transpose", "cclock_flip"),),
    (0, -1, -1, 0): (("transpose", "clock_flip"),),
}
_CLOCKWISE = {"0": (1, 0, 0, 1), "90": (0, 1, -1, 0), "180": (-1, 0, 0, -1), "270": (0, -1, 1, 0)}


def main_stream(name: str, container: InputContainer) -> av.VideoStream:
    """The moving picture, rather than cover art or a thumbnail track."""
    streams = [s for s in container.streams.video if not s.disposition & _DECORATION]
    if not streams:
        raise JldError(f"{name}: has no video stream")
    streams = [s for s in streams if s.codec_context is not None]
    if not streams:
        raise JldError(f"{name}: its video codec has no decoder in PyAV; convert it to a lossless format first")
    if streams[0].codec_context.name in _TEXT_CODECS:
        raise JldError(f"{name}: is a text file, not a video or picture")
    longest_s = max(_own_duration(s) or 0 for s in streams)

    def rank(stream: av.VideoStream) -> tuple[bool, int]:
        moving = stream.frames != 1 and (_own_duration(stream) or longest_s) >= longest_s / 2
        return moving, stream.codec_context.width * stream.codec_context.height

    return max(streams, key=rank)


def _own_duration(stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3])
    return None


def _indexed_frames(stream: av.VideoStream) -> int | None:
    """An unfragmented MP4 lists every frame, so its length and bitrate are facts. Other headers only make claims."""
    indexed = "mp4" in stream.container.format.name and 0 < stream.frames == len(stream.index_entries)
    return stream.frames if indexed else None


def _upright(name: str, frame: av.VideoFrame, overrides: Overrides) -> tuple[Filter, ...]:
    if overrides.rotation:
        return _UPRIGHT[_CLOCKWISE[overrides.rotation]]
    # PyAV frees the name of an ICC profile twice if it lists one among the side data.
    (plain,) = Chain(frame, [("sidedata", "mode=delete:type=ICC_PROFILE")]).push(frame)
    matrix = plain.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    signs = tuple(np.sign(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]).tolist())
    if signs not in _UPRIGHT:
        raise JldError(f"{name}: is rotated by {frame.rotation} degrees; only right angles are supported")
    return _UPRIGHT[signs]


def describe(name: str, stream: av.VideoStream, opening: list[av.VideoFrame], overrides: Overrides) -> StreamInfo:
    """From the stream's header and its first frame, or first two where it `may_be_still`."""
    container, first = stream.container, opening[0]
    assert isinstance(container, InputContainer)
    upright = _upright(name, first, overrides)
    width, height = first.width, first.height
    aspect = parse_ratio("sar", overrides.sar) if overrides.sar else _fraction(stream.sample_aspect_ratio or 1)
    if upright and upright[0][0] == "transpose":
        width, height, aspect = height, width, 1 / aspect
    rate = _fraction(stream.guessed_rate or stream.average_rate or DEFAULT_RATE)
    scan = "progressive"
    if first.interlaced_frame:
        bottom = stream.codec_context.field_order in _BOTTOM_FIRST or stream.codec_context.name == "dvvideo"
        scan = "bff" if bottom else "tff"
        if stream.average_rate and abs(rate / _fraction(stream.average_rate) - 2) < 0.02:
            rate /= 2  # The guess counted fields.
    duration_s = _own_duration(stream) or (container.duration / av.time_base if container.duration else None)
    if overrides.rate:
        stated, rate = rate, parse_ratio("rate", overrides.rate)
        duration_s = duration_s and float(duration_s * stated / rate)
    return StreamInfo(
        width=width,
        height=height,
        pixel_aspect=aspect,
        upright=upright,
        color=tagged(planar(name, first), overrides),
        rate=rate,
        timed=bool(overrides.rate) or not (_holds_pictures(container) or first.pts is None),
        duration_s=duration_s,
        states_aspect=bool(overrides.sar or stream.sample_aspect_ratio) or _holds_pictures(container),
        still=len(opening) == 1 and may_be_still(container),
        scan=overrides.scan or scan,
        has_alpha=any(component.is_alpha for component in first.format.components),
        codec=stream.codec_context.codec.canonical_name,
        indexed_frames=_indexed_frames(stream),
        indexed_kbps=stream.codec_context.bit_rate / 1000
        if _indexed_frames(stream) and stream.codec_context.bit_rate and not overrides.rate
        else None,
    )


def _fraction(ratio: Any) -> Fraction:
    """PyAV 19 has a rational type of its own."""
    return Fraction(ratio.numerator, ratio.denominator)


def _holds_pictures(container: InputContainer) -> bool:
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def may_be_still(container: InputContainer) -> bool:
    heif = "mif1" in container.metadata.get("compatible_brands", "")
    return _holds_pictures(container) or container.format.name == "gif" or heif
