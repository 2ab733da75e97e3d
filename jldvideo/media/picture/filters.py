"""Running frames through a chain of FFmpeg filters."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import av
from av.filter import Graph
from av.filter.context import FilterContext

from jldvideo.media.picture.source import Filter

MICROSECOND = Fraction(1, 1_000_000)


def add_chain(graph: Graph, template: av.VideoFrame, filters: Sequence[Filter]) -> tuple[FilterContext, FilterContext]:
    """Add a source for frames like `template`, and `filters` after it. Returns the first and last node."""
    first = last = graph.add(
        "buffer",
        video_size=f"{template.width}x{template.height}",
        pix_fmt=template.format.name,
        time_base=str(MICROSECOND),
        pixel_aspect="1/1",
        colorspace=str(template.colorspace),
        range=str(template.color_range),
    )
    for name, arguments in filters:
        node = graph.add(name, arguments or None)
        last.link_to(node)
        last = node
    return first, last


def drain(sink: FilterContext) -> Iterator[av.VideoFrame]:
    while True:
        try:
            frame = sink.pull()
        except av.BlockingIOError, av.EOFError:
            return
        assert isinstance(frame, av.VideoFrame)
        yield frame


def shape_of(frame: av.VideoFrame) -> tuple[int, int, str, int, int]:
    """A graph serves only frames that agree on these."""
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range


class Chain:
    """Filters for frames of one shape."""

    def __init__(self, template: av.VideoFrame, filters: Sequence[Filter]) -> None:
        self._graph = Graph()
        self._graph.threads = 1
        self._source, self._sink = add_chain(self._graph, template, [*filters, ("buffersink", "")])
        self._graph.configure()

    def push(self, frame: av.VideoFrame | None) -> list[av.VideoFrame]:
        """The frames that are ready after this one; None flushes."""
        self._source.push(frame)
        return list(drain(self._sink))


def without_icc_profile(frame: av.VideoFrame) -> av.VideoFrame:
    """For reading its side data: PyAV frees the name of an ICC profile twice if it lists one among them."""
    (plain,) = Chain(frame, [("sidedata", "mode=delete:type=ICC_PROFILE")]).push(frame)
    return plain
