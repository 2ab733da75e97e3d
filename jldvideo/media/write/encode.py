"""Encoding a source at one size and CRF."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.video.frame import PictureType

from jldvideo.cores import ordinary_priority
from jldvideo.errors import JldError
from jldvideo.files import replacing
from jldvideo.media.picture.color import (
    GAMUTS,
    MATRICES,
    RANGES,
    TRANSFERS,
    UNSPECIFIED,
    Color,
    code_point,
    scaler_coding,
)
from jldvideo.media.picture.convert import Converter
from jldvideo.media.picture.source import Filter, Source
from jldvideo.media.picture.view import Picture, View
from jldvideo.media.write.codecs import Encoding

_TICKS = 8  # To a frame: coarse enough to undo Matroska's rounding, and fine enough for variable rates.
# An encoder's memory grows with its picture, from a floor.
_PASS_PIXELS, _FIXED_PIXELS = 2**22, 2**17


def progressive(source: Source) -> View:
    view = View.of(source)
    return view if source.info.scan == "progressive" else replace(view, deinterlace="send_frame")


@dataclass(frozen=True)
class Recipe:
    """All that decides one encode."""

    view: View
    encoding: Encoding
    size: tuple[int, int]
    crf: int

    @property
    def _color(self) -> Color:
        color = self.view.color
        # Devices do not play 10-bit H.264, so it is kept for HDR, which needs it.
        deep = color.depth > 8 and (self.encoding.name != "x264" or color.transfer != "sdr")
        return replace(
            color, model="yuv", depth=10 if deep else 8, range=color.range if color.model == "yuv" else "limited"
        )

    @property
    def _layout(self) -> str:
        return "yuv420p10le" if self._color.depth == 10 else "yuv420p"

    @property
    def _tags(self) -> dict[str, int]:
        """The source's own, or else those by which it was read."""
        frame, color, given = self.view.source.first_frame, self._color, self.view.source.overrides
        own_transfer = frame.color_trc not in UNSPECIFIED and not given.transfer
        own_primaries = frame.color_primaries not in UNSPECIFIED and not given.gamut
        return {
            "colorspace": code_point(MATRICES, color.matrix),
            "color_range": code_point(RANGES, color.range),
            "color_trc": frame.color_trc if own_transfer else code_point(TRANSFERS, color.transfer),
            "color_primaries": frame.color_primaries if own_primaries else code_point(GAMUTS, color.gamut),
        }

    def _filters(self, color: Color) -> list[Filter]:
        scale = "{}:{}:flags=bicubic:{}:{}".format(
            *self.size, scaler_coding("in", color), scaler_coding("out", self._color)
        )
        tags = ":".join(f"{key.replace('color_range', 'range')}={value}" for key, value in self._tags.items())
        return [("scale", scale), ("setsar", "1"), ("format", self._layout), ("setparams", f"field_mode=prog:{tags}")]

    def command(self, target: str) -> str:
        """The FFmpeg command that makes the same encode."""
        info, codec = self.view.source.info, self.encoding.codec
        filters = [("bwdif", f"send_frame:{info.scan}")] if self.view.deinterlace else []
        filters += [*info.upright, *self._filters(self.view.color)]
        options = self.encoding.options(self.crf, self.view.rate) | ({"tag": codec.tag} if codec.tag else {})
        words = ["ffmpeg", "-n", "-display_rotation", "0", "-i", f"file:{self.view.source.name}"]
        words += ["-an", "-fps_mode", "passthrough"]
        words += ["-vf", ",".join(f"{name}={value}".rstrip("=") for name, value in filters), "-c:v", codec.encoder]
        words += [word for key, value in options.items() for word in (f"-{key}:v", value)]
        return shlex.join([*words, target])

    @contextmanager
    def writing(self, path: Path) -> Iterator[Callable[[Picture], None]]:
        """Yields a function that takes the view's pictures in turn."""
        rate, codec = Fraction(self.view.source.info.rate), self.encoding.codec
        tick, last = 1 / (rate * _TICKS), -1
        convert = Converter(self._filters)

        def add(picture: Picture) -> None:
            nonlocal last
            with self._explained(), ordinary_priority():
                frame = convert(picture)
                frame.time_base, frame.pict_type = tick, PictureType.NONE  # The source's keyframes are not ours.
                frame.pts = last = max(round(picture.time_s / tick), last + 1)
                frame.duration = _TICKS
                container.mux(_lasting(stream.encode(frame)))

        with self._explained(), av.open(f"file:{path.absolute()}", "w", format="mp4") as container:
            options = self.encoding.options(self.crf, self.view.rate)
            stream = cast(av.VideoStream, container.add_stream(codec.encoder, rate, options))
            context = stream.codec_context
            (context.width, context.height), context.pix_fmt = self.size, self._layout
            context.time_base, context.thread_type = tick, "AUTO"
            for key, value in (self._tags | ({"codec_tag": codec.tag} if codec.tag else {})).items():
                setattr(context, key, value)
            yield add
            container.mux(_lasting(stream.encode()))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise JldError(
                f"{self.view.source.name}: {self.encoding.codec.encoder} could not encode it at "
                f"{self.size[0]}x{self.size[1]} with preset {self.encoding.preset!r} and options "
                f"{self.encoding.extra} ({error.strerror})"
            ) from error


def in_passes(recipes: Mapping[Path, Recipe]) -> Iterator[dict[Path, Recipe]]:
    """In groups that can share one decode of the source, since all of their encoders fit in memory."""
    group: dict[Path, Recipe] = {}
    for path, recipe in recipes.items():
        if group and sum(math.prod(each.size) + _FIXED_PIXELS for each in (*group.values(), recipe)) > _PASS_PIXELS:
            yield group
            group = {}
        group[path] = recipe
    if group:
        yield group


def encode(recipes: Mapping[Path, Recipe], on_frame: Callable[[int], None]) -> None:
    """Recipes of one view, from one decode of it. Each file appears whole or not at all."""
    with ExitStack() as stack:
        adders = [
            stack.enter_context(recipe.writing(stack.enter_context(replacing(path))))
            for path, recipe in recipes.items()
        ]
        for picture in stack.enter_context(closing(next(iter(recipes.values())).view.pictures())):
            for add in adders:
                add(picture)
            on_frame(picture.index + 1)


def _lasting(packets: list[av.Packet]) -> list[av.Packet]:
    """Some encoders leave the duration out, and the last frame would then have none."""
    for packet in packets:
        packet.duration = packet.duration or _TICKS
    return packets
