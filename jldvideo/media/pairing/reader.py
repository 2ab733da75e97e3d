"""Decoding ahead on a thread of its own, through a bounded queue."""

import math
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass

from jldvideo.media.pairing.track import Track
from jldvideo.media.picture.thumbnail import Thumbnail, Thumbnailer
from jldvideo.media.picture.view import Picture

_AHEAD = 3
# The taker makes the thumbnails of pictures this small: threads would lose more in waiting for the interpreter.
_SMALL_PIXELS = 640 * 480
_PATIENCE_S = 0.3  # A reader that is stuck on a pipe is left behind.


@dataclass(frozen=True, slots=True)
class Seen:
    picture: Picture
    thumbnail: Thumbnail


class Reader:
    """Owns the thread that decodes one file. One other thread takes the frames, which are then in its track."""

    def __init__(self, pictures: Callable[..., Generator[Picture]], size: tuple[int, int], rate: float) -> None:
        """`pictures` is called as `View.pictures` is."""
        self.track = Track(rate)
        stream = pictures(on_packet=self.track.add_packet)
        self._thumbnailer, self._shown_pixels = Thumbnailer(size), math.prod(size)
        self._queue: queue.Queue[Picture | Seen | Exception | None] = queue.Queue(_AHEAD)
        self._closed = False
        self._thread = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self._thread.start()

    def _read(self, pictures: Generator[Picture]) -> None:
        try:
            with closing(pictures):
                small = False
                for number, picture in enumerate(pictures):
                    if self._closed:
                        return
                    small = small if number else max(self._shown_pixels, picture.planes[0].size) <= _SMALL_PIXELS
                    self._queue.put(picture if small else self._seen(picture))
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)

    def _seen(self, picture: Picture) -> Seen:
        thumbnail = self._thumbnailer(picture)
        self.track.append(picture.time_s, thumbnail.signature)
        self.track.sizes.add(picture.planes[0].shape)
        return Seen(picture, thumbnail)

    def take(self) -> Seen | None:
        """The next frame, or None once, at the end."""
        item = self._queue.get()
        if isinstance(item, Exception):
            raise item
        return self._seen(item) if isinstance(item, Picture) else item

    def close(self) -> None:
        self._closed = True
        with suppress(queue.Empty):
            while True:
                self._queue.get_nowait()
        self._thread.join(_PATIENCE_S)
