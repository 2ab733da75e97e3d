"""Noticing damage that demuxers pass over in silence."""

import av
from av.container import InputContainer

from jldvideo.errors import JldError

_SLACK_S = 0.1  # Headers round their durations, and some count a last frame's length differently.
_TS_PACKET_SIZES = (188, 192, 204)
_MATROSKA_OVERHEAD_BYTES = 512
_HAS_TRUE_DURATION = ("matroska", "flv", "hls", "mxf", "asf")


def damaged(name: str, time_s: float, cause: str) -> JldError:
    return JldError(f"{name}: damaged at {max(time_s, 0):.2f} s: {cause}. No partial score is given")


def check_index(name: str, container: InputContainer, stream: av.VideoStream, size_bytes: int) -> None:
    """An MP4 lists where each frame lies, so a cut shows before anything is decoded."""
    entries = stream.index_entries
    if "mp4" not in container.format.name or not len(entries) or not stream.time_base:
        return
    if entries[-1].pos + entries[-1].size > size_bytes:
        lost = next(entry for entry in entries if entry.pos + entry.size > size_bytes)
        time_s = float((lost.timestamp - entries[0].timestamp) * stream.time_base)
        raise damaged(name, time_s, "the file is truncated")


class PacketAudit:
    """Follows the packets of all streams, and compares what arrived with what the file promised."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container = container
        self._stream = stream
        self._format = container.format.name
        self._end_byte = 0
        self._end_s = 0.0
        self.skipped_bytes = False  # Matroska resumes at the next cluster after damage.

    def see(self, packet: av.Packet) -> None:
        if packet.pos is not None and packet.size:
            if "matroska" in self._format and self._end_byte:
                self.skipped_bytes |= packet.pos - self._end_byte > _MATROSKA_OVERHEAD_BYTES
            # Laced packets share a position.
            self._end_byte = max(self._end_byte, packet.pos) + packet.size
        if packet.pts is not None and packet.time_base:
            self._end_s = max(self._end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))

    def shortfall(self, size_bytes: int, frame_s: float) -> str | None:
        """At the end of the file: what is missing, if anything."""
        if self._format == "mpegts" and all(size_bytes % size for size in _TS_PACKET_SIZES):
            return "the file is truncated in the middle of a packet"
        if self._format in ("yuv4mpegpipe", "rawvideo", "dv") and self._end_byte < size_bytes:
            return "the file is truncated in the middle of a frame"
        promised_s = (self._container.duration or 0) / av.time_base
        if any(name in self._format for name in _HAS_TRUE_DURATION):
            if "hls" in self._format:
                promised_s += (self._container.start_time or 0) / av.time_base - 0.5
            if self._end_s < promised_s - _SLACK_S - frame_s:
                return f"the file is truncated; its header promises {promised_s:.2f} s"
        if self._format == "avi" and self._end_s < self._stream.frames * (self._stream.time_base or 0) - 0.5:
            return f"the file is truncated; its header promises {self._stream.frames} frames"
        return None
