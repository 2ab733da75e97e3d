"""Finding the part of each picture that both files show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.relation.place.crops import Axis, snapped, without_bars
from jldvideo.media.relation.place.register import (
    CODE,
    FINE,
    WHOLE,
    Area,
    Lumas,
    Overlay,
    fit,
    joining,
    shrunk,
)
from jldvideo.media.relation.place.shape import is_rounding, stretch
from jldvideo.media.relation.witnesses import Views, Witness, seen_by

ALIKE = 0.25  # Pictures with a larger misfit prove nothing about each other.
_GLANCE, _WORKING = 160, 1024  # The longer side of the copies that are checked, and of those that are measured.
_FAR, _CLEARLY, _A_LITTLE, _NO_WORSE = 0.3, 0.8, 0.95, 1.02  # One place's misfit over another's.
_SLACK = 0.35  # An edge that is off by this share of `Fit.slack` adds 4% to the misfit.
_LEAST_SHOWN = 0.2


class Finding(NamedTuple):
    views: Views
    notes: Sequence[str] = ()
    sure: bool = True  # False where the frames are too unlike to tell anything.


def in_doubt(views: Views, witnesses: Sequence[Witness]) -> bool:
    """A quick look at whether the common area could lie elsewhere. For an ordinary pair this is all that is done."""
    size = shrunk(min(view.size for view in views), max(_GLANCE, max(views[0].size) // 8))
    if min(size) < 8:
        return False
    sides = list(zip(*seen_by(views, witnesses), strict=True))
    ref, dist = (Lumas.of(pictures, size).values for pictures in sides)
    found = fit(ref, dist)
    pixels = np.abs(found.move).max(1) * views[0].size[::-1]
    return found.misfit > 0.1 or (found.gain > 0.02 and pixels.max() > 0.2) or _edge_differs(ref, dist)


def _edge_differs(ref: np.ndarray, dist: np.ndarray) -> bool:
    """As it would under a bar, even one that is thinner than these copies' lines."""
    error = dist - ref
    for lines in (error.mean((0, 1)), error.mean((0, 2))):
        strays = np.abs(lines - np.median(lines))
        if strays[[0, -1]].max() > 1.5 * CODE + 4 * np.median(strays):
            return True
    return False


def common_area(views: Views, witnesses: Sequence[Witness]) -> Finding:
    """The views with the crops that the witnesses bear out, and a note on any displacement that no crop explains."""
    whole = replace(views[0], crop=None), replace(views[1], crop=None)
    sides = zip(*seen_by(whole, witnesses), strict=True)
    overlay = Overlay(*(Lumas.of(side, shrunk(view.size, _WORKING)) for view, side in zip(whole, sides, strict=True)))
    rough, misfit = best_place(overlay, [place_of(views), *guesses(whole, overlay), overlay.searched()])
    place = overlay.refined(rough, [FINE])[0]
    if misfit > ALIKE or not (fits := overlay.fits([place])):
        return Finding(views, sure=False)
    lengths = np.array([view.size[::-1] for view in whole]).T
    slack = _SLACK * fits[0].slack * np.diff(overlay.window(place)).ravel()
    if _is_displaced(overlay, place, slack, lengths):
        if (note := _displacement_note(place, lengths[:, :1])) and _is_steadily_better(overlay, place):
            return Finding(whole, [note])
        place = WHOLE
    shown = without_bars(overlay, place, lengths[:, 0])
    steps = list(zip(*map(_chroma_steps, whole), strict=True))
    down, across = (snapped(Axis(lengths[n], steps[n]), place[n], shown[n], slack[n]) for n in (0, 1))
    if min(np.diff(down).min(), np.diff(across).min()) < 8:
        return Finding(views, sure=False)
    found = _cropped(whole[0], down[0], across[0]), _cropped(whole[1], down[1], across[1])
    return _chosen(overlay, found, views, whole)


def _chosen(overlay: Overlay, found: Views, standing: Views, whole: Views) -> Finding:
    place = place_of(found)
    if is_rounding(whole) and not np.allclose(place, WHOLE):
        # Two files of almost one size are more often cropped than scaled.
        unscaled = found[0].size == found[1].size and whole[0].size != whole[1].size
        if not (_is_better(overlay, place, WHOLE, _A_LITTLE) if unscaled else _is_steadily_better(overlay, place)):
            partly = np.count_nonzero(_ratios(overlay, place, WHOLE)[0] < _FAR) > 1
            note = "In a part of the title the encode's picture is shifted or rescaled. That counts as damage."
            return Finding(standing if np.allclose(place_of(standing), WHOLE) else whole, [note] if partly else [])
    if np.allclose(place, place_of(standing)):
        # Bars that some frames showed are still there when others are too dark to show them.
        return Finding(min(standing, found, key=lambda views: np.prod(views[0].size)))
    ratios = _ratios(overlay, place, place_of(standing))[0]
    enough = _NO_WORSE if _steps_of(found) < _steps_of(standing) else _A_LITTLE
    return Finding(found if standing == whole or np.median(ratios) < enough else standing)


def _steps_of(views: Views) -> int:
    """The crops and scalings that it takes to explain the encode."""
    return sum(bool(view.crop) for view in views) + int(np.not_equal(views[0].size, views[1].size).sum())


def _ratios(overlay: Overlay, place: Area, rival: Area) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the misfit of `place` over that of `rival`; and the rival's own."""
    if not (fits := overlay.fits([place, rival])):
        return np.zeros(1), np.ones(1)
    return fits[0].misfits / fits[1].misfits, fits[1].misfits


