"""What is kept of every frame for pairing: its time and its signature."""

import tempfile
import weakref
from array import array

import numpy as np

from jldvideo.errors import temporary_space
from jldvideo.media.read.bitrate import peak_kbps

_IN_MEMORY_BYTES = 2**21  # The rest goes to a temporary file, so memory does not grow with length.
_LOWEST, _RANGE = -0.25, 1.5  # Room for values past black and white.
JITTER_S = 0.0015  # Matroska rounds times to milliseconds.
FLAT = 2 / 255  # A picture with less contrast than this says nothing about its place.


class Track:
    """A reader writes it; others read it once that has ended."""

    def __init__(self, rate: float) -> None:
        self.frame_s = 1 / rate
        self._times = array("d")
        self.sizes: set[tuple[int, ...]] = set()
        self._cells, self._packets = 0, array("q")
        self._store = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._store.close)

    def __len__(self) -> int:
        return len(self._times)

    def append(self, time_s: float, signature: np.ndarray) -> None:
        self._times.append(time_s)
        self._cells = signature.size
        with temporary_space():
            self._store.seek(0, 2)
            self._store.write(((signature - _LOWEST) * (65535 / _RANGE)).clip(0, 65535).astype(np.uint16).tobytes())
            self._store.flush()

    def add_packet(self, size_bytes: int) -> None:
        self._packets.append(size_bytes)

    @property
    def bitrate_kbps(self) -> float:
        return sum(self._packets) / 125 / self.duration_s

    @property
    def peak_kbps(self) -> float | None:
        if not (count := len(self._packets)):
            return None
        return peak_kbps(self._packets, self.times[np.arange(count) * len(self) // count], self.duration_s)

    @property
    def times(self) -> np.ndarray:
        return np.array(self._times)

    @property
    def steady(self) -> bool:
        """Whether every frame comes when the stated rate says."""
        return bool(np.abs(np.diff(self.times) - self.frame_s).max(initial=0) < max(JITTER_S, self.frame_s / 20))

    @property
    def usual_s(self) -> float:
        """From one frame to the next. The stated rate of a file that pauses is only a mean, or a guess."""
        return self.frame_s if self.steady else float(np.median(np.diff(self.times)))

    @property
    def duration_s(self) -> float:
        return self._times[-1] - self._times[0] + self.frame_s

    def signatures(self, indices: np.ndarray) -> np.ndarray:
        """With brightness and contrast taken out, so that a fade cannot pass for a shift in time."""
        wanted, order = np.unique(indices.clip(0, len(self) - 1), return_inverse=True)
        parts = []
        for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1):
            self._store.seek(int(run[0]) * self._cells * 2)
            parts.append(np.frombuffer(self._store.read(len(run) * self._cells * 2), np.uint16))
        values = np.concatenate(parts).reshape(len(wanted), -1)[order] * (_RANGE / 65535)
        values -= values.mean(1, keepdims=True)
        values /= np.sqrt(np.einsum("ij,ij->i", values, values) / self._cells + FLAT**2)[:, None]
        return values
