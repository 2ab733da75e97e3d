"""A source's audio as AAC, in step with its first frame."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer
from av.filter import Graph

from jldvideo.errors import JldError
from jldvideo.media.read.file import FileSource

_RATE = 48000
_BITS = {"stereo": 128_000, "5.1": 320_000}
_SLACK_S = 0.05  # By which a copied track may start late, end early or drift.


def write_tracks(source: FileSource, folder: Path, *, streaming: bool) -> list[Path]:
    """The first audio track that has a decoder, as files in `folder`: copied if it is AAC, and otherwise made stereo.

    For `streaming`, it fills the title's length, and is in stereo, with surround beside that if the source has it.
    """
    with source.location.open() as container:
        if not container.streams.audio:
            return []
        stream = next((each for each in container.streams.audio if each.codec_context is not None), None)
        if stream is None:
            raise JldError(f"{source.name}: none of its audio tracks has a decoder in PyAV; convert or remove them")
        number, channels = stream.index, stream.codec_context.layout.nb_channels
    lasts_s = source.info.duration_s if streaming else None
    try:
        copy = _can_copy(source, number, lasts_s)
        layouts = [None if copy and (channels == 2 or not streaming) else "stereo"]
        layouts += [None if copy else "5.1"] if streaming and channels > 2 else []
        paths = [folder / f"audio{track}.mp4" for track in range(len(layouts))]
        for path, layout in zip(paths, layouts, strict=True):
            with source.location.open() as container, av.open(f"file:{path.absolute()}", "w") as output:
                stream = next(each for each in container.streams.audio if each.index == number)
                if layout:
                    _transcode(container, stream, output, source.start_s, layout, lasts_s)
                else:
                    _copy(container, stream, output, source.start_s)
    except av.FFmpegError as error:
        raise JldError(f"{source.name}: its audio, in stream {number}, cannot be read ({error.strerror})") from error
    return [path for path in paths if path.exists()]


def _timed(container: InputContainer, stream: av.AudioStream, start_s: float) -> Iterator[tuple[float, av.Packet]]:
    """From the packet that primes the decoder for the title's start."""
    packet_s = stream.codec_context.frame_size / stream.codec_context.sample_rate
    for packet in container.demux(stream):
        if packet.pts is not None and (time_s := float(packet.pts * (stream.time_base or 0)) - start_s) > -2 * packet_s:
            yield time_s, packet


def _can_copy(source: FileSource, number: int, lasts_s: float | None) -> bool:
    """Whether it is AAC without gaps, which covers `lasts_s`."""
    with source.location.open() as container:
        stream = next(each for each in container.streams.audio if each.index == number)
        context, due_s = stream.codec_context, 0.0 if lasts_s else None
        if context.name != "aac" or not (context.extradata and context.frame_size):
            return False
        for time_s, _ in _timed(container, stream, source.start_s):
            if due_s is not None and abs(time_s - due_s) > _SLACK_S:
                return False
            due_s = (time_s if due_s is None else due_s) + context.frame_size / context.sample_rate
    return due_s is not None and due_s >= (lasts_s or 0) - _SLACK_S


def _copy(container: InputContainer, stream: av.AudioStream, output: OutputContainer, start_s: float) -> None:
    context, copy, pts = stream.codec_context, output.add_stream_from_template(stream), None
    copy.metadata["language"] = stream.language or "und"
    for time_s, packet in _timed(container, stream, start_s):
        # By count, since Matroska rounds times to milliseconds.
        pts = round(time_s * context.sample_rate) if pts is None else pts + context.frame_size
        packet.stream, packet.time_base = copy, Fraction(1, context.sample_rate)
        packet.pts, packet.dts, packet.duration = pts, pts, context.frame_size
        output.mux(packet)


def _transcode(
    container: InputContainer, stream: av.AudioStream, output: OutputContainer, start_s: float, layout: str,
    lasts_s: float | None,
) -> None:  # fmt: skip
    encoded = output.add_stream("aac", _RATE, layout=layout, bit_rate=_BITS[layout])
    encoded.codec_context.time_base, encoded.metadata["language"] = Fraction(1, _RATE), stream.language or "und"
    graph, tick = Graph(), f"1/{_RATE}"
    source = graph.add("abuffer", sample_rate=str(_RATE), sample_fmt="fltp", channel_layout=layout, time_base=tick)
    # Silence fills gaps and a late start. A header's length may be a little short, so a second is added to it.
    steps = [("aresample", "async=1:first_pts=0"), *([("apad", f"whole_dur={lasts_s + 1}")] if lasts_s else [])]
    graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("abuffersink")).configure()
    for frame in chain(_resampled(container, stream, start_s, layout), [None]):
        graph.push(frame)
        try:
            while isinstance(ready := graph.pull(), av.AudioFrame):
                output.mux(encoded.encode(ready))
        except av.BlockingIOError, av.EOFError:
            continue
    output.mux(encoded.encode(None))


def _resampled(
    container: InputContainer, stream: av.AudioStream, start_s: float, layout: str
) -> Iterator[av.AudioFrame]:
    """Broadcasts change their layout in mid-stream, and a resampler takes only one."""
    resampler, shape = av.AudioResampler(), None
    for frame in _decoded(container, stream):
        if shape != (shape := (frame.format.name, frame.layout.name, frame.sample_rate)):
            resampler = av.AudioResampler("fltp", layout, _RATE)
        for each in resampler.resample(frame):
            if each.time is not None:
                each.pts, each.time_base = round((each.time - start_s) * _RATE), Fraction(1, _RATE)
            yield each


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    for number, packet in enumerate(container.demux(stream)):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if number:  # A capture may start in the middle of a frame.
                raise
