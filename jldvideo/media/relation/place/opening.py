"""Finding frames in common near the starts of two files, before it is known how their pictures lie.

In a pan, a later frame looks like a shifted one. So time and place are sought together.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import dropwhile, islice

import numpy as np

from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import Picture, View
from jldvideo.media.relation.place.area import ALIKE, best_place, guesses
from jldvideo.media.relation.place.register import CODE, Area, Lumas, Overlay, shrunk, within
from jldvideo.media.relation.place.shape import same_shape
from jldvideo.media.relation.place.slide import Pair, Slide
from jldvideo.media.relation.witnesses import Views, Witness, is_blank

_SIDE = 128
_STRIDES = (1, 3, 8, 16, 24, 36, 54, 80, 120)  # In frames. Along a slow pan the misfit has many shallow dips.
_LOOKS_S = (0.5, 7)  # Files of one length that start together need only the short look.
_LONGEST_BLANK_S, _MOST_FRAMES = 60, 450
_SLIDE_FRAMES = 32
_CONVINCING, _LIKELY = 0.01, 0.1  # Misfits.


class Opening:
    """Small copies of a file's first frames that show something."""

    def __init__(self, view: View, seconds: float) -> None:
        shrink = Shrinker(shrunk(view.size, _SIDE))
        frames: list[np.ndarray] = []
        self._view = view
        self.indices: list[int] = []
        self.times_s: list[float] = []
        with closing(view.pictures()) as pictures:
            lit = dropwhile(lambda picture: picture.time_s < _LONGEST_BLANK_S and is_blank(picture), pictures)
            for picture in islice(lit, _MOST_FRAMES):
                if frames and picture.time_s > self.times_s[0] + seconds:
                    break
                if not is_blank(picture):
                    frames.append(shrink.luma(picture))
                    self.indices.append(picture.index)
                    self.times_s.append(picture.time_s)
                elif not frames:
                    break
        self.lumas = Lumas(np.array(frames))

    def pictures(self, numbers: list[int]) -> list[Picture]:
        wanted = [self.indices[number] for number in numbers]
        with closing(self._view.pictures()) as pictures:
            found = {each.index: each for each in islice(pictures, max(wanted) + 1) if each.index in wanted}
        return [found[index] for index in wanted]


def opening_witnesses(views: Views) -> tuple[list[Witness], Overlay | None]:
    """A few pairs, or none if nothing matches; and the frames that were looked at, unless a file is blank."""
    first_s, second_s = (view.source.info.duration_s or 0 for view in views)
    for seconds in _LOOKS_S if abs(first_s - second_s) < 0.2 else _LOOKS_S[1:]:
        ref, dist = (Opening(view, seconds) for view in views)
        if not (ref.indices and dist.indices):
            return [], None
        search = _Search(views, Overlay(ref.lumas, dist.lumas))
        pair, place, misfit = search.best()
        in_step = int(np.abs(np.array(ref.times_s) - dist.times_s[pair[1]]).argmin()), pair[1]
        settled = misfit < _LIKELY and not search.at_a_corner(pair)
        if settled and search.refined(in_step, place)[1] < 1.2 * misfit:
            break
    # Files of one shape seldom differ in place, and a later moment of a slow zoom must not pass for a crop.
    if misfit > (_CONVINCING if search.at_a_corner(pair) else _LIKELY / 2 if same_shape(views) else ALIKE):
        return [], search.all
    reach = _SLIDE_FRAMES if seconds == _LOOKS_S[-1] else 0
    pairs = Slide(search.all, (ref.times_s, dist.times_s), pair).best_pairs(place, misfit, reach)
    sides = (side.pictures([each[number] for each in pairs]) for number, side in enumerate((ref, dist)))
    return list(zip(*sides, strict=True)), search.all


class _Search:
    def __init__(self, views: Views, frames: Overlay) -> None:
        self._views, self.all = views, frames
        self._counts = len(frames.ref.values), len(frames.dist.values)

    def _overlay(self, pair: Pair) -> Overlay:
        return Overlay(Lumas(self.all.ref.values[[pair[0]]]), Lumas(self.all.dist.values[[pair[1]]]))

    def refined(self, pair: Pair, place: Area) -> tuple[Area, float]:
        return self._overlay(pair).refined(place, [48, 96])

    def at_a_corner(self, pair: Pair) -> bool:
        """The last frame of one and the first of the other: a better pair may lie further on."""
        return min(self._counts) > 1 and pair in ((self._counts[0] - 1, 0), (0, self._counts[1] - 1))

    def _starts(self) -> Iterator[Area]:
        yield from guesses(self._views, self.all)
        ref, dist = (np.unique(np.linspace(0, count - 1, 7).astype(int)).tolist() for count in self._counts)
        for pair in dict.fromkeys([*((n, dist[len(dist) // 3]) for n in ref), *((0, n) for n in dist)]):
            yield self._overlay(pair).searched()

    def _likeness(self, place: Area) -> np.ndarray:
        """The correlation of each frame of the reference with each of the encode."""
        window = self.all.window(place)
        if np.diff(window).min() <= 0:
            return np.zeros(self._counts)
        sides = []
        for lumas, area in ((self.all.ref, window), (self.all.dist, within(window, place))):
            values = lumas.sample(area, (24, 24)).reshape(len(lumas.values), -1)
            values -= values.mean(1, keepdims=True)
            sides.append(values / np.sqrt(np.square(values).mean(1, keepdims=True) + (4 * CODE) ** 2))
        return sides[0] @ sides[1].T

    def best(self) -> tuple[Pair, Area, float]:
        # Most files start together; and there a starved encode is at its best, before it lags behind slow motion.
        firsts = self._overlay((0, 0))
        place, misfit = best_place(firsts, [*guesses(self._views, self.all), firsts.searched()])
        best = self._descended((0, 0), place, misfit) if misfit < ALIKE else ((0, 0), place, misfit)
        for number, start in enumerate(self._starts()):
            if best[2] < (_CONVINCING if number < 6 else _LIKELY):
                break
            first, second = np.unravel_index(self._likeness(start).argmax(), self._counts)
            pair = int(first), int(second)
            place, misfit = best_place(self._overlay(pair), [start])
            if misfit < best[2]:
                best = self._descended(pair, place, misfit) if misfit < ALIKE else (pair, place, misfit)
        return best

    def _descended(self, pair: Pair, place: Area, misfit: float) -> tuple[Pair, Area, float]:
        """Move either frame in time, and the place with it, for as long as that helps."""
        tried, moved = {pair}, True
        while moved:
            moved = False
            for step in (sign * far for far in _STRIDES for sign in (1, -1)):
                # Past the end of the reference's frames, the encode's frame moves the other way.
                ref = int(np.clip(pair[0] + step, 0, self._counts[0] - 1))
                other = ref, int(np.clip(pair[1] - (pair[0] + step - ref), 0, self._counts[1] - 1))
                if other not in tried:
                    tried.add(other)
                    if (found := self.refined(other, place))[1] < misfit:
                        pair, (place, misfit), moved = other, found, True
                        break
        return pair, place, misfit
