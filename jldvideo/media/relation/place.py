"""Finding the part of each picture that both files show."""

from contextlib import closing
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import Picture, View
from jldvideo.results import Box

_ROUNDING_PIXELS, _ROUNDING_SHARE = 2, 0.01  # Encoders round sizes to even numbers or to blocks.
_MOST_PADDING = 63
_DARK = 4 / 255
_LOOKS, _LOOK_EVERY, _LOOK_FOR_S = 10, 4, 30


def common_picture(reference: View, distorted: View) -> tuple[View, View]:
    """Crop bars or padding that only one file has. Pictures of different shapes are never stretched."""
    views = (reference, distorted)
    candidates = [views] if _same_shape(*views) else []
    unscaled = reference.size != distorted.size and all(
        abs(a - b) <= _MOST_PADDING for a, b in zip(reference.size, distorted.size, strict=True)
    )
    if candidates and not unscaled and not _one_has_a_frame(*views):
        return views
    looks = [_look(view) for view in views]
    for side, (view, other) in enumerate((views, views[::-1])):
        padded = unscaled and all(a >= b for a, b in zip(view.size, other.size, strict=True))
        for box in (_inside_bars(view, other, looks[side]), (0, 0, *other.size) if padded else None):
            if box and box[2:] != view.size and _same_shape(cropped := replace(view, crop=box), other):
                candidates.append((other, cropped) if side else (cropped, other))
    if not candidates:
        shapes = ["{:.0f}x{:.0f}".format(*view.shown_size) for view in views]
        raise JldError(
            f"{distorted.source.name}: is shown at {shapes[1]} and {reference.source.name} at {shapes[0]}, "
            "and no bars explain the different shapes. If a tag is wrong, give sar=N/D or rotation=DEGREES "
            "with --dist-as or --ref-as"
        )
    return min(candidates, key=lambda pair: _mismatch(pair, looks))


def _aspect(view: View) -> float:
    width, height = view.shown_size
    return width / height


def _same_shape(one: View, other: View) -> bool:
    slack = max(_ROUNDING_SHARE, _ROUNDING_PIXELS / min(*one.size, *other.size))
    return abs(_aspect(one) / _aspect(other) - 1) <= slack


def _luma(picture: Picture, view: View) -> np.ndarray:
    return Shrinker(view.size).luma(picture)


def _look(view: View) -> np.ndarray:
    """The mean of some early frames that are not black."""
    with closing(view.pictures()) as pictures:
        early = islice(takewhile(lambda picture: picture.time_s < _LOOK_FOR_S, pictures), 0, None, _LOOK_EVERY)
        lit = (luma for luma in (_luma(picture, view) for picture in early) if luma.mean() > 2 * _DARK)
        total, count = np.zeros(view.size[::-1], np.float32), 0
        for luma in islice(lit, _LOOKS):
            total, count = total + luma, count + 1
    return total / max(count, 1)


def _lit_box(luma: np.ndarray) -> Box | None:
    spans = []
    for profile in (luma.mean(0), luma.mean(1)):
        # Coding noise leaks into bars in proportion to the picture beside them.
        lit = np.flatnonzero(profile > max(_DARK, 0.15 * profile.mean()))
        if not len(lit):
            return None
        spans.append((int(lit[0]), int(lit[-1] - lit[0]) + 1))
    return spans[0][0], spans[1][0], spans[0][1], spans[1][1]


def _one_has_a_frame(*views: View) -> bool:
    """Bars on all four sides leave the shape unchanged, so the first frames are checked for them."""
    side = 64
    boxes = [_lit_box(Shrinker((side, side)).luma(view.first_picture())) for view in views]
    return bool(boxes[0] and boxes[1] and min(abs(boxes[0][i] - boxes[1][i]) for i in (2, 3)) >= 2)


def _inside_bars(view: View, other: View, look: np.ndarray) -> Box | None:
    """The part of `view` with the shape of `other`, if all that lies outside it is dark."""
    lit = _lit_box(look)
    if lit and lit[2:] != view.size and _same_shape(replace(view, crop=lit), other):
        unscaled = all(abs(a - b) <= _ROUNDING_PIXELS for a, b in zip(lit[2:], other.size, strict=True))
        if not unscaled or lit[2:] == other.size:
            return lit
    # The picture's own edges are dark: take the bars to be centred, on even rows and columns as encoders put them.
    (width, height), ratio = view.size, _aspect(other) / _aspect(view)
    inner = (width, round(height / ratio)) if ratio > 1 else (round(width * ratio), height)
    box = ((width - inner[0]) // 4 * 2, (height - inner[1]) // 4 * 2, *inner)
    slack = _ROUNDING_PIXELS
    if lit and any(lit[i] < box[i] - slack or lit[i] + lit[i + 2] > box[i] + box[i + 2] + slack for i in (0, 1)):
        return None
    return box


def _mismatch(views: tuple[View, View], looks: list[np.ndarray]) -> float:
    size = (min(view.size[0] for view in views), min(view.size[1] for view in views))
    scaled = []
    for view, look in zip(views, looks, strict=True):
        left, top, width, height = view.crop or (0, 0, *view.size)
        part = (look[top : top + height, left : left + width].clip(0, 1) * 65535).astype(np.uint16)
        scaled.append(Shrinker(size)(part, 16).astype(np.float32))
    return float(np.square(scaled[0] - scaled[1]).mean())
