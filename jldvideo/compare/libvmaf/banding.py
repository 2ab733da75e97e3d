"""The banding that an encode adds: libvmaf's CAMBI, on the few frames where a quick look expects the most."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jldvideo.compare.layout import Layout
from jldvideo.compare.libvmaf.run import Libvmaf
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.picture.color import RED_AND_BLUE, Color
from jldvideo.media.picture.source import planes_of
from jldvideo.media.picture.view import Picture
from jldvideo.results import Banding, Box
from jldvideo.sampling.prescreen import coverage

_LOOKS_PER_S = 6
_FRAMES = 3  # That CAMBI is run on, at most.
_APART_S = 0.5
_NOTHING = 0.1  # In CAMBI, whose scale runs to 24.
_RUN = 8  # Pixels of a row that make one cell.
_CAMBI_PER_STEP = 80  # Fitted on 320 frames of the test clips and their encodes; the correlation is 0.99.
_SIDES = 216, 4096  # libvmaf takes pictures whose longer side is within these.


def _within(picture: Picture, area: Box, size: tuple[int, int]) -> tuple[slice, slice]:
    """The rows and columns of the picture that lie in `area` of a display of this size."""
    rows, columns = (
        slice(area[axis] * length // size[axis], -(-(area[axis] + area[axis + 2]) * length // size[axis]))
        for axis, length in zip((1, 0), picture.planes[0].shape, strict=True)
    )
    return rows, columns


def risk(luma: np.ndarray, color: Color) -> np.ndarray:
    """A coarse map whose mean is about the plane's CAMBI: flat places that are one small step from others nearby."""
    skip, width = max(sum(luma.shape) // 250, 2), (luma.shape[1] - 1) // _RUN * _RUN
    rows, below = luma[:-1:skip, : width + 1], luma[1::skip, :width]
    if color.depth > 10:
        rows, below = rows >> color.depth - 10, below >> color.depth - 10
    here, beside = rows[:, :-1], rows[:, 1:]
    same = np.ascontiguousarray((here == beside) & (here == below))
    flat = np.bitwise_count(same.view(np.uint64)) >= 6
    steps = np.zeros((max(len(flat), 1), max(flat.shape[1], 1)), np.float32)
    if not flat.any():
        return steps
    values = rows[:, _RUN // 2 : width : _RUN].astype(np.int16) << max(10 - color.depth, 0)
    # CAMBI's model of a display: the brighter the place, the larger a step must be, in ten bits, to be seen.
    unseen = 0 if color.transfer == "pq" else np.maximum(values - 51, 0) // 127
    least: np.ndarray = np.where(flat, unseen, 4)
    for distance in (2, 6):
        for axis, reach in enumerate((distance, max(round(distance * skip / _RUN), 1))):
            value, low, count = (each.swapaxes(0, axis) for each in (values, least, steps))
            step = abs(value[reach:] - value[:-reach])
            seen = (step <= 4) & (step > low[reach:]) & (step > low[:-reach])
            count[reach:] += seen
            count[:-reach] += seen
    return steps * (_CAMBI_PER_STEP / 8)


@dataclass(frozen=True)
class _Suspect:
    added: float
    reference: Picture
    distorted: Picture
    risks: np.ndarray


class BandingWatch:
    """Takes every pair of one encode, on the scanning thread, and keeps the frames most at risk."""

    def __init__(self, layout: Layout) -> None:
        self._area, self._size = layout.bars.picture, layout.size
        self._suspects: list[_Suspect] = []
        self._looks = -1

    def add(self, pair: Pair) -> None:
        reference, distorted = pair.reference.picture, pair.distorted.picture
        if pair.held or (looks := int(reference.time_s * _LOOKS_PER_S + 0.05)) == self._looks:
            return
        self._looks = looks
        rivals = [each for each in self._suspects if reference.time_s - each.reference.time_s < _APART_S]
        rivals = rivals or self._suspects[_FRAMES - 1 :]
        risks = self._risk(distorted)
        if risks.mean() <= max([_NOTHING, *(each.added for each in rivals)]):
            return
        added = float(risks.mean() - self._risk(reference).mean())
        if all(added > each.added for each in rivals):
            kept = [each for each in self._suspects if not rivals or each is not rivals[0]]
            kept.append(_Suspect(added, reference, distorted, risks))
            self._suspects = sorted(kept, key=lambda each: -each.added)

    def _risk(self, picture: Picture) -> np.ndarray:
        return risk(picture.planes[0][_within(picture, self._area, self._size)], picture.color)

    def finish(self, name: str) -> Banding:
        """Any thread may call it, once the scan is over."""
        found = Banding(0.0)
        for each in self._suspects:
            # The quick look is seldom out by half, and under 1 there is no banding to tell apart.
            if found.frame is None or 1.5 * each.added > max(found.added, 1):
                added = max(self._cambi(name, each.distorted) - self._cambi(name, each.reference), 0.0)
                if found.frame is None or added > found.added:
                    where = round(each.reference.time_s, 3), each.reference.index, self._box(each.risks)
                    found = Banding(round(added, 3), *where)
        return found

    def _cambi(self, name: str, picture: Picture) -> float:
        """At the file's own size and depth, since scaling would blur the steps, and a change of range add some."""
        color, (rows, columns) = picture.color, _within(picture, self._area, self._size)
        luma = picture.planes[0] if color.model != "rgb" else _luma_of(picture)
        luma = luma[rows, columns]
        if max(luma.shape) < _SIDES[0]:
            luma = np.pad(luma, [(0, -(-_SIDES[0] * n // max(luma.shape)) - n) for n in luma.shape], "symmetric")
        skip = -(-max(luma.shape) // _SIDES[1])
        luma = luma[::skip, ::skip]
        if color.depth > 10:
            luma = luma >> color.depth - 10
        elif color.depth == 9:
            luma = luma << 1
        frame = av.VideoFrame(luma.shape[1], luma.shape[0], "yuv420p" if color.depth == 8 else "yuv420p10le")
        planes_of(frame)[0][:] = luma
        options = {"model": "", "feature": "name=cambi" + ":eotf=pq" * (color.transfer == "pq"), "n_threads": "0"}
        with closing(Libvmaf(name, "CAMBI", options)) as libvmaf:
            libvmaf.push(frame, frame)
            (values,) = libvmaf.finish()
        return float(next(iter(values.values())))

    def _box(self, risks: np.ndarray) -> Box:
        """The third of the picture, each way, that is most at risk."""
        thirds = np.linspace(0, 1, 7)
        cells = coverage(thirds, len(risks)) @ risks @ coverage(thirds, risks.shape[1]).T
        row, column = np.unravel_index(sliding_window_view(cells, (2, 2)).sum((2, 3)).argmax(), (5, 5))
        left, top, width, height = self._area
        return left + int(column) * width // 6, top + int(row) * height // 6, width // 3, height // 3


def most_banding(parts: Iterable[Banding | None]) -> Banding | None:
    return max(filter(None, parts), key=lambda each: (each.added, each.frame is not None), default=None)


def _luma_of(picture: Picture) -> np.ndarray:
    """Of RGB, in the same code values."""
    red, blue = RED_AND_BLUE[picture.color.matrix or "bt709"]
    return (
        np.tensordot(np.array([1 - red - blue, blue, red], np.float32), picture.planes, 1)
        .round()
        .astype(picture.planes[0].dtype)
    )
