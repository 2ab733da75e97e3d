"""Finding the part of each picture that both files show."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.relation.crops import Axis, snapped, without_bars
from jldvideo.media.relation.register import (
    CODE,
    FINE,
    WHOLE,
    Area,
    Lumas,
    Overlay,
    fit,
    joining,
    shrunk,
    spread,
)
from jldvideo.media.relation.witnesses import Views, Witness, seen_by

ALIKE = 0.25  # Pictures with a larger misfit prove nothing about each other.
_GLANCE, _WORKING = 160, 1024  # The longer side of the copies that are checked, and of those that are measured.
_CLEARLY, _A_LITTLE = 0.8, 0.95  # Of the misfit: to crop at all, and to correct a crop.
_LEAST_SHOWN = 0.2
_SCREENS = (4 / 3, 16 / 9)
_BLOCK, _MOST_ROUNDING = 16, 0.08


def in_doubt(views: Views, witnesses: Sequence[Witness]) -> bool:
    """A quick look at whether the common area could lie elsewhere. For an ordinary pair this is all that is done."""
    size = shrunk(min(view.size for view in views), _GLANCE)
    if min(size) < 8:
        return False
    sides = list(zip(*seen_by(views, witnesses), strict=True))
    theirs, ours = (Lumas.of(pictures, size).values for pictures in sides)
    found = fit(theirs, ours)
    pixels = np.abs(found.move).max(1) * views[0].size[::-1]
    return found.misfit > 0.1 or (found.gain > 0.05 and pixels.max() > 0.2) or _edge_differs(theirs, ours)


def _edge_differs(theirs: np.ndarray, ours: np.ndarray) -> bool:
    """As it would under a bar, even one that is thinner than these copies' lines."""
    error = ours - theirs
    error -= error.mean((1, 2), keepdims=True)
    for lines in (error.mean((0, 1)), error.mean((0, 2))):
        if np.abs(lines[[0, -1]]).max() > 2 * CODE + 4 * np.median(np.abs(lines)):
            return True
    return False


def common_area(views: Views, witnesses: Sequence[Witness]) -> tuple[Views, list[str]]:
    """The views with the crops that the witnesses bear out, and a note if the encode is merely displaced."""
    whole = replace(views[0], crop=None), replace(views[1], crop=None)
    sides = zip(*seen_by(whole, witnesses), strict=True)
    overlay = Overlay(*(Lumas.of(side, shrunk(view.size, _WORKING)) for view, side in zip(whole, sides, strict=True)))
    standing = place_of(views)
    rough, misfit = best_place(overlay, [standing, *guesses(whole, overlay), overlay.searched()])
    place = overlay.refined(rough, [FINE])[0]
    if misfit > ALIKE or not (fits := overlay.fits([place])):
        return views, []
    lengths = np.array([view.size[::-1] for view in whole]).T
    slack = 0.2 * fits[0].slack * np.diff(overlay.window(place)).ravel()
    if shift := _displacement(place, slack, lengths):
        if max(map(abs, shift)) >= 0.25 and _is_better(overlay, place, WHOLE, _CLEARLY):
            return whole, [_shift_note(*shift)]
        place = WHOLE
    shown = without_bars(overlay, place, lengths[:, 0])
    steps = np.array([_chroma_steps(view) for view in whole]).T
    down, across = (snapped(Axis(lengths[n], steps[n]), place[n], shown[n], slack[n]) for n in (0, 1))
    if min(np.diff(down).min(), np.diff(across).min()) < 8:
        return views, []
    found = _cropped(whole[0], down[0], across[0]), _cropped(whole[1], down[1], across[1])
    place = place_of(found)
    if is_rounding(whole) and not np.allclose(place, WHOLE):
        # Two files of almost one size are more often cropped than scaled.
        enough = _A_LITTLE if found[0].size == found[1].size and whole[0].size != whole[1].size else _CLEARLY
        if not _is_better(overlay, place, WHOLE, enough):
            return (views if np.allclose(standing, WHOLE) else whole), []
    if np.allclose(place, standing):
        # Bars that some frames showed are still there when others are too dark to show them.
        return min(views, found, key=lambda pair: np.prod(pair[0].size)), []
    return (found if views == whole or _is_better(overlay, place, standing, _A_LITTLE) else views), []


def _is_better(overlay: Overlay, place: Area, rival: Area, enough: float) -> bool:
    """By `enough` on most frames, and worse on none that the rival fits."""
    if not (fits := overlay.fits([place, rival])):
        return True
    ratios = fits[0].misfits / fits[1].misfits
    fitted = fits[1].misfits <= np.median(fits[1].misfits)
    return bool(np.median(ratios) < enough and ratios[fitted].max() < 1)


def guesses(views: Views, overlay: Overlay) -> list[Area]:
    """What tools usually do: scale the whole or the part inside bars; or crop or pad, about the centre or a corner."""
    extent = np.array(views[1].size[::-1])[:, None] / np.array(views[0].size[::-1])[:, None]
    unscaled = [WHOLE * extent + (1 - extent) / 2, WHOLE * extent] if np.abs(np.log(extent)).min() < 0.2 else []
    return [WHOLE, joining(overlay.theirs.lit, overlay.ours.lit), *unscaled]


