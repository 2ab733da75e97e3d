"""Where one set of pictures lies in another: an offset and a scale on each axis.

An area is [[top, bottom], [left, right]], in shares of a frame. A place is the area that the encode's whole frame
takes up in the reference's, and so may reach past 0 and 1. `ref` is the reference and `dist` the encode.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import Picture

Area = np.ndarray
WHOLE = np.array([[0.0, 1.0], [0.0, 1.0]])
CODE = 1 / 255
FINE = 320  # Cells along the longer side of the finest grid.
_BLUR = 0.7  # In cells. Enough that a grid's samples do not depend on where the pixels lay.
_STEPS, _PATCHES = 8, 16
_SEARCH_CELLS, _SEARCH_CUT = 24, 16


def within(area: Area, place: Area) -> Area:
    """`area` in shares of `place`."""
    return (area - place[:, :1]) / np.diff(place)


def spread(area: Area, place: Area) -> Area:
    """The inverse of `within`."""
    return place[:, :1] + area * np.diff(place)


def joining(ref: Area, dist: Area) -> Area:
    """The place that lays these areas of the two frames on each other."""
    return spread(within(WHOLE, dist), ref)


def overlap(*areas: Area) -> Area:
    return np.stack([np.max(areas, 0)[:, 0], np.min(areas, 0)[:, 1]], 1)


def shrunk(size: tuple[int, int], longest: int) -> tuple[int, int]:
    factor = math.ceil(max(size) / longest)
    return max(round(size[0] / factor), 1), max(round(size[1] / factor), 1)


@dataclass(frozen=True)
class Lumas:
    """Some frames of one file."""

    values: np.ndarray  # (frames, rows, columns)

    @classmethod
    def of(cls, pictures: Sequence[Picture], size: tuple[int, int]) -> Lumas:
        shrink = Shrinker(size)
        return cls(np.stack([shrink.luma(picture) for picture in pictures]))

    @cached_property
    def lit(self) -> Area:
        """What lies inside any flat borders, of whatever colour."""
        spans = []
        for lines in (self.values.transpose(1, 0, 2), self.values.transpose(2, 0, 1)):
            lines = lines[:, :, :: max(lines.shape[2] // 64, 1)]
            ends = []
            for inward in (lines, lines[::-1]):
                strays = np.abs(inward - np.median(inward[0], 1, keepdims=True)).mean((1, 2))
                # Coding noise leaks into bars in proportion to the picture beside them.
                ends.append(int(np.argmax(strays > max(1.5 * CODE, 0.15 * strays.mean()))) / len(lines))
            spans.append([ends[0], 1 - ends[1]] if sum(ends) < 0.9 else [0, 1])
        return np.array(spans, float)

    def sample(self, area: Area, grid: Iterable[int]) -> np.ndarray:
        down, across = map(_kernel, area, grid, self.values.shape[1:], strict=True)
        return down @ self.values @ across.T

    def lines(self, axis: int, area: Area, cells: int = 32) -> np.ndarray:
        """The rows (axis 0) or columns of `area` as they are, each in a few cells: (lines, frames, cells)."""
        lines = np.moveaxis(self.values, 1 + axis, 0)
        first, stop = np.round(area[axis] * len(lines)).astype(int)
        return lines[first:stop] @ _kernel(area[1 - axis], cells, lines.shape[2]).T


def _kernel(span: np.ndarray, cells: int, samples: int) -> np.ndarray:
    cell = (span[1] - span[0]) * samples / cells
    centres = (span[0] * samples + (np.arange(cells) + 0.5) * cell).clip(0, samples).astype(np.float32)
    away = np.square((np.arange(samples, dtype=np.float32) + 0.5 - centres[:, None]) / float(_BLUR * max(cell, 0.7)))
    weights = np.maximum(np.exp(-0.5 * np.minimum(away, 20)) - np.float32(1e-4), 0)
    return weights / weights.sum(1, keepdims=True)


@dataclass(frozen=True)
class Fit:
    """How well two sets of samples agree, and one Gauss-Newton step towards where they would agree best."""

    misfits: np.ndarray  # For each frame, what differs as a share of its contrast, in power. 2 is unrelated.
    move: Area  # Of the window's edges, as a share of the window.
    gain: float  # The share of the difference that the move would explain.
    slack: np.ndarray  # On each axis, the shift that would double the difference, as a share of the window.

    @property
    def misfit(self) -> float:
        return float(np.exp(np.log(self.misfits).mean()))


def _unpatched(error: np.ndarray) -> np.ndarray:
    """0 about a few large patches that differ far more than the rest, such as a logo or subtitles, and 1 elsewhere."""
    down, across = (_kernel(WHOLE[0], min(_PATCHES, length), length) for length in error.shape[1:])
    patches = down @ error @ across.T
    patches = np.abs(patches - np.median(patches, (1, 2), keepdims=True))
    odd = patches > np.maximum(12 * CODE, 12 * np.median(patches, (1, 2), keepdims=True))
    odd &= odd.mean((1, 2), keepdims=True) < 0.2
    if not odd.any():
        return np.ones_like(error)
    return ((down / down.sum(0)).T @ odd.astype(np.float32) @ (across / across.sum(0)) < 0.1).astype(np.float32)


def fit(ref: np.ndarray, dist: np.ndarray) -> Fit:
    """Brightness and contrast are left out, and a logo or a patch of damage has little say."""
    kept = _unpatched(dist - ref)
    weights = kept

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.einsum("fij,fij->f", values, weights) / totals)[:, None, None]

    for _ in range(2):
        totals = weights.sum((1, 2))
        ref, dist = ref - mean(ref), dist - mean(dist)
        power = mean(ref * ref) + CODE**2
        dist = dist * np.sqrt(power / (mean(dist * dist) + CODE**2))
        error = dist - ref
        usual = np.square((np.abs(error) * kept).mean((1, 2), keepdims=True)) * 1.57 + (0.05 * CODE) ** 2
        weights = kept / (4 * usual + error * error)
    both = ref + dist
    slopes = [(both[:, 2:, 1:-1] - both[:, :-2, 1:-1]) / 4, (both[:, 1:-1, 2:] - both[:, 1:-1, :-2]) / 4]
    error, weights, cells = error[:, 1:-1, 1:-1], weights[:, 1:-1, 1:-1], np.array(ref.shape[1:])
    # How far each row, and each column, follows the first and the last edge.
    down, across = (np.stack([1 - shares, shares]) for shares in ((np.arange(1, n - 1) + 0.5) / n for n in cells))
    pulls = [weights * slope for slope in slopes]
    rows, columns = np.einsum("fij,fij->i", pulls[0], slopes[0]), np.einsum("fij,fij->j", pulls[1], slopes[1])
    mixed = np.einsum("ai,ij,bj->ab", down, np.einsum("fij,fij->ij", pulls[0], slopes[1]), across)
    normal = np.block([[down * rows @ down.T, mixed], [mixed.T, across * columns @ across.T]])
    pull = np.r_[down @ np.einsum("fij,fij->i", pulls[0], error), across @ np.einsum("fij,fij->j", pulls[1], error)]
    left = float(np.einsum("fij,fij,fij->", weights, error, error)) + 1e-3 * error.size
    # Damped, so that an axis along which nothing changes stays where it is.
    move = np.linalg.solve(normal + np.eye(4) * (1e-4 * normal.trace() + 1e-3 * left), pull)
    slack = np.sqrt(left / (np.array([rows.sum(), columns.sum()]) + 1e-9)) / cells
    return Fit((usual / power).ravel(), move.reshape(2, 2) / cells[:, None], float(move @ pull) / left, slack)


@dataclass(frozen=True)
class Overlay:
    """Frames of the reference, and the frames of the encode that were made from them."""

    ref: Lumas
    dist: Lumas

    def window(self, *places: Area) -> Area:
        """Where both have picture, under each of `places`."""
        area = overlap(self.ref.lit, *(spread(self.dist.lit, place) for place in places))
        return spread(np.array([[0.02, 0.98]] * 2), area)

    def _grid(self, window: Area, place: Area, longest: int) -> np.ndarray | None:
        """No finer than either file's pixels. None if the window is too small to tell anything."""
        ref = np.diff(window).ravel() * self.ref.values.shape[1:]
        dist = np.diff(within(window, place)).ravel() * self.dist.values.shape[1:]
        if min(*ref, *dist) < 6 or np.diff(place).min() <= 0:
            return None
        coarser: np.ndarray = np.minimum(ref, dist)
        return coarser.clip(max=ref * longest / ref.max()).clip(min=6).astype(int)

    def fits(self, places: Sequence[Area], longest: int = FINE) -> list[Fit] | None:
        """Of each place, over one and the same part of the reference."""
        window = self.window(*places)
        if (grid := self._grid(window, places[0], longest)) is None:
            return None
        ref = self.ref.sample(window, grid)
        return [fit(ref, self.dist.sample(within(window, place), grid)) for place in places]

    def refined(self, place: Area, levels: Sequence[int]) -> tuple[Area, float]:
        """The best place near this one, from coarse grids to fine, and its misfit."""
        misfit = np.inf
        for longest in levels:
            window = self.window(place)
            if (grid := self._grid(window, place, longest)) is None:
                return place, np.inf
            ref = self.ref.sample(window, grid)
            for _ in range(_STEPS):
                found = fit(ref, self.dist.sample(within(window, place), grid))
                move = found.move.clip(-0.1, 0.1)
                place, misfit = joining(window + move * np.diff(window), within(window, place)), found.misfit
                if found.gain < 0.003:
                    break
        return place, misfit

    def searched(self) -> Area:
        """The roughly best of all places: each edge in turn may cut up to two thirds off either picture."""
        cells = _SEARCH_CELLS
        ref, dist = (_detail(each.sample(each.lit, (cells, cells))) for each in (self.ref, self.dist))
        spans, maps, covered, shares = _placements()
        lined = np.einsum("fyx,qyv,fvu->qxu", ref, maps, dist, optimize=["einsum_path", (0, 2), (0, 1)])
        products = lined.reshape(len(maps), -1) @ maps.reshape(len(maps), -1).T
        powers = [
            weights @ np.square(each).sum(0) @ weights.T + 1e-6
            for each, weights in ((ref, covered), (dist, maps.sum(1)))
        ]
        scores = products / np.sqrt(powers[0] * powers[1]) * np.outer(shares, shares)
        best = spans[list(np.unravel_index(scores.argmax(), scores.shape))]
        return joining(spread(best, self.ref.lit), self.dist.lit)


