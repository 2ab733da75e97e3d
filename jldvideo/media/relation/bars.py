"""Black bars that both files share. They are coded perfectly for nothing, and would water down the score."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from jldvideo.media.picture.thumbnail import CELL, Shrinker
from jldvideo.media.picture.view import View
from jldvideo.results import Box

_LIT, _DAMAGED = 6 / 219, 12 / 219  # Above black; and between the files, in a cell.
_EDGE_SHARE = 0.25  # Of a line, to be lit at the picture's edge; a logo on black is no picture.
_THINNEST = 8  # Pixels.
_RINGING = 16  # Pixels into a bar.
_LOOKS = (0.5, 0.25, 0.75)
_FARTHEST_UNSOUGHT_S = 4


@dataclass(frozen=True)
class Bars:
    picture: Box  # What lies between them, on the display.
    certain: bool = False  # A frame was lit to every edge, so there are none.
    differ: bool = False  # The encode shows something else in them, so they are scored too.


def bars_of(view: View, size: tuple[int, int]) -> Bars:
    """As a few frames of the reference suggest. Most titles are lit to their edges from the first, and cost nothing."""
    whole, shrinker = (0, 0, *size), Shrinker(size)
    if _reaches_edges(Shrinker((size[0] // CELL, size[1] // CELL)).luma(view.first_picture())):
        return Bars(whole, certain=True)
    peak, duration_s = shrinker.luma(view.first_picture()), view.source.info.duration_s
    if not getattr(view.source, "seekable", False):
        duration_s = min(duration_s or _FARTHEST_UNSOUGHT_S, _FARTHEST_UNSOUGHT_S)
    for share in () if view.source.info.still else _LOOKS:
        with closing(view.pictures(share * (duration_s or 0))) as pictures:
            if picture := next(pictures, None):
                np.maximum(peak, shrinker.luma(picture), out=peak)
        if _reaches_edges(peak) or _picture_in(peak, 1) != whole:
            break
    return Bars(_picture_in(peak, 1), certain=_reaches_edges(peak))


def _reaches_edges(luma: np.ndarray) -> bool:
    return all((line > _LIT).mean() >= _EDGE_SHARE / 2 for line in (luma[0], luma[-1], luma[:, 0], luma[:, -1]))


def _picture_in(peak: np.ndarray, cell: int) -> Box:
    """From the brightest that each cell has been. A bar ends in a straight edge; a dark picture fades out."""
    spans = []
    for shares in ((peak > _LIT).mean(0), (peak > _LIT).mean(1)):
        bars = []
        for lines in (shares, shares[::-1]):
            edge = int((lines >= max(_EDGE_SHARE, 0.6 * lines.max())).argmax())
            inside = lines[edge : edge + 2].max()
            sharp = edge * cell >= _THINNEST and lines[max(edge - (4 if cell == 1 else 2), 0)] < inside / 4
            bars.append(edge if sharp and lines[:edge].max() < inside and np.median(lines[:edge]) < 0.05 else 0)
        spans.append((bars[0] * cell, (len(shares) - sum(bars)) * cell))
    (left, width), (top, height) = spans
    small = min(width, height) < min(peak.shape) * cell / 4
    return (0, 0, peak.shape[1] * cell, peak.shape[0] * cell) if small else (left, top, width, height)


class BarWatch:
    """Checks on every pair's thumbnails, on the scanning thread, what a few frames suggested."""

    def __init__(self, bars: Bars, size: tuple[int, int]) -> None:
        self._bars, self._size = bars, size
        self._peak, self._difference = np.zeros((2, max(size[1] // CELL, 1), max(size[0] // CELL, 1)), np.float32)

    def add(self, reference: np.ndarray, distorted: np.ndarray) -> None:
        if not self._bars.certain:
            np.maximum(self._peak, reference, out=self._peak)
            np.maximum(self._difference, abs(distorted - reference), out=self._difference)

    def found(self) -> Bars:
        if self._bars.certain:
            return self._bars
        assumed, peak, difference = self._bars.picture, self._peak.copy(), self._difference.copy()
        if assumed[2:] != self._size:
            peak[_cells(assumed, 0)] = 1
        seen = _picture_in(peak, CELL)
        gap = max(abs(one - other) for one, other in zip(seen, assumed, strict=True))
        picture = assumed if gap <= 2 * _THINNEST else seen
        if seen[2:] == (peak.shape[1] * CELL, peak.shape[0] * CELL) and picture != assumed:
            picture = (0, 0, *self._size)
        difference[_cells(picture, _RINGING)] = 0
        return replace(self._bars, picture=picture, differ=bool(difference.max() > _DAMAGED))


def _cells(box: Box, margin: int) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(at - margin, 0) // CELL, (at + n + margin) // CELL + 1) for at, n in (box[1::2], box[::2])
    )
    return rows, columns
