"""Frames that a program already holds: arrays, tensors, Pillow images or any sequence of them."""

from collections.abc import Generator
from fractions import Fraction
from typing import Any

import av
import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.color import tagged
from jldvideo.media.picture.source import DEFAULT_RATE, OnPacket, StreamInfo, Timed, planar
from jldvideo.options import Overrides, check_size, parse_ratio

_CHANNELS = (1, 3, 4)


class ArraySource:
    rereadable = True

    def __init__(self, name: str, data: Any, overrides: Overrides) -> None:
        self.name = name
        self.overrides = overrides
        still = _is_one_picture(data)
        try:
            self._items = [data] if still else data if hasattr(data, "__getitem__") else list(data)
            count = len(self._items)
        except TypeError as error:
            raise JldError(f"{name}: a {type(data).__name__} is not a path, picture or sequence of frames") from error
        if not count:
            raise JldError(f"{name}: has no frames")
        first = self.first_frame = self._frame(0)
        rate = parse_ratio("rate", overrides.rate) if overrides.rate else DEFAULT_RATE
        self.info = StreamInfo(
            width=first.width,
            height=first.height,
            pixel_aspect=parse_ratio("sar", overrides.sar) if overrides.sar else Fraction(1),
            upright=(),
            color=tagged(first, overrides),
            rate=rate,
            timed=bool(overrides.rate),
            duration_s=float(count / rate),
            still=still,
            has_alpha=_channels_last(name, _as_numpy(self._items[0])).shape[2] == 4,
        )

    def frames(self, start_s: float = 0.0, on_packet: OnPacket = None) -> Generator[Timed]:
        for index in range(len(self._items)):
            if (time_s := float(index / self.info.rate)) >= start_s:
                yield time_s, self._frame(index)

    def _frame(self, index: int) -> av.VideoFrame:
        name = f"{self.name}, frame {index}"
        pixels = _channels_last(name, _as_numpy(self._items[index]))
        check_size(name, pixels.shape[1], pixels.shape[0])
        if pixels.dtype.kind == "f":
            # Networks overshoot a little; 0..255 or -1..1 would be scored wrongly.
            if not (pixels.min() >= -0.5 and pixels.max() <= 1.5):
                raise JldError(f"{name}: floats must be in 0..1; found {pixels.min():.3g} to {pixels.max():.3g}")
            pixels = np.rint(pixels.astype(np.float32).clip(0, 1) * 65535).astype(np.uint16)
        elif pixels.dtype not in (np.uint8, np.uint16):
            raise JldError(f"{name}: values are {pixels.dtype}; use uint8, uint16, or floats in 0..1")
        rgb = np.ascontiguousarray(np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3)))
        return planar(name, av.VideoFrame.from_ndarray(rgb, "rgb24" if rgb.dtype == np.uint8 else "rgb48le"))


def _is_one_picture(data: Any) -> bool:
    if hasattr(data, "getbands"):
        return True
    shape = tuple(getattr(data, "shape", ()))
    return len(shape) == 2 or (len(shape) == 3 and (shape[0] in _CHANNELS or shape[2] in _CHANNELS))


def _as_numpy(item: Any) -> np.ndarray:
    if hasattr(item, "asnumpy"):  # decord
        item = item.asnumpy()
    elif hasattr(item, "detach"):  # torch
        item = (item.float() if item.is_floating_point() else item).detach().cpu().numpy()
    elif hasattr(item, "getbands") and item.mode not in ("RGBA", "I;16", "I", "F"):  # Pillow
        item = item.convert("RGB")
    return np.asarray(item)


def _channels_last(name: str, pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels[..., None]
    if pixels.ndim == 3 and pixels.shape[2] in _CHANNELS:
        return pixels
    if pixels.ndim == 3 and pixels.shape[0] in _CHANNELS:
        return pixels.transpose(1, 2, 0)
    raise JldError(f"{name}: shape {pixels.shape} is not (height, width, 3), (3, height, width) or (height, width)")
