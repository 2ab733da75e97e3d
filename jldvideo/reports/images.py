"""Heat maps as pictures and as video."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from jldvideo.media.picture.source import reformatted

# From black through purple and orange to pale yellow: lighter is worse, also for colour-blind readers.
_STOPS = np.array([(0, 0, 0), (70, 15, 105), (175, 45, 95), (245, 130, 25), (255, 250, 170)])
_COLORS = np.stack([np.interp(range(256), np.linspace(0, 255, len(_STOPS)), part) for part in _STOPS.T], 1)
_HEAT = (_COLORS * 0.75).astype(np.uint8)
_MILLISECOND = Fraction(1, 1000)


def overlay(picture: np.ndarray, heat: np.ndarray, hottest: float) -> np.ndarray:
    """The heat over a dim grey copy of the picture."""
    steps = (heat * (255 / max(hottest, 1e-9))).clip(0, 255).astype(np.uint8)
    return _HEAT.take(steps, 0) + np.repeat(picture[..., 1] // 4, 3).reshape(picture.shape)


def encoded(picture: np.ndarray, kind: str, most_width: int | None = None) -> bytes:
    """RGB as `png` or `jpeg`."""
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
    scale = min(1, (most_width or frame.width) / max(frame.width, frame.height * 16 / 9 if most_width else 0))
    codec = av.CodecContext.create("png" if kind == "png" else "mjpeg", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
    codec.pix_fmt, codec.time_base = "rgb24" if kind == "png" else "yuvj444p", _MILLISECOND
    codec.options = {"pred": "paeth"} if kind == "png" else {"qmin": "4", "qmax": "4"}
    frame = reformatted(frame, width=codec.width, height=codec.height, format=codec.pix_fmt, interpolation="AREA")
    return b"".join(bytes(packet) for packet in [*codec.encode(frame), *codec.encode(None)])


class VideoWriter:
    def __init__(self, path: Path) -> None:
        self._container = av.open(f"file:{path.absolute()}", "w")
        self._stream = self._container.add_stream("libx264", options={"crf": "16", "preset": "veryfast"})
        self._last = -1

    def add(self, picture: np.ndarray, time_s: float) -> None:
        context = self._stream.codec_context
        height, width = (length // 2 * 2 for length in picture.shape[:2])
        if not context.is_open:
            context.width, context.height, context.time_base = width, height, _MILLISECOND
            # BT.709, in limited range.
            context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture[:height, :width]), "rgb24")
        frame = reformatted(frame, format="yuv420p", dst_colorspace="ITU709")
        frame.time_base = _MILLISECOND
        frame.pts = self._last = max(round(time_s / _MILLISECOND), self._last + 1)
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            if self._stream.codec_context.is_open:
                self._container.mux(self._stream.encode())
