"""A source as it is compared: upright, deinterlaced if need be, cropped, and with its colour settled."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, groupby

import av
import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.picture.color import RED_AND_BLUE, Color, customary, tagged
from jldvideo.media.picture.filters import MICROSECOND, Chain, shape_of
from jldvideo.media.picture.pulldown import FILM_SHARE, film_frames
from jldvideo.media.picture.source import Filter, OnPacket, Source, Timed, planes_of
from jldvideo.options import check_size
from jldvideo.results import Box


@dataclass(frozen=True, slots=True)
class Picture:
    index: int
    time_s: float
    frame: av.VideoFrame
    color: Color
    planes: tuple[np.ndarray, ...]  # Views of the decoder's own memory: never write to them.
    chroma_shift: float
    uncropped: av.VideoFrame


@dataclass(frozen=True)
class View:
    source: Source
    color: Color  # Stands in for the tags that frames lack.
    crop: Box | None = None
    deinterlace: str | None = None  # bwdif's mode: send_frame or send_field.
    chroma_shift: float = 0.0  # To the left, as a share of the width.
    pixel_aspect: Fraction | None = None  # Where the source states none, and its pixels are not square.
    pulldown: str | None = None  # The field order, tff or bff, of a 3:2 pulldown that is undone.

    @classmethod
    def of(cls, source: Source) -> View:
        """The source by its own tags alone."""
        info = source.info
        return cls(source, info.color.over(customary(info.color, source.first_frame.width, source.first_frame.height)))

    @property
    def rate(self) -> float:
        factor = FILM_SHARE if self.pulldown else 2 if self.deinterlace == "send_field" else 1
        return float(self.source.info.rate) * factor

    @property
    def expected_frames(self) -> int | None:
        duration_s = self.source.info.duration_s
        return None if duration_s is None else max(1, round(duration_s * self.rate))

    @property
    def size(self) -> tuple[int, int]:
        return self.crop[2:] if self.crop else (self.source.info.width, self.source.info.height)

    @property
    def shown_size(self) -> tuple[float, float]:
        """In square pixels. The stored picture's rows keep their number, as in players."""
        (width, height), info = self.size, self.source.info
        turned = any(name == "transpose" for name, _ in info.upright)
        aspect = float(self.pixel_aspect or info.pixel_aspect)
        return (width, height / aspect) if turned else (width * aspect, height)

    def pictures(self, start_s: float = 0.0, on_packet: OnPacket = None) -> Generator[Picture]:
        with closing(self.source.frames(start_s, on_packet)) as frames:
            yield from self.pictures_of(frames)

    def first_picture(self) -> Picture:
        if self.pulldown:  # The first frame may hold fields of two pictures.
            with closing(self.pictures()) as pictures:
                return next(pictures)
        return next(self.pictures_of([(0.0, self.source.first_frame)]))

    def pictures_of(self, frames: Iterable[Timed], first_index: int = 0) -> Iterator[Picture]:
        index = first_index
        for _, run in groupby(frames, lambda timed: shape_of(timed[1])):
            first = next(run)
            check_size(self.source.name, first[1].width, first[1].height)
            color, crop = self._color_of(first[1]), None
            for time_s, whole in self._filtered(first[1], chain([first], run)):
                crop = crop or self._cropper(whole)
                frame = crop(whole)
                yield Picture(index, time_s, frame, color, planes_of(frame), self.chroma_shift, whole)
                index += 1

    def again(self, picture: Picture) -> Picture:
        """A picture from a view of this source with another crop or colour, as this view gives it."""
        whole = picture.uncropped
        frame, color = self._cropper(whole)(whole), self._color_of(whole)
        return Picture(picture.index, picture.time_s, frame, color, planes_of(frame), self.chroma_shift, whole)

    def _cropper(self, template: av.VideoFrame) -> Callable[[av.VideoFrame], av.VideoFrame]:
        if not self.crop:
            return lambda frame: frame
        # In shares of the picture, which may change size in mid-stream.
        (left, top, width, height), info = self.crop, self.source.info
        across, down = f"*iw/{info.width}", f"*ih/{info.height}"
        graph = Chain(template, [("crop", f"{width}{across}:{height}{down}:{left}{across}:{top}{down}:exact=1")])
        return lambda frame: graph.push(frame)[0]

    def _color_of(self, frame: av.VideoFrame) -> Color:
        color = tagged(frame, self.source.overrides).over(self.color)
        if color.model == "yuv" and color.matrix not in RED_AND_BLUE:
            raise JldError(f"{self.source.name}: its {color.matrix} is not supported; convert it to BT.709 or BT.2020")
        if color.transfer != self.color.transfer:
            raise JldError(f"{self.source.name}: changes from {self.color.transfer} to {color.transfer} in mid-stream")
        return color

    def _filtered(self, template: av.VideoFrame, frames: Iterator[Timed]) -> Iterator[Timed]:
        info = self.source.info
        if self.pulldown:
            frames = film_frames(frames, self.pulldown, float(1 / info.rate))
        filters: list[Filter] = []
        if self.deinterlace:
            filters.append(("bwdif", f"mode={self.deinterlace}:parity={info.scan}:deint=all"))
        filters += info.upright
        if not filters:
            yield from frames
            return
        graph, last_s = Chain(template, filters), -1.0
        for timed in chain(frames, [None]):
            if timed:
                timed[1].pts, timed[1].time_base = round(timed[0] / MICROSECOND), MICROSECOND
            for frame in graph.push(timed[1] if timed else None):
                # bwdif gives both fields of a lone frame the same time.
                last_s = last_s + 1 / self.rate if self.deinterlace and frame.time == last_s else frame.time or 0.0
                yield last_s, frame
