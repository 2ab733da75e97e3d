"""Decoding a file or pipe, and refusing it at the first sign of damage."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import av
from av.container import InputContainer

from jldvideo.cores import cores
from jldvideo.errors import JldError, MachineError
from jldvideo.media.picture.source import OnPacket, Timed, planar
from jldvideo.media.read.container.integrity import CorruptPacket, Damaged, PacketAudit, check_index, damaged
from jldvideo.media.read.container.opening import DECODER_LIMITS
from jldvideo.media.read.container.raw import check_layout
from jldvideo.media.read.container.streams import describe, main_stream, may_be_still
from jldvideo.media.read.location import Location
from jldvideo.options import Overrides, Reading, check_size

_SPLICE_S = 10  # As in FFmpeg: a longer jump in a transport stream is a new clock, not a pause.
_SPLICE_AT_KEYFRAME_S = 0.5  # So is this, where a stream that has kept a steady rate starts afresh.
_SKIPS_BY_PACKET = ("h264", "hevc")
_MOST_DECODER_THREADS = 16  # FFmpeg's own ceiling for frame threads.


class FileSource:
    def __init__(self, given: str, overrides: Overrides, reading: Reading) -> None:
        self.location = Location(given, overrides, reading)
        self.name = name = self.location.name
        self.overrides = self.location.overrides
        # One thread more than cores keeps them busy while a frame waits for the one that it refers to.
        self.threads = min(cores(reading.threads) + (cores(reading.threads) > 1), _MOST_DECODER_THREADS)
        self._film_grain = reading.film_grain
        self._clock_jumps = False  # Known once it has been read that far. Its timestamps then name no one place.
        if self.overrides.size and reading.align != "none":
            with self.location.open() as container:
                check_layout(name, container, seekable=not self.location.pipe)
        with self.location.open() as container:
            self._stream = main_stream(name, container, self.overrides).index
        with self.location.open() as container:
            stream = self._prepared(container, threads=1)
            if not self.location.pipe or self.location.pipe.whole:
                check_index(name, container, stream, self.location.size_bytes)
            opening = self._opening(container, stream)
            self.first_frame = planar(name, opening[0])
            self.info = describe(name, stream, opening, self.overrides)
            self.start_s = opening[0].time or 0.0
            self._first_pts = opening[0].best_effort_timestamp
            # AVI has no times of its own, and those guessed for its reordered frames are wrong.
            guessed = container.format.name == "avi" and stream.codec_context.has_b_frames
            self._own_clock = self.info.timed and not (self.overrides.rate or guessed or self._first_pts is None)
        if self.info.duration_s is None and not self.location.pipe:
            self.info = replace(self.info, duration_s=float(self._count_packets() / self.info.rate))

    @property
    def rereadable(self) -> bool:
        return self.location.pipe is None or self.location.pipe.complete

    @property
    def seekable(self) -> bool:
        return self._own_clock and self.location.pipe is None and not self._clock_jumps

    def _stream_of(self, container: InputContainer) -> av.VideoStream:
        return next(stream for stream in container.streams.video if stream.index == self._stream)

    def _prepared(self, container: InputContainer, threads: int) -> av.VideoStream:
        stream = self._stream_of(container)
        context = stream.codec_context
        if context.width and context.height:
            check_size(self.name, context.width, context.height)
        context.thread_type = "AUTO"
        context.thread_count = threads
        settings = DECODER_LIMITS | ({} if self._film_grain else {"export_side_data": "film_grain"})
        # The JPEG decoder would fill a truncated picture with grey, and not flag it.
        context.options = {**settings, **({"err_detect": "explode"} if context.name == "mjpeg" else {})}
        return stream

    def _opening(self, container: InputContainer, stream: av.VideoStream) -> list[av.VideoFrame]:
        try:
            opening = list(
                islice(
                    chain.from_iterable(map(self._decoded, container.demux(stream))),
                    2 if may_be_still(container) else 1,
                )
            )
        except av.FFmpegError as error:
            cause = f"it cannot be decoded, or is larger than the limit of 8K ({error.strerror})"
            raise damaged(self.name, 0, cause) from error
        if not opening:
            raise JldError(f"{self.name}: has no picture that can be decoded")
        check_size(self.name, opening[0].width, opening[0].height)
        return opening

    def _count_packets(self) -> int:
        with self.location.open() as container:
            return sum(bool(packet.size) for packet in container.demux(self._stream_of(container)))

    def packets_of(self, container: InputContainer) -> Generator[tuple[float | None, int]]:
        """The stated time and the size of each coded frame that is shown, in the file's order. Nothing is decoded."""
        stream = self._stream_of(container)
        try:
            shown = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
            for number, packet in enumerate(shown):
                time_s = self._seconds(stream, packet.pts) if self._own_clock else float(number / self.info.rate)
                yield time_s, packet.size
        except av.FFmpegError:
            yield None, 0  # Decoding will say where it is damaged.

    def frames(self, start_s: float = 0.0, on_packet: OnPacket = None) -> Generator[Timed]:
        with self.location.open() as container:
            yield from self.frames_of(container, start_s, on_packet)

    def frames_of(self, container: InputContainer, start_s: float, on_packet: OnPacket = None) -> Generator[Timed]:
        """As `frames`, on a container that the caller keeps open between seeks."""
        sought, given_s = self.seekable and start_s > 0, -1.0
        try:
            with closing(self._read(container, start_s, sought, on_packet)) as frames:
                for timed in frames:
                    given_s = timed[0]
                    yield timed
        except Damaged:
            if not sought:
                raise
            # A decoder may need something that came before the keyframe. Only reading from the top proves damage.
            with self.location.open() as fresh, closing(self._read(fresh, start_s, False, None)) as frames:
                yield from (timed for timed in frames if timed[0] > given_s)

    def _read(self, container: InputContainer, start_s: float, sought: bool, on_packet: OnPacket) -> Generator[Timed]:
        stream = self._stream_of(container)
        if is_new := not stream.codec_context.is_open:
            self._prepared(container, self.threads)
        frame_s = float(1 / self.info.rate)
        audit = PacketAudit(container, stream)
        clock = _Clock(frame_s, spliced=container.format.name in ("mpegts", "mpeg"))
        try:
            if sought and is_new and self.info.codec == "h264" and "444" in self.first_frame.format.name:
                self._opening(container, stream)  # Its SEI names the x264 versions whose 4:4:4 needs a workaround.
            packets = self._seek(container, stream, start_s) if sought else container.demux()
            with closing(self._decode(packets, stream, audit, on_packet)) as decoded:
                for frame in decoded:
                    stated_s = self._seconds(stream, frame.best_effort_timestamp)
                    if sought and (stated_s is None or stated_s < start_s):
                        continue
                    before_s, time_s = clock.last_s, clock.advance(stated_s, frame.key_frame)
                    self._clock_jumps |= bool(clock.shift_s)
                    if frame.is_corrupt:
                        raise damaged(self.name, time_s, "a frame cannot be decoded whole")
                    if audit.skipped_bytes and before_s is not None and time_s - before_s > 1.5 * frame_s:
                        raise damaged(self.name, before_s, "frames are lost in a corrupt stretch")
                    if time_s >= start_s:
                        yield time_s, planar(self.name, frame)
        except av.FFmpegError as error:
            raise damaged(self.name, clock.last_s or start_s, f"it cannot be decoded ({error.strerror})") from error
        except CorruptPacket as error:
            raise damaged(self.name, clock.last_s or start_s, "a frame is cut short or corrupt") from error
        if cause := audit.shortfall(self.location.head, self.location.size_bytes, frame_s):
            raise damaged(self.name, clock.last_s or start_s, cause)

    def _decode(
        self, packets: Iterator[av.Packet], stream: av.VideoStream, audit: PacketAudit, on_packet: OnPacket
    ) -> Generator[av.VideoFrame]:
        for packet in packets:
            audit.see(packet)
            if packet.stream is stream:
                if on_packet and not packet.is_discard:  # An edit list hides those.
                    on_packet(packet.size)
                yield from self._decoded(packet)

    def _decoded(self, packet: av.Packet[av.VideoStream]) -> list[av.VideoFrame]:
        try:
            return packet.decode()
        except av.error.MemoryError as error:
            raise MachineError(f"{self.name}: the decoder ran out of memory; free some, or lower --threads") from error

    def _seconds(self, stream: av.VideoStream, pts: int | None) -> float | None:
        if not self._own_clock or pts is None or self._first_pts is None or not stream.time_base:
            return None
        return (pts - self._first_pts) * stream.time_base.numerator / stream.time_base.denominator

    def _seek(self, container: InputContainer, stream: av.VideoStream, start_s: float) -> Iterator[av.Packet]:
        """Packets from a keyframe no later than `start_s`. A plain seek can land past it, so check, and back off."""
        assert self._first_pts is not None and stream.time_base
        wanted = self._first_pts + int(start_s / stream.time_base)
        back_s = 0.0
        while True:
            container.seek(wanted - int(back_s / stream.time_base), stream=stream)
            packets = container.demux()
            key = next((p for p in packets if p.stream is stream and p.is_keyframe), None)
            if key is not None and key.pts is not None and key.pts <= wanted:
                break
            if back_s > start_s + 4:
                raise JldError(f"{self.name}: cannot be searched for {start_s:.2f} s; its timestamps are broken")
            back_s = 2 * back_s + 1
        context = stream.codec_context
        for packet in chain([key], packets):
            if context.name in _SKIPS_BY_PACKET and packet.stream is stream:
                # On the way to the wanted frame, only frames that others refer to need decoding.
                context.skip_frame = "NONREF" if packet.pts is not None and packet.pts < wanted else "DEFAULT"
            yield packet


class _Clock:
    """Turns stated times, which may be missing, repeat or jump, into times that always rise."""

    def __init__(self, frame_s: float, spliced: bool) -> None:
        self._frame_s = frame_s
        self._spliced, self._steady = spliced, True
        self.shift_s = 0.0
        self.last_s: float | None = None

    def advance(self, stated_s: float | None, is_keyframe: bool) -> float:
        if self.last_s is None:
            self.last_s = stated_s or 0.0
        elif stated_s is None:
            self.last_s += self._frame_s
        else:
            step_s = stated_s + self.shift_s - self.last_s
            afresh = self._spliced and self._steady and is_keyframe and not 0 <= step_s <= _SPLICE_AT_KEYFRAME_S
            if afresh or step_s <= -1 or (self._spliced and step_s > _SPLICE_S):
                self.shift_s = self.last_s + self._frame_s - stated_s
            elif step_s > 2.5 * self._frame_s:
                self._steady = False
            # A repeated timestamp does not move the frames after it.
            time_s = stated_s + self.shift_s
            self.last_s = time_s if time_s > self.last_s else self.last_s + self._frame_s / 2
        return self.last_s
