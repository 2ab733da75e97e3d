"""Bringing an interlaced or telecined file and a progressive one to the same pictures."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from jldvideo.media.picture.pulldown import CYCLE, NOISE, field_lumas
from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import View

_FRAMES, _COLUMNS = 48, 240
_VIDEO_OVER_FILM = (1.19, 1.26)  # Rates: 29.97 or 30 against 23.976, 24, or 25 after a speed-up.
_CYCLES, _MOST_WINDOWS, _VOTES = 6, 60, 2  # The search for a cadence outlasts a minute of titles on black.
_SURE, _FAINTEST = 4.5, 0.06  # A repeat's dip in log change: in standard errors, and by itself.


def common_scan(reference: View, distorted: View) -> tuple[View, View]:
    views = (_as_film(reference, distorted), _as_film(distorted, reference))
    interlaced = [view.source.info.scan != "progressive" and not view.pulldown for view in views]
    if all(interlaced) and reference.size[1] == distorted.size[1]:
        return views  # Field meets field as stored.
    first, second = (
        _deinterlaced(view, other) if has_fields else view
        for view, other, has_fields in zip(views, views[::-1], interlaced, strict=True)
    )
    return first, second


def _as_film(view: View, other: View) -> View:
    """With its pulldown undone, if it has one that the other file lacks. Tags seldom say so; the fields do."""
    if not _VIDEO_OVER_FILM[0] < view.rate / other.rate < _VIDEO_OVER_FILM[1] or view.rate < 29:
        return view
    votes: Counter[str | None] = Counter()
    hints = []
    with closing(view.source.frames()) as frames:
        changes = (
            [np.square(now - then).mean() if now.shape == then.shape else 0 for then, now in zip(*both, strict=True)]
            for both in pairwise(field_lumas(frame) for _, frame in frames)
        )
        for _ in range(_MOST_WINDOWS):
            window = np.array(list(islice(changes, _CYCLES * CYCLE))) + NOISE
            if len(window) < CYCLE or max(votes.values(), default=0) == _VOTES:
                break
            if np.median(window) > 10 * NOISE:
                clear, likely = _field_order(window)
                votes[clear] += 1
                hints.append(likely == view.source.info.scan)
    # An edit in a window hides its cadence, but plain video hardly ever fakes one.
    del votes[None]
    if votes:
        return replace(view, pulldown=votes.most_common(1)[0][0])
    # Slow film shows its cadence only faintly, but in half the windows, and in the field order of its tag.
    return replace(view, pulldown=view.source.info.scan) if sum(hints) >= max(len(hints) / 2, 1) else view


def _field_order(changes: np.ndarray) -> tuple[str | None, str | None]:
    """From each frame's change in its top and bottom field: pulldown repeats one of each in five, two frames apart.

    Returns the order if it is clear, and if it is likely.
    """
    # Lossy coding treats both fields of a frame alike, so a repeat shows best in their ratio.
    ratios = np.log(np.divide(*changes.T))
    by_phase = np.array([ratios[phase::CYCLE].mean() for phase in range(CYCLE)])
    chance = np.median(np.abs(ratios - np.resize(by_phase, len(ratios)))) * 1.5 / np.sqrt(len(ratios) / CYCLE)
    top, middle, bottom = np.argsort(by_phase)[[0, CYCLE // 2, -1]]
    weaker = min(by_phase[middle] - by_phase[top], by_phase[bottom] - by_phase[middle])
    clear = weaker > max(_SURE * chance, _FAINTEST if len(ratios) >= 3 * CYCLE else 1)
    order = {2: "tff", 3: "bff"}.get(int(bottom - top) % CYCLE)
    return order if clear else None, order if np.ptp(by_phase) > max(_SURE * chance, 2 * _FAINTEST) else None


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
