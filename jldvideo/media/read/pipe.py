"""A pipe that can be read again, as far as a temporary file can hold it."""

import io
import os
import shutil
import tempfile
import threading
import weakref

from jldvideo.errors import JldError, temporary_space

MAX_KEPT_BYTES = 8 * 2**30
_BLOCK_BYTES = 2**20
_MOST_LEADING_BOXES = 16


class Pipe:
    """Keeps what it reads, since probing and correcting a slip both start from the top again."""

    def __init__(self, name: str, descriptor: int) -> None:
        self._name, self._descriptor = name, descriptor
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._limit = min(MAX_KEPT_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        self._lock = threading.Lock()
        self.size = 0
        weakref.finalize(self, self._copy.close)
        weakref.finalize(self, os.close, descriptor)
        self.whole = self._index_comes_last()
        while self.whole and self.read_at(self.size, _BLOCK_BYTES):
            if not self.complete:
                raise JldError(
                    f"{name}: is an MP4 with its index last, and too long to keep from a pipe. Score it from a file, "
                    "or write it with -movflags +faststart"
                )

    @property
    def complete(self) -> bool:
        return self.size <= self._limit

    def open(self) -> io.RawIOBase:
        """A reader with a position of its own."""
        return _Cursor(self)

    def read_at(self, position: int, count: int) -> bytes:
        """Up to `count` bytes, and none only at the end."""
        with self._lock:
            while position > self.size and self._take(_BLOCK_BYTES):
                pass
            if position >= self.size:
                return self._take(count)
            if not self.complete:
                raise JldError(f"{self._name}: must be read twice, but is too long to keep. Score it from a file")
            self._copy.seek(position)
            return self._copy.read(count)

    def _take(self, count: int) -> bytes:
        data = os.read(self._descriptor, count)
        self.size += len(data)
        if self.complete:
            with temporary_space():
                self._copy.seek(0, os.SEEK_END)
                self._copy.write(data)
                self._copy.flush()
        else:
            self._copy.truncate(0)
        return data

    def peek(self, position: int, count: int) -> bytes:
        data = b""
        while len(data) < count and (more := self.read_at(position + len(data), count - len(data))):
            data += more
        return data

    def _index_comes_last(self) -> bool:
        """Such an MP4 cannot be read before all of it has come."""
        position = 0
        for _ in range(_MOST_LEADING_BOXES):
            box = self.peek(position, 8)
            if box[4:] not in (b"ftyp", b"free", b"wide", b"skip", b"uuid"):
                return box[4:] == b"mdat"
            position += int.from_bytes(box[:4], "big")
        return False


class _Cursor(io.RawIOBase):
    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._position = pipe, 0

    def read(self, count: int = -1) -> bytes:
        data = self._pipe.read_at(self._position, count)
        self._position += len(data)
        return data

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """FFmpeg would ask for the size of anything that it can seek in."""
        return self._pipe.whole

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._pipe.size)[whence]
        return self._position
