"""A few pairs of frames from across a title, on which the relation between two files is checked."""

from collections.abc import Sequence

from jldvideo.media.picture.color import levels
from jldvideo.media.picture.view import Picture, View

Views = tuple[View, View]  # The reference and the encode,
Witness = tuple[Picture, Picture]  # and a frame of each.
_MOST = 5
_FLAT = 2 / 255


class Witnesses:
    """Keeps four to six pairs, evenly spread over however many it is given. Blank ones are passed over."""

    def __init__(self) -> None:
        self._spread: list[Witness] = []
        self._key: Witness | None = None
        self._every, self._waited = 1, 0

    def add(self, reference: Picture, distorted: Picture) -> None:
        self._waited += 1
        due, key = self._waited >= self._every, not self._key and distorted.uncropped.key_frame
        if not (due or key) or is_blank(reference) or is_blank(distorted):
            return
        if key:  # A starved encode lags behind slow motion, which looks like a shift; but not in its keyframes.
            self._key = reference, distorted
        else:
            self._spread.append((reference, distorted))
        self._waited = 0
        if len(self._spread) > _MOST:
            self._spread, self._every = self._spread[1::2], self._every * 2

    @property
    def kept(self) -> list[Witness]:
        return [self._key, *self._spread] if self._key else self._spread


def is_blank(picture: Picture) -> bool:
    plane = picture.planes[0]
    sparse = plane[:: max(plane.shape[0] // 32, 1), :: max(plane.shape[1] // 32, 1)]
    return bool(sparse.std() < _FLAT * levels(picture.color)[1][0])


def seen_by(views: Views, witnesses: Sequence[Witness]) -> list[Witness]:
    return [(views[0].again(theirs), views[1].again(ours)) for theirs, ours in witnesses]
