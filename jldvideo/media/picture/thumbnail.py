"""Small copies of a frame, cheap enough to make of every one."""

import math
from dataclasses import dataclass
from functools import lru_cache

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from jldvideo.media.picture.color import RED_AND_BLUE, levels
from jldvideo.media.picture.source import planes_of
from jldvideo.media.picture.view import Picture

CELL = 4  # Displayed pixels along a side of a luma cell.
CHROMA_CELL = 16
_SIGNATURE_CELLS = 1296


@dataclass(frozen=True, slots=True)
class Thumbnail:
    """In 0..1 whatever the file's range and depth, and on the display's grid whatever its size."""

    luma: np.ndarray
    chroma: np.ndarray  # (2, rows, columns)
    points: np.ndarray  # The luma of single pixels, two by two in each cell of the chroma.
    signature: np.ndarray  # Coarse luma, by which frames are paired.


class Shrinker:
    """Averages planes of one size down to another. Holds scaler state, so it belongs to one thread."""

    _WIDENED = 256  # From 8 bits to 16.

    def __init__(self, size: tuple[int, int], rows_per_cell: int | None = None) -> None:
        """With `rows_per_cell`, rows beyond that many are skipped."""
        self._rows_per_cell = rows_per_cell
        self.size = (max(size[0], 1), max(size[1], 1))
        self._scaler = VideoReformatter()

    def __call__(self, plane: np.ndarray, depth: int) -> np.ndarray:
        """As 16 bits."""
        if self._rows_per_cell and (step := len(plane) // (self.size[1] * self._rows_per_cell)) > 1:
            plane = plane[step // 2 :: step]
        if plane.shape == self.size[::-1]:  # FFmpeg would widen it by 257 instead.
            return plane.astype(np.uint16) * np.uint16(self._WIDENED if depth == 8 else 1)
        frame = av.VideoFrame.from_numpy_buffer(plane, "gray" if depth == 8 else "gray16le")
        small = self._scaler.reformat(frame, *self.size, "gray16le", interpolation=Interpolation.AREA, threads=1)
        return planes_of(small)[0]

    def unit(self, picture: Picture, number: int) -> np.ndarray:
        """One of the picture's planes, less its zero and over its span."""
        zero, span = (float(values[number]) for values in levels(picture.color))
        gain = self._WIDENED if picture.color.depth == 8 else 1
        small = self(picture.planes[number], picture.color.depth).astype(np.float32)
        small -= zero * gain
        small *= 1 / (span * gain)
        return small

    def luma(self, picture: Picture) -> np.ndarray:
        if picture.color.model != "rgb":
            return self.unit(picture, 0)
        red, blue = RED_AND_BLUE[picture.color.matrix or "bt709"]
        return self.unit(picture, 0) * (1 - red - blue) + self.unit(picture, 1) * blue + self.unit(picture, 2) * red

    def chroma(self, picture: Picture) -> np.ndarray:
        if picture.color.model == "gray":
            return np.zeros((2, *self.size[::-1]), np.float32)
        chroma = np.stack([self.unit(picture, 1), self.unit(picture, 2)])
        if picture.color.model == "rgb":
            red, blue = RED_AND_BLUE[picture.color.matrix or "bt709"]
            chroma = (chroma - self.luma(picture)) / np.array([[[2 - 2 * blue]], [[2 - 2 * red]]], np.float32)
        return chroma


class _Picker(Shrinker):
    """Takes single pixels, at phases that change from each to the next, so that no comb can slip between them."""

    _WIDENED = 1

    def __call__(self, plane: np.ndarray, depth: int) -> np.ndarray:
        return plane[_spread(self.size[1], len(plane))].take(_spread(self.size[0], plane.shape[1]), 1)


@lru_cache(maxsize=64)
def _spread(count: int, length: int) -> np.ndarray:
    steps = np.arange(count)
    return ((steps + (5 * steps % 8 + 0.5) / 8) * (length / count)).astype(int)


class Thumbnailer:
    def __init__(self, size: tuple[int, int]) -> None:
        width, height = size
        self._luma = Shrinker((width // CELL, height // CELL))
        self._chroma = Shrinker((width // CHROMA_CELL, height // CHROMA_CELL), rows_per_cell=max(2, 2400 // height))
        self._points = _Picker((2 * self._chroma.size[0], 2 * self._chroma.size[1]))
        self._step = max(1, round(math.sqrt(width * height / _SIGNATURE_CELLS) / CELL))
        self._step = min(self._step, *self._luma.size)

    def __call__(self, picture: Picture) -> Thumbnail:
        luma, step = self._luma.luma(picture), self._step
        rows, columns = luma.shape[0] // step, luma.shape[1] // step
        strips = luma[: rows * step].reshape(rows, step, -1).sum(1)[:, : columns * step]
        signature = strips.reshape(-1, step) @ np.full(step, 1 / step**2, np.float32)
        return Thumbnail(luma, self._chroma.chroma(picture), self._points.luma(picture), signature)
