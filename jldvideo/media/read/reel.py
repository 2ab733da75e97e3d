"""Stretches of a long title, played one after another, to stand in for it while probing."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from jldvideo.media.picture.source import OnPacket, Timed
from jldvideo.media.read.file import FileSource


class Reel:
    """Each stretch is one keyframe interval, so a probe spends its bits as the whole encode would."""

    rereadable = True

    def __init__(self, source: FileSource, stretches: int, stretch_s: float, seed: int) -> None:
        self._source = source
        self.name, self.overrides = source.name, source.overrides
        self._frames = max(round(stretch_s * source.info.rate), 1)
        latest_s = (source.info.duration_s or 0) - stretch_s
        self._starts_s = (np.arange(stretches) + np.random.default_rng(seed).random(stretches)) / stretches * latest_s
        self.info = replace(source.info, duration_s=float(stretches * self._frames / source.info.rate))
        with closing(self.frames()) as frames:
            self.first_frame = next(frames)[1]

    def frames(self, start_s: float = 0.0, on_packet: OnPacket = None) -> Generator[Timed]:
        played_s = 0.0
        with self._source.location.open() as container:
            for from_s in self._starts_s.tolist():
                first_s, time_s = None, played_s
                with closing(self._source.frames_of(container, from_s)) as frames:
                    for own_s, frame in islice(frames, self._frames):
                        first_s = own_s if first_s is None else first_s
                        if (time_s := played_s + own_s - first_s) >= start_s:
                            yield time_s, frame
                played_s = time_s + float(1 / self.info.rate)
