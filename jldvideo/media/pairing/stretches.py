"""Reading only some stretches of a file, by seeking."""

from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from jldvideo.media.pairing.fit import MARGIN
from jldvideo.media.picture.source import OnPacket
from jldvideo.media.picture.view import Picture, View
from jldvideo.media.read.file import FileSource
from jldvideo.media.relation.relate import Match

Stretch = tuple[int, int]  # The first frame, and the one past the last.
TO_THE_END = 2**40


class NeedsWholePass(Exception):
    """The stretches cannot stand for the title. The message says why."""


def check_seekable(match: Match) -> None:
    views = (match.reference, match.distorted)
    if not all(isinstance(view.source, FileSource) and view.source.seekable for view in views):
        raise NeedsWholePass("an input has no timestamps to seek by")
    if any(view.deinterlace or view.pulldown for view in views):
        raise NeedsWholePass("an input needs deinterlacing")
    first, second = (view.source.info.duration_s or 0 for view in views)
    if abs(first - second) > 0.25 + 1 / min(view.rate for view in views):
        raise NeedsWholePass("the files' lengths differ")


def pictures_in(view: View, stretches: Sequence[Stretch], on_packet: OnPacket) -> Generator[Picture]:
    """Frames are numbered by their times, which is right only at a steady rate; so that is checked."""
    source = view.source
    assert isinstance(source, FileSource)
    with source.location.open() as container:
        for first, stop in stretches:
            with closing(source.frames_of(container, max(first - 0.5, 0) / view.rate, on_packet)) as frames:
                for picture in view.pictures_of(frames, first):
                    if abs(picture.time_s * view.rate - picture.index) > 0.3:
                        raise NeedsWholePass(f"{source.name} has no steady frame rate")
                    yield picture
                    if picture.index == stop - 1:
                        break


def around(stretches: Sequence[Stretch], match: Match) -> list[Stretch]:
    """The reference's frames for these stretches of the encode, with margins, merged where they touch."""
    ratio = match.reference.rate / match.distorted.rate
    merged: list[Stretch] = []
    for first, stop in stretches:
        start, end = max(int(first * ratio) - MARGIN, 0), int(np.ceil(stop * ratio)) + MARGIN
        if merged and start <= merged[-1][1]:
            start = merged.pop()[0]
        merged.append((start, end))
    return merged