def _is_better(overlay: Overlay, place: Area, rival: Area, enough: float) -> bool:
    """By `enough` on most frames, and worse on none of those that the rival fits best."""
    ratios, misfits = _ratios(overlay, place, rival)
    return bool(np.median(ratios) < enough and ratios[misfits <= np.median(misfits)].max() < 1)


def _is_steadily_better(overlay: Overlay, place: Area) -> bool:
    """Than the whole. A starved encode that lags behind a slow zoom is displaced too, but not alike throughout."""
    if _is_better(overlay, place, WHOLE, _FAR):
        return True
    halfway = _ratios(overlay, place, (place + WHOLE) / 2)[0]
    return _is_better(overlay, place, WHOLE, _CLEARLY) and bool(halfway.max() < 1)


def _is_displaced(overlay: Overlay, place: Area, slack: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the encode has the reference's whole frame, only moved in it, or stretched by a careless scaler."""
    inward: np.ndarray = (place - WHOLE) * [1, -1] * lengths[:, :1]
    play: np.ndarray = (2.5 * slack * lengths[:, 0]).clip(min=0.5)
    if (abs(inward.sum(1)) < play).all():
        return True
    scale = lengths[:, :1] / lengths[:, 1:]
    unscaled = np.allclose(np.diff(place) * scale, 1, atol=0.5 / lengths.max())
    if unscaled or inward.max() > 1.5 or (inward < -2 * scale).any():
        return False
    for axis, end in np.argwhere(inward < -0.5).tolist():
        ref, dist = (each.lines(axis, WHOLE)[-end].mean() for each in (overlay.ref, overlay.dist))
        if abs(dist - ref) > 0.15 * ref:
            return False  # Padding has run into the outermost line.
    return True


def _displacement_note(place: Area, lengths: np.ndarray) -> str | None:
    moved = (WHOLE - place) * lengths
    ways = zip(moved.mean(1)[::-1], ("right", "down"), ("left", "up"), strict=True)
    parts = [f"{abs(round(by, 1)):g} {plus if by > 0 else minus}" for by, plus, minus in ways if abs(by) >= 0.25]
    if np.abs(np.diff(moved)).max() > max(0.5, np.abs(moved).max() / 2):
        return f"The encode's picture is stretched, by up to {np.abs(moved).max():.1f} pixels. That counts as damage."
    return (
        f"The encode's picture is shifted, in pixels, {' and '.join(parts)}. That counts as damage." if parts else None
    )


def guesses(views: Views, overlay: Overlay) -> list[Area]:
    """What tools usually do: scale the whole or the part inside bars; or crop or pad, about the centre or a corner."""
    extent = np.array(views[1].size[::-1])[:, None] / np.array(views[0].size[::-1])[:, None]
    unscaled = [WHOLE * extent + (1 - extent) / 2, WHOLE * extent] if np.abs(np.log(extent)).min() < 0.2 else []
    return [WHOLE, joining(overlay.ref.lit, overlay.dist.lit), *unscaled]


def best_place(overlay: Overlay, starts: Sequence[Area]) -> tuple[Area, float]:
    """Roughly, and with its misfit. An earlier start wins a tie, as on a repeating pattern."""
    best = starts[0], np.inf
    tried: list[Area] = []
    for start in starts:
        if all(np.abs(start - other).max() > 0.015 for other in tried):
            place, misfit = overlay.refined(start, [32, 96])
            tried += [start, place] if misfit < ALIKE else [start]
            large = np.diff(overlay.window(place)).prod() > 0.1 * np.diff(overlay.ref.lit).prod()
            if large and misfit < 0.8 * best[1]:
                best = place, misfit
    return best


def place_of(views: Views) -> Area:
    return joining(*map(_area, views))


def _area(view: View) -> Area:
    info = view.source.info
    left, top, width, height = view.crop or (0, 0, *view.size)
    return np.array([[top, top + height], [left, left + width]]) / [[info.height], [info.width]]


def _cropped(view: View, rows: Sequence[int], columns: Sequence[int]) -> View:
    box = int(columns[0]), int(rows[0]), int(columns[1] - columns[0]), int(rows[1] - rows[0])
    return view if box[2:] == view.size else replace(view, crop=box)


def inside_bars(views: Views, overlay: Overlay) -> Views:
    """A guess, for files that have no frames in common near their starts: one has bars."""
    first, second = (
        _cropped(view, *np.round(lumas.lit * np.array(view.size[::-1])[:, None] / 2) * 2)
        for view, lumas in zip(views, (overlay.ref, overlay.dist), strict=True)
    )
    return min([views, (first, views[1]), (views[0], second)], key=stretch)


def centre_cut(views: Views) -> Views:
    """The last guess: the encode is the middle of the reference."""
    (width, height), shown = views[0].size, np.divide(views[1].shown_size, views[0].shown_size)
    lost = np.round((1 - shown / shown.max()) * [width, height] / 4) * 2
    return _cropped(views[0], (lost[1], height - lost[1]), (lost[0], width - lost[0])), views[1]


def _chroma_steps(view: View) -> list[int]:
    planes = view.first_picture().planes
    return [round(full / own) for full, own in zip(planes[0].shape, planes[-1].shape, strict=True)]


def check_shown(views: Views, witnesses: Sequence[Witness]) -> None:
    if views[0].crop and np.diff(_area(views[0])).prod() < _LEAST_SHOWN:
        whole = replace(views[0], crop=None)
        lit = Lumas.of([whole.again(ref) for ref, _ in witnesses], shrunk(whole.size, _GLANCE)).lit
        if np.diff(_area(views[0])).prod() < _LEAST_SHOWN * np.diff(lit).prod():
            raise JldError(f"{views[1].source.name}: shows under a fifth of the picture of {whole.source.name}")
