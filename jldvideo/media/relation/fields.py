"""Bringing an interlaced file and a progressive one to the same pictures."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice

import numpy as np

from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import View

_FRAMES, _COLUMNS = 48, 240


def common_scan(reference: View, distorted: View) -> tuple[View, View]:
    views = (reference, distorted)
    interlaced = [view.source.info.scan != "progressive" for view in views]
    if all(interlaced) and reference.size[1] == distorted.size[1]:
        return views  # Field meets field as stored.
    first, second = (
        _deinterlaced(view, other) if has_fields else view
        for view, other, has_fields in zip(views, views[::-1], interlaced, strict=True)
    )
    return first, second


def _deinterlaced(view: View, other: View) -> View:
    if other.rate > 1.5 * view.rate:
        return replace(view, deinterlace="send_field")
    smooth = replace(view, deinterlace="send_frame")
    return view if view.size[1] == other.size[1] and _keeps_fields(view, smooth, other) else smooth


def _keeps_fields(woven: View, smooth: View, other: View) -> bool:
    """Many transcodes lose the interlaced flag and keep the combing; deinterlacing one side would then add error."""
    shrink = [Shrinker((min(_COLUMNS, woven.size[0]), woven.size[1])) for _ in range(3)]
    shared = combing = 0.0
    energies = np.zeros(3)
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(view.pictures())) for view in (woven, smooth, other)]
        for pictures in islice(zip(*streams, strict=False), _FRAMES):
            combs = [np.diff(each.luma(picture), 2, 0) for each, picture in zip(shrink, pictures, strict=True)]
            shared += float(((combs[0] - combs[1]) * (combs[2] - combs[1])).sum())
            combing += float(np.square(combs[0] - combs[1]).sum())
            energies += [np.square(comb).sum() for comb in combs]
    # The second test holds even where the files start at different frames.
    return shared >= combing / 2 or bool(energies[2] > energies[:2].mean() > 1.25 * energies[1])
