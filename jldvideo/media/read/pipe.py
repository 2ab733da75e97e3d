"""A pipe that can be read again, as far as a temporary file can hold it."""

import os
import shutil
import tempfile
import weakref

from jldvideo.errors import temporary_space

MAX_KEPT_BYTES = 8 * 2**30


class Pipe:
    """Keeps what it reads, since probing and correcting a slip both start from the top again."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._limit = min(MAX_KEPT_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        self._position = 0
        self.size = 0
        weakref.finalize(self, self._copy.close)
        weakref.finalize(self, os.close, descriptor)

    @property
    def complete(self) -> bool:
        return self.size <= self._limit

    def rewind(self) -> None:
        self._position = 0
        self._copy.seek(0)

    def read(self, count: int) -> bytes:
        if self._position < self.size:
            data = self._copy.read(count)
        else:
            data = os.read(self._descriptor, count)
            self.size += len(data)
            if self.complete:
                with temporary_space():
                    self._copy.write(data)
                    self._copy.flush()
            else:
                self._copy.truncate(0)
        self._position += len(data)
        return data
