"""Putting finished encodes together with the source's audio: as one file, or as HLS."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer, OutputContainer

from jldvideo.errors import JldError
from jldvideo.media.read.file import FileSource

SEGMENT_S = 6
MASTER = "master.m3u8"
_AUDIO_RATE, _AUDIO_BITS = 48000, 128_000


def write_file(encode: Path, source: FileSource, target: Path) -> None:
    try:
        with av.open(f"file:{target.absolute()}", "w") as output:
            _interleave([encode], source, output)
    except (av.FFmpegError, ValueError) as error:
        raise JldError(f"{source.name}: its encode cannot be written as {target.suffix}: {error}") from error


def write_hls(encodes: dict[str, Path], source: FileSource, folder: Path) -> None:
    """A playlist and fMP4 segments for each named encode and for the audio, and a master playlist, all in `folder`."""
    with source.location.open() as container:
        audio = bool(container.streams.audio)
    variants = [f"v:{number},{'agroup:audio,' * audio}name:{name}" for number, name in enumerate(encodes)]
    options = {
        "hls_time": str(SEGMENT_S),
        "hls_playlist_type": "vod",
        "hls_segment_type": "fmp4",
        "hls_flags": "independent_segments",
        "hls_segment_filename": "%v_%05d.m4s",
        "hls_fmp4_init_filename": "%v_init.mp4" if len(encodes) + audio > 1 else f"{next(iter(encodes))}_init.mp4",
        "master_pl_name": MASTER,
        "var_stream_map": " ".join(["a:0,agroup:audio,name:audio,default:yes"] * audio + variants),
    }

    # The muxer expands % in the paths that it is given, so it gets only our own names.
    def open_file(name: str, flags: int, _: dict[str, str]) -> BinaryIO:
        return (folder / name).open("wb")

    try:
        with av.open("%v.m3u8", "w", format="hls", container_options=options, io_open=open_file) as output:
            _interleave(list(encodes.values()), source, output)
    except av.FFmpegError as error:
        raise JldError(f"{source.name}: its ladder cannot be written as HLS: {error.strerror}") from error


def _interleave(encodes: Sequence[Path], source: FileSource, output: OutputContainer) -> None:
    with ExitStack() as stack:
        feeds = []
        for path in encodes:
            container = stack.enter_context(av.open(f"file:{path.absolute()}", "r"))
            stream = container.streams.video[0]
            copy = output.add_stream_from_template(stream, opaque=True)
            if stream.codec_context.name == "hevc" and output.format.name != "matroska":
                copy.codec_context.codec_tag = "hvc1"  # Apple's players refuse the other tag.
            feeds.append(_copied(container, stream, copy, 0))
        container = stack.enter_context(source.location.open())
        if container.streams.audio:
            feeds.append(_audio(container, output, source.start_s))
        for packet in heapq.merge(*feeds, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0)):
            output.mux(packet)


def _copied(
    container: InputContainer, stream: av.stream.Stream, copy: av.stream.Stream, start_s: float
) -> Iterator[av.Packet]:
    shift = round(start_s / (stream.time_base or 1))
    for packet in container.demux(stream):
        if packet.size and packet.pts is not None:
            packet.pts, packet.dts = (packet.pts - shift, (packet.pts if packet.dts is None else packet.dts) - shift)
            if stream.type == "video" or packet.pts + (packet.duration or 0) >= 0:
                packet.stream = copy
                yield packet


def _audio(container: InputContainer, output: OutputContainer, start_s: float) -> Iterator[av.Packet]:
    """The first audio track, in step with the first frame: copied if it is AAC, and otherwise made stereo AAC."""
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise ValueError("its audio codec has no decoder")
    if stream.codec_context.name == "aac" and stream.codec_context.extradata:
        return _copied(container, stream, output.add_stream_from_template(stream), start_s)
    encoded = output.add_stream("aac", _AUDIO_RATE, layout="stereo", bit_rate=_AUDIO_BITS)
    encoded.codec_context.time_base = Fraction(1, _AUDIO_RATE)

    def packets() -> Iterator[av.Packet]:
        for frame in container.decode(stream):
            if frame.pts is not None and frame.time_base:
                frame.pts -= round(start_s / frame.time_base)
            if (frame.pts or 0) >= 0:
                yield from encoded.encode(frame)
        yield from encoded.encode(None)

    return packets()
