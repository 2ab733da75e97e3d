"""A few pairs of frames from across a title, on which the relation between two files is checked."""

from collections.abc import Sequence

from jldvideo.media.picture.color import levels
from jldvideo.media.picture.view import Picture, View

Views = tuple[View, View]  # The reference and the encode,
Witness = tuple[Picture, Picture]  # and a frame of each.
_MOST, _MOST_LARGE, _LARGE_PIXELS = 5, 3, 2048 * 1200  # They are kept whole, which takes memory.
_FLAT, _PROBES = 1.5 / 255, 96


class Witnesses:
    """Keeps a few pairs, evenly spread over however many it is given. Blank ones are passed over.

    A starved encode lags behind slow motion, which looks like a shift. So one of them is its first keyframe, where it
    has not yet fallen behind, or else its first frame.
    """

    def __init__(self) -> None:
        self._spread: list[Witness] = []
        self._fresh: Witness | None = None
        self._every, self._waited = 1, 0

    def add(self, reference: Picture, distorted: Picture) -> None:
        self._waited += 1
        fresh = not self._fresh or (distorted.uncropped.key_frame and not self._fresh[1].uncropped.key_frame)
        if not (fresh or self._waited >= self._every) or is_blank(reference) or is_blank(distorted):
            return
        if fresh:
            self._fresh = reference, distorted
            return
        self._spread.append((reference, distorted))
        self._waited = 0
        if len(self._spread) > (_MOST if reference.planes[0].size <= _LARGE_PIXELS else _MOST_LARGE):
            self._spread, self._every = self._spread[1::2], self._every * 2

    @property
    def kept(self) -> list[Witness]:
        return [self._fresh, *self._spread] if self._fresh else []


def is_blank(picture: Picture) -> bool:
    plane = picture.planes[0]
    sparse = plane[:: max(plane.shape[0] // _PROBES, 1), :: max(plane.shape[1] // _PROBES, 1)]
    return bool(sparse.std() < _FLAT * levels(picture.color)[1][0])


def seen_by(views: Views, witnesses: Sequence[Witness]) -> list[Witness]:
    return [(views[0].again(ref), views[1].again(dist)) for ref, dist in witnesses]
