"""Cutting one stream into fragmented MP4 segments, and reading back what was written."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from jldvideo.media.write.index import SAME_S, run_of
from jldvideo.media.write.mux import copy_of
from jldvideo.media.write.package.names import codec_name

VIDEO_SCALE = 120_000  # Ticks a second, in which a frame at any usual rate is whole.
# A fragment at each keyframe, so that an I-frame playlist can name its bytes.
_FLAGS = "frag_keyframe+empty_moov+default_base_moof+frag_discont+skip_trailer"


@dataclass(frozen=True)
class Part:
    """A segment, or the bytes of one keyframe in it."""

    file: str
    start: int  # In ticks, by the track's clock.
    size: int
    offset: int = 0


@dataclass(frozen=True)
class Track:
    """Its clock is `lead` ticks ahead of the title's, which makes room for reordered frames without an edit list."""

    name: str
    codec: str  # As in RFC 6381.
    scale: int
    lead: int
    end: int
    segments: list[Part]
    keyframes: list[Part]

    @property
    def init(self) -> str:
        return f"{self.name}_init.mp4"

    def seconds(self, parts: list[Part]) -> np.ndarray:
        return np.diff([self.lead, *(part.start for part in parts[1:]), self.end]) / self.scale

    def bit_rates(self, parts: list[Part], target_s: float) -> np.ndarray:
        """Peak and average."""
        run = run_of(np.array([8 * part.size for part in parts]), self.seconds(parts))
        return 1000 * np.array([run.peak_kbps(target_s), run.average_kbps])


def write_segments(
    container: InputContainer, number: int, times_s: np.ndarray, bounds_s: np.ndarray, lead_s: float, stem: Path
) -> Track:
    """Of the stream with this `number`, whose packets are shown at `times_s`. `bounds_s` ends with the title."""
    stream = container.streams[number]
    scale = stream.codec_context.sample_rate if isinstance(stream, av.AudioStream) else VIDEO_SCALE
    lead = round(lead_s * scale)
    ticks = times_s[times_s < bounds_s[-1]] * scale
    pts = ticks.round().astype(int) + lead
    shown = np.append(np.sort(pts), round(bounds_s[-1] * scale) + lead)
    dts = shown - (shown[:-1] - pts).max()
    firsts = np.unique([0, *np.searchsorted(shown, (bounds_s[1:-1] - SAME_S) * scale + lead), len(pts)])
    packets = (packet for packet in container.demux(stream) if packet.size)
    segments, keyframes = list[Part](), list[Part]()
    for count, (first, stop) in enumerate(pairwise(firsts)):
        options = {"movflags": _FLAGS, "use_editlist": "0", "avoid_negative_ts": "disabled"}
        options |= {"video_track_timescale": str(scale), "fragment_index": str(1 + max(count, len(keyframes)))}
        with av.open(data := io.BytesIO(), "w", format="mp4", container_options=options) as output:
            copy = copy_of(stream, output)
            for at, packet in enumerate(islice(packets, stop - first), first):
                packet.stream, packet.time_base = copy, Fraction(1, scale)
                packet.pts, packet.dts, packet.duration = int(pts[at]), int(dts[at]), int(dts[at + 1] - dts[at])
                output.mux(packet)
        whole, name = data.getvalue(), f"{stem.name}_{count:05}.m4s"
        fragments = np.array([offset for kind, offset in _boxes(whole) if kind == b"moof"])
        init = whole[: fragments[0]]
        stem.with_name(name).write_bytes(whole[len(init) :])
        segments.append(Part(name, int(shown[first]), len(whole) - len(init)))
        keyframes += _keyframes(whole, fragments, name) if stream.type == "video" else []
    track = Track(stem.name, codec_name(stream, init), scale, lead, int(shown[-1]), segments, keyframes)
    stem.with_name(track.init).write_bytes(init)
    return track


def _boxes(data: bytes) -> Iterator[tuple[bytes, int]]:
    offset = 0
    while offset < len(data):
        yield data[offset + 4 : offset + 8], offset
        offset += int.from_bytes(data[offset : offset + 4])


def _keyframes(data: bytes, fragments: np.ndarray, name: str) -> Iterator[Part]:
    """Each from its fragment's header to its own last byte."""
    with av.open(io.BytesIO(data), "r", format="mp4") as container:
        for packet in container.demux():
            if packet.size and packet.is_keyframe and packet.pos and packet.pts is not None:
                header = int(fragments[np.searchsorted(fragments, packet.pos) - 1])
                yield Part(name, packet.pts, packet.pos + packet.size - header, header - int(fragments[0]))