def best_place(overlay: Overlay, starts: Sequence[Area]) -> tuple[Area, float]:
    """Roughly, and with its misfit. An earlier start wins a tie, as on a repeating pattern."""
    best = starts[0], np.inf
    tried: list[Area] = []
    for start in starts:
        if all(np.abs(start - other).max() > 0.015 for other in tried):
            place, misfit = overlay.refined(start, [32, 96])
            tried += [start, place] if misfit < ALIKE else [start]
            if (
                misfit < 0.8 * best[1]
                and np.diff(overlay.window(place)).prod() > 0.1 * np.diff(overlay.theirs.lit).prod()
            ):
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
    """A guess, for files that have no frames in common near their starts."""
    first, second = (
        _cropped(view, *np.round(lumas.lit * np.array(view.size[::-1])[:, None] / 2) * 2)
        for view, lumas in zip(views, (overlay.theirs, overlay.ours), strict=True)
    )
    return min([views, (first, views[1]), (views[0], second)], key=stretch)


def _chroma_steps(view: View) -> list[int]:
    planes = view.first_picture().planes
    return [round(full / own) for full, own in zip(planes[0].shape, planes[-1].shape, strict=True)]


def _displacement(place: Area, slack: np.ndarray, lengths: np.ndarray) -> tuple[float, float] | None:
    """Down and right, in pixels, if the encode's frame is as large as the reference's but lies aside."""
    moved = (WHOLE - place) * lengths[:, :1]
    as_large = np.abs(np.diff(moved)).ravel() < np.maximum(4 * slack * lengths[:, 0], 0.5)
    return tuple(moved.mean(1)) if as_large.all() else None


def _shift_note(down: float, right: float) -> str:
    ways = ((right, "right", "left"), (down, "down", "up"))
    parts = [f"{abs(round(by, 1)):g} {plus if by > 0 else minus}" for by, plus, minus in ways if abs(by) >= 0.15]
    return f"The encode's picture is shifted, in pixels, {' and '.join(parts)}. That counts as damage."


def _aspect(view: View) -> float:
    width, height = view.shown_size
    return width / height


def stretch(views: Views) -> float:
    """By what share one shape would have to be stretched to match the other."""
    ratio = _aspect(views[1]) / _aspect(views[0])
    return max(ratio, 1 / ratio) - 1


def same_shape(views: Views) -> bool:
    """But for rounding a scaled size to even numbers."""
    (width, height), gaps = min(view.size for view in views), np.abs(np.subtract(views[0].size, views[1].size))
    return stretch(views) <= 1.1 / width + 1.1 / height and not 0 < gaps.max() <= _BLOCK


def is_rounding(views: Views) -> bool:
    """Whether the shapes differ by no more than rounding a scaled size to whole blocks would cause."""
    return stretch(views) <= min(_BLOCK / min(*views[0].size, *views[1].size), _MOST_ROUNDING)


def with_aspect(views: Views) -> Views:
    """A missing pixel aspect is the one that gives the common area one shape. One that is stated stands."""
    reference, distorted = views = replace(views[0], pixel_aspect=None), replace(views[1], pixel_aspect=None)
    stated = [view.source.info.states_aspect for view in views]
    anamorphic = any(view.source.info.pixel_aspect != 1 for view in views) and not all(stated)
    if stretch(views) <= 0.01 or (is_rounding(views) and not anamorphic):
        return views
    ratio = _aspect(reference) / _aspect(distorted)
    # The encode's stored rows and pixel aspect may well be the reference's own.
    exact = reference.size == distorted.size
    needed = distorted.source.info.pixel_aspect * Fraction(ratio).limit_denominator(1000 if exact else 100)
    if not stated[1]:
        return reference, replace(distorted, pixel_aspect=reference.source.info.pixel_aspect if exact else needed)
    # Many references with square pixels do not say so; the encode must give cause to think otherwise.
    stored = reference.source.info.width / reference.source.info.height
    if not stated[0] and (exact or (_screen(stored / ratio) and _screen(stored) != _SCREENS[1])):
        aspect = distorted.source.info.pixel_aspect if exact else Fraction(1 / ratio).limit_denominator(100)
        return replace(reference, pixel_aspect=aspect), distorted
    raise different_shapes(views, f"sar={needed.numerator}/{needed.denominator}")


def _screen(aspect: float) -> float | None:
    return next((each for each in _SCREENS if abs(aspect / each - 1) < 0.03), None)


def check_shown(views: Views, witnesses: Sequence[Witness]) -> None:
    if views[0].crop and np.diff(_area(views[0])).prod() < _LEAST_SHOWN:
        whole = replace(views[0], crop=None)
        lit = Lumas.of([whole.again(theirs) for theirs, _ in witnesses], shrunk(whole.size, _GLANCE)).lit
        if np.diff(_area(views[0])).prod() < _LEAST_SHOWN * np.diff(spread(WHOLE, lit)).prod():
            raise JldError(f"{views[1].source.name}: shows under a fifth of the picture of {whole.source.name}")


def different_shapes(views: Views, aspect: str = "sar=N/D") -> JldError:
    shapes = ["{:.0f}x{:.0f}".format(*view.shown_size) for view in views]
    return JldError(
        f"{views[1].source.name}: is shown at {shapes[1]} and {views[0].source.name} at {shapes[0]}, and no crop or "
        f"bars explain the different shapes. If a tag is wrong, give {aspect} or rotation=DEGREES with --dist-as"
        ", or the reference's with --ref-as"
    )
