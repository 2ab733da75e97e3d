"""Undoing 3:2 pulldown, in which film frames last two and three fields by turns."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
import numpy as np

from jldvideo.media.picture.source import Timed, planes_of

FILM_SHARE = 4 / 5  # Film frames for each frame of video.
CYCLE = 5  # Fields in which the cadence comes round; and frames in which it does so for each parity.
NOISE = 0.05  # In squared 8-bit codes.
_COLUMNS = 240
_LOOKAHEAD = 40  # Fields. An edit breaks the cadence, and the new one shows only in what follows.
_DOUBT, _STRONGEST = 0.2, 4.0  # In log cost.
# A field's place in the cadence: 0 and 1 in a short frame, 2 to 4 in a long one, and 5 and 6 in a long one whose first
# field an edit took.
_PLACES = np.arange(7)
_OPENS, _REPEATS = np.isin(_PLACES, (0, 2, 5)), _PLACES == 4
_LATE = (0, 0, 0.25, -0.25, 0, -0.25, 0)  # Frames from a film frame's first field until it is due.
_BREAK_PRICE, _SWAP_PRICE = 4.0, 2.5
_COMBING_WEIGHT = 3  # Fine detail looks like combing too, so a little more of it means much.
_PRICES = np.full((7, 7), np.inf)  # From one place to the next, without a break.
_PRICES[_PLACES, (1, 2, 3, 4, 0, 6, 0)] = 0
_PRICES[1, 0] = _PRICES[4, 2] = _SWAP_PRICE  # Two short or two long frames in a row, as in 2:3:3:2.


class _Field(NamedTuple):
    time_s: float
    frame: av.VideoFrame
    parity: int  # 0 for the top field.
    combing: float  # Against the field before,
    change: float  # and the one before that. Both are logarithms.
    dip: float  # Its change less that of its frame's other field, which lossy coding treats alike.


def field_lumas(frame: av.VideoFrame) -> tuple[np.ndarray, np.ndarray]:
    """Some columns of the top and the bottom field, in 8-bit codes."""
    luma = planes_of(frame)[0]
    rows = luma[: len(luma) // 2 * 2, :: max(luma.shape[1] // _COLUMNS, 1)].astype(np.float32)
    rows *= 2.0 ** (8 - frame.format.components[0].bits)
    return rows[::2], rows[1::2]


def _fields(frames: Iterable[Timed], order: str, field_s: float) -> Iterator[_Field]:
    first, second = (0, 1) if order == "tff" else (1, 0)
    before = None
    for time_s, frame in frames:
        now = field_lumas(frame)
        changes, across = np.full(2, np.nan), np.nan
        if before:
            changes = np.log([np.square(own - old).mean() + NOISE for own, old in zip(now, before, strict=True)])
            across = _combing(*((before[0], now[1]) if first else (now[0], before[1])))
        dip = changes[first] - changes[second]
        yield _Field(time_s, frame, first, across, changes[first], dip)
        yield _Field(time_s + field_s, frame, second, _combing(*now), changes[second], -dip)
        before = now


def _combing(top: np.ndarray, bottom: np.ndarray) -> float:
    """In a comb, each row lies on the same side of both its neighbours."""
    above, below = top[:-1] - bottom[:-1], top[1:] - bottom[:-1]
    comb = (above * below).clip(min=0).mean()
    return np.log(comb + NOISE)


def _excess(values: list[float], reach: int, doubt: float = 0) -> np.ndarray:
    """Over the least within reach, which is clean. 0 where there was nothing to measure against."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)
    return np.nan_to_num((values - np.fmin.reduce(windows, 1) - doubt).clip(0, _STRONGEST))


def _cadence(fields: list[_Field], known: int | None) -> list[tuple[int, bool]]:
    """For each field, its place, and whether it starts a film frame. `known` is the first one's place."""
    combing = _COMBING_WEIGHT * _excess([each.combing for each in fields], 2, _DOUBT)
    change = _excess([each.dip for each in fields], CYCLE)  # An edit may take out the nearest repeat.
    change[[each.change < np.log(2 * NOISE) for each in fields]] = 0  # Film may itself repeat a frame.
    totals = np.zeros(len(_PLACES)) if known is None else np.where(known == _PLACES, 0, np.inf)
    steps = []
    for against_joining, against_repeating in zip(combing[1:], change[1:], strict=True):
        onward = totals[:, None] + _PRICES + against_joining * ~_OPENS + against_repeating * _REPEATS
        breaks = onward.min(0) > totals.min() + _BREAK_PRICE
        steps.append((np.where(breaks, totals.argmin(), onward.argmin(0)), breaks))
        totals = np.minimum(onward.min(0), totals.min() + _BREAK_PRICE)
    place, found = int(totals.argmin()), []
    for before, breaks in reversed(steps):
        found.append((place, bool(_OPENS[place] or breaks[place])))
        place = int(before[place])
    return [(place, True), *found[::-1]]


def film_frames(frames: Iterable[Timed], order: str, frame_s: float) -> Iterator[Timed]:
    """The film's frames, each woven from its own two fields. One of which an edit left a single field is lost."""
    waiting: list[_Field] = []
    known = None
    stream = _fields(frames, order, frame_s / 2)
    while True:
        field = next(stream, None)
        waiting += [field] if field else []
        if field and len(waiting) < _LOOKAHEAD * 3 // 2:
            continue
        cadence = _cadence(waiting, known)
        starts = [at for at, (_, opens) in enumerate(cadence) if opens and (not field or at <= _LOOKAHEAD // 2)]
        for start, stop in zip(starts, starts[1:] if field else [*starts[1:], len(waiting)], strict=False):
            if stop - start > 1:
                yield waiting[start].time_s + _LATE[cadence[start][0]] * frame_s, _woven(waiting[start:stop])
        if not field:
            return
        known, waiting = cadence[starts[-1]][0], waiting[starts[-1] :]


def _woven(fields: list[_Field]) -> av.VideoFrame:
    model = fields[1].frame
    if sum(field.frame is model for field in fields) == 2:
        return model
    frame = av.VideoFrame(model.width, model.height, model.format.name)
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(frame, tag, getattr(model, tag))
    for field in fields:
        for target, plane in zip(planes_of(frame), planes_of(field.frame), strict=True):
            target[field.parity :: 2] = plane[field.parity :: 2]
    return frame
