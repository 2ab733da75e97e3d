"""Frames that a program already holds: arrays, tensors, Pillow images or any sequence of them."""

from collections.abc import Generator, Iterable
from fractions import Fraction
from typing import Any

import av
import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.color import tagged
from jldvideo.media.picture.source import DEFAULT_RATE, OnPacket, StreamInfo, Timed, planar
from jldvideo.options import Overrides, check_size, parse_ratio, parse_values

_CHANNELS = (1, 3, 4)
# Networks and resampling overshoot a little, in a few places; values on another scale lie outside in many.
_OVERSHOOT, _MOST_OVERSHOOT, _STRAY_SHARE = 0.02, 0.5, 0.01


class ArraySource:
    rereadable = True

    def __init__(self, role: str, data: Any, overrides: Overrides) -> None:
        self.name = name = f"<{role}>"
        self.overrides = overrides
        self._option = "ref_as" if role == "reference" else "dist_as"
        still = self._is_one_picture(data)
        if not (hasattr(data, "__getitem__") or isinstance(data, Iterable) or still):
            raise JldError(f"{name}: a {type(data).__name__} is not a path, picture or sequence of frames")
        # A generator may fill one buffer again and again.
        self._items = [data] if still else data if hasattr(data, "__getitem__") else [_as_numpy(f).copy() for f in data]
        if not (count := len(self._items)):
            raise JldError(f"{name}: has no frames")
        if not overrides.values and self._pixels(0).dtype == np.uint16:
            self._check_depth(count)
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
            has_alpha=self._pixels(0).shape[2] == 4,
        )

    def frames(self, start_s: float = 0.0, on_packet: OnPacket = None) -> Generator[Timed]:
        for index in range(len(self._items)):
            if (time_s := float(index / self.info.rate)) >= start_s:
                yield time_s, self._frame(index)

    def _is_one_picture(self, data: Any) -> bool:
        shape = tuple(getattr(data, "shape", ()))
        if len(shape) != 3 or shape[2] in _CHANNELS:
            return len(shape) in (2, 3) or hasattr(data, "getbands")
        if self.overrides.axes:
            return self.overrides.axes == "chw"
        if shape[0] == 4 and np.ptp(_as_numpy(data[3])):
            raise JldError(
                f"{self.name}: shape {shape} could be four grey frames or one RGBA picture; "
                f"say which with {self._option}='axes=thw' or 'axes=chw'"
            )
        return shape[0] in _CHANNELS

    def _check_depth(self, count: int) -> None:
        """Read as 16 bits, 10-bit values are all but black, and would score well whatever they show."""
        top = 0
        for index in range(count):
            if (top := max(top, int(self._pixels(index)[..., :3].max()))) >= 2**14:
                return
        if top:
            white = next(2**bits - 1 for bits in (8, 10, 12, 14) if top < 2**bits)
            raise JldError(
                f"{self.name}: its uint16 values reach only {top}; name black and white, as in "
                f"{self._option}='values=0:{white}', or 'values=0:65535' if it is really that dark"
            )

    def _pixels(self, index: int) -> np.ndarray:
        """With channels last."""
        pixels = _as_numpy(self._items[index])
        if pixels.ndim == 2:
            return pixels[..., None]
        if pixels.ndim == 3 and (pixels.shape[2] in _CHANNELS or pixels.shape[0] in _CHANNELS):
            return pixels if pixels.shape[2] in _CHANNELS else pixels.transpose(1, 2, 0)
        raise JldError(
            f"{self.name}, frame {index}: shape {pixels.shape} is not (height, width, 3), (3, height, width) or "
            "(height, width)"
        )

    def _frame(self, index: int) -> av.VideoFrame:
        name, pixels = f"{self.name}, frame {index}", self._pixels(index)[..., :3]
        check_size(name, pixels.shape[1], pixels.shape[0])
        if self.overrides.values or pixels.dtype.kind == "f":
            pixels = self._scaled(name, pixels)
        elif pixels.dtype not in (np.uint8, np.uint16):
            raise JldError(f"{name}: values are {pixels.dtype}; use uint8, uint16, or floats in 0..1")
        rgb = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
        return planar(name, av.VideoFrame.from_ndarray(rgb, "rgb24" if rgb.dtype == np.uint8 else "rgb48le"))

    def _scaled(self, name: str, pixels: np.ndarray) -> np.ndarray:
        black, white = parse_values(self.overrides.values or "0:1")
        unit = (pixels.astype(np.float32) - black) / (white - black)
        beyond = np.abs(unit - 0.5) - 0.5
        strays = not self.overrides.values and np.mean(beyond > _OVERSHOOT) > _STRAY_SHARE
        if strays or not beyond.max() <= _MOST_OVERSHOOT:
            raise JldError(
                f"{name}: values must be in {black:g}..{white:g}; found {pixels.min():.3g} to {pixels.max():.3g}. Name "
                f"black and white, as in {self._option}='values=-1:1'; 'values=0:1' clips what overshoots"
            )
        return np.rint(unit.clip(0, 1) * 65535).astype(np.uint16)


def _as_numpy(item: Any) -> np.ndarray:
    if hasattr(item, "asnumpy"):  # decord
        item = item.asnumpy()
    elif hasattr(item, "detach"):  # torch
        item = (item.float() if item.is_floating_point() else item).detach().cpu().numpy()
    elif hasattr(item, "getbands") and item.mode not in ("RGBA", "I;16", "I", "F"):  # Pillow
        item = item.convert("RGB")
    return np.asarray(item)
