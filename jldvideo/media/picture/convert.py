"""Scaling and converting whole pictures with FFmpeg, for codecs, VMAF and people to look at."""

from collections.abc import Callable, Sequence

import av

from jldvideo.media.picture.color import Color
from jldvideo.media.picture.filters import Chain, shape_of
from jldvideo.media.picture.source import Filter
from jldvideo.media.picture.view import Picture


class Converter:
    """Keeps a chain for each kind of picture that it meets, since a stream may change size or tags."""

    def __init__(self, filters_for: Callable[[Color], Sequence[Filter]]) -> None:
        self._filters_for = filters_for
        self._chains: dict[object, Chain] = {}

    def __call__(self, picture: Picture) -> av.VideoFrame:
        kind = shape_of(picture.frame), picture.color
        if kind not in self._chains:
            self._chains[kind] = Chain(picture.frame, self._filters_for(picture.color))
        (frame,) = self._chains[kind].push(picture.frame)
        return frame
