"""The shapes at which two files are shown, and a pixel aspect that one of them lacks."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.relation.witnesses import Views

_SCREENS = (4 / 3, 16 / 9)
_BLOCK, _MOST_ROUNDING = 16, 0.08


def _aspect(view: View) -> float:
    width, height = view.shown_size
    return width / height


def stretch(views: Views) -> float:
    """By what share one shape would have to be stretched to match the other."""
    ratio = _aspect(views[1]) / _aspect(views[0])
    return max(ratio, 1 / ratio) - 1


def same_shape(views: Views) -> bool:
    """But for rounding a scaled size to even numbers."""
    (width, height), gaps = min(view.size for view in views), abs(np.subtract(views[0].size, views[1].size))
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
    # Many references with square pixels do not say so; the encode must give cause to think otherwise.
    stored = reference.source.info.width / reference.source.info.height
    if not stated[0] and (exact or (_screen(stored / ratio) and _screen(stored) != _SCREENS[1])):
        aspect = distorted.source.info.pixel_aspect if exact else Fraction(1 / ratio).limit_denominator(100)
        return replace(reference, pixel_aspect=aspect), distorted
    if not stated[1]:
        return reference, replace(distorted, pixel_aspect=reference.source.info.pixel_aspect if exact else needed)
    raise different_shapes(views, f"sar={needed.numerator}/{needed.denominator}")


def _screen(aspect: float) -> float | None:
    return next((each for each in _SCREENS if abs(aspect / each - 1) < 0.03), None)


def different_shapes(views: Views, aspect: str = "sar=N/D") -> JldError:
    shapes = ["{:.0f}x{:.0f}".format(*view.shown_size) for view in views]
    return JldError(
        f"{views[1].source.name}: is shown at {shapes[1]} and {views[0].source.name} at {shapes[0]}, and no crop or "
        f"bars explain the different shapes. If a tag is wrong, give {aspect} or rotation=DEGREES with --dist-as"
        ", or the reference's with --ref-as"
    )