def _detail(samples: np.ndarray) -> np.ndarray:
    """Without broad gradients, which match anywhere, and without letting one bright spot decide."""
    broad = _kernel(WHOLE[0], samples.shape[1] // 4, samples.shape[1])
    smooth = (broad / broad.sum(0)).T @ broad
    detail = samples - smooth @ samples @ smooth.T
    return np.tanh(detail / (2 * detail.std((1, 2), keepdims=True) + CODE))


@cache
def _placements() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each way to lay one axis on the other: its span, the matrix that does it, the cells it covers, and its odds."""
    cells, cuts = _SEARCH_CELLS, np.arange(-_SEARCH_CUT, _SEARCH_CUT + 1)
    ends = np.stack(np.meshgrid(cuts, cuts), -1).reshape(-1, 2) / cells
    ends = ends[np.abs(ends).sum(1) <= 0.76]
    ref, dist = (WHOLE[0] + (sign * ends).clip(min=0) * [1, -1] for sign in (1, -1))
    spans = spread(within(WHOLE[:1], dist), ref)
    centres = within((np.arange(cells)[None] + 0.5) / cells, spans)
    covered = (centres > 0) & (centres < 1)
    away = np.abs((centres * cells - 0.5).clip(0, cells - 1)[:, :, None] - np.arange(cells))
    maps = (1 - away).clip(min=0) * covered[:, :, None]
    # A small part matches by chance more easily than the whole.
    shares = (np.diff(ref) * np.diff(dist)).ravel() ** 0.2
    return spans, *(each.astype(np.float32) for each in (maps, covered, shares))  # type: ignore[return-value]
