"""From a place, known to a fraction of a pixel, to the whole-pixel crops of both files that show the same picture."""

from typing import NamedTuple

import numpy as np

from jldvideo.media.relation.place.register import CODE, WHOLE, Area, Overlay, overlap, spread, within

_MOST_TRIMMED = 0.06  # Of a side, to reach a line where both files have an edge between pixels.
_MOST_PADDING = 16  # Pixels.
# Of a bar in the reference, which blur would fill if it were thinner; and of one in the encode.
_THINNEST = np.array([[5.5], [1.5]])


class Axis(NamedTuple):
    """The rows, or the columns, of the reference and of the encode."""

    lengths: tuple[int, int]
    steps: tuple[int, int]  # Pixels to a chroma sample: a crop that starts between two moves the colours.


def snapped(axis: Axis, span: np.ndarray, shown: np.ndarray, slack: float) -> np.ndarray:
    """[[first, stop] of the reference, [first, stop] of the encode], in pixels.

    `span` is the encode's place on this axis, `shown` the part where both have picture, and `slack` an error that
    would hardly show; all are shares of the reference. Within that, the crops that tools make are preferred.
    """
    ref, dist = axis.lengths
    span, shown, slack = span * ref, shown * ref, max(slack * ref, 0.06)
    start, scale = span[0], (span[1] - span[0]) / dist
    if np.abs(span - [0, ref]).max() < min(1.5 * slack, 1) and np.abs(shown - span).max() < 1:
        start, scale = 0, ref / dist
    elif abs(scale - 1) * dist < max(3.5 * slack, 0.5):
        offsets = np.round(span.mean() - dist / 2) + np.array([0, -1, 1])
        prices = np.square((offsets + dist / 2 - span.mean()) / slack) + offsets % max(axis.steps)
        start, scale = offsets[prices.argmin()], 1
    edges = []
    for end, inward in enumerate((1, -1)):
        near = round((shown[end] - start) / scale)
        own = np.unique((near + inward * np.arange(-2, 3 + round(_MOST_TRIMMED * dist))).clip(0, dist))
        own = own.repeat(3)
        exact = start + own * scale
        other = (np.round(exact) + np.tile([0, -1, 1], len(own) // 3)).clip(0, ref)
        lost = inward * (other - shown[end])
        borders = (other == end * ref).astype(int) + (own == end * dist)
        prices = np.square((other - exact) / slack) + np.array([2, 1, 0])[borders] + 60 * lost.clip(min=0) / ref
        prices += np.square((lost + 0.5 * scale + slack).clip(max=0) / slack)
        # An odd start moves the chroma; harmlessly if the tool's own crop did the same.
        odd = (other % axis.steps[0] > 0) | (own % axis.steps[1] > 0)
        prices += odd * (borders < 2) * np.where((scale == 1) | end | borders, 0.5, 4)
        edges.append([other[prices.argmin()], own[prices.argmin()]])
    return np.array(edges, int).T


def without_bars(overlay: Overlay, place: Area, lengths: np.ndarray) -> Area:
    """The part of the reference that both frames cover, less any bars that lie over the picture in only one.

    `lengths` are the reference's rows and columns. Bars that both have are no difference, and stay.
    """
    common = overlap(WHOLE, place)
    shown = common.copy()
    for axis in (0, 1):
        depths = np.zeros((2, 2))
        areas = common, within(common, place)
        for side, own in enumerate((overlay.ref, overlay.dist)):
            # On the file's own lines, so that a bar's edge stays sharp.
            count = own.values.shape[1 + axis]
            first, stop = int(np.ceil(areas[side][axis, 0] * count - 0.25)), int(areas[side][axis, 1] * count + 0.25)
            if stop - first < 8:
                continue
            area = areas[side].copy()
            area[axis] = first / count, stop / count
            grid = np.roll([stop - first, 32], axis)
            lines = own.lines(axis, area)
            other = (overlay.dist, overlay.ref)[side].sample((within, spread)[side](area, place), grid)
            other = np.moveaxis(other, 1 + axis, 0)
            span = (spread(area, place) if side else area)[axis]
            for end, inward in enumerate((1, -1)):
                if depth := _bar_depth(lines[::inward], other[::inward]):
                    edge = span[end] + inward * depth * (span[1] - span[0]) / len(lines)
                    depths[side, end] = abs(edge - common[axis, end])
        depths *= depths * lengths[axis] >= _THINNEST
        for own, pair in zip((overlay.ref, overlay.dist), depths, strict=True):
            in_place = abs(place[axis] - WHOLE[axis]).max() * lengths[axis] < 1
            if in_place and pair.max() * lengths[axis] > _MOST_PADDING + 1:
                # A matte is centred, though one of its bars may hide in a dark picture. A blanked part is damage.
                flat = abs(own.lit[axis] - WHOLE[axis]).clip(min=pair)
                centred = (pair.max() - flat.min()) * lengths[axis] <= 4
                pair = np.where(pair, pair, pair.max()) * centred
            shown[axis] = np.clip(shown[axis], common[axis, 0] + pair[0], common[axis, 1] - pair[1])
    return shown


def _bar_depth(own: np.ndarray, other: np.ndarray) -> int:
    """How many of the first lines are a flat bar in `own`, and picture in `other`. Each is (lines, frames, cells)."""
    level = np.median(own[0])
    dist, ref = (np.abs(each - level).mean((1, 2))[: len(own) // 2] for each in (own, other))
    votes = np.cumsum(ref / 2 - dist - CODE / 2 * (ref > CODE))
    depth = int(votes.argmax()) + 1
    hidden, beyond = slice(max(depth - 3, 0), depth), slice(depth, depth + 3)
    # A soft copy of an edge that both have is no bar, nor is a dark part that the codec flattened.
    abrupt = depth < len(dist) and dist[beyond].mean() > 2.5 * dist[hidden].mean()
    least = (2 if abs(level) < CODE else 6) * CODE
    covers = ref[hidden].mean() > max(least, 0.6 * ref[beyond].mean()) if abrupt else False
    across = [max(depth - 2, 0), min(depth + 1, len(own) - 1)]
    other_step, own_step = (abs(each[across[1]] - each[across[0]]).mean() for each in (other, own))
    alone = other_step < 0.6 * own_step
    return depth if covers and alone and votes[depth - 1] > 0 and dist[:depth].mean() < 0.3 * ref[:depth].mean() else 0
