"""One playlist, and finding the files that it names.

A local playlist leads only to local files, and a remote one only to its own server or bucket.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from jldvideo.errors import JldError
from jldvideo.media.read.members import MAX_MEMBERS, playlist_at, spellings, well_formed
from jldvideo.media.read.playlists.segments import Segment
from jldvideo.media.read.remote import AT_ONCE, NoSuchFile, Remote
from jldvideo.results import Bandwidth


class Listed(NamedTuple):
    """A segment, as a playlist names it."""

    address: str
    start: int = 0
    size: int | None = None  # None runs to the end of the file.
    seconds: float | None = None  # None for a header, and NaN where it is not stated.
    certain: bool = True  # Otherwise the rendition may have ended before it.


class Track(NamedTuple):
    """One video rendition, of which nothing is read until it is asked for."""

    segments: Callable[[], list[Segment]]
    bandwidth: Callable[[], Bandwidth]


@dataclass(frozen=True)
class Playlist:
    file: Path | Remote
    kind: str | None  # None for any other file.
    data: bytes

    @classmethod
    def at(cls, file: Path | Remote) -> Playlist:
        return cls(file, *playlist_at(file))

    def __str__(self) -> str:
        return str(self.file)

    def beside(self, address: str) -> Path | Remote:
        if isinstance(self.file, Remote):
            return self.file.beside(address)
        names = spellings(address)
        if re.match(r"\w+://|data:|[/\\]{2}", names[-1]):  # Two slashes name a host, also to Windows.
            raise JldError(f"{self}: is a playlist that points to a URL; a local one may name only local files")
        path = self.file.parent / address
        return path if os.path.lexists(path) else self.file.parent / names[-1]

    def segments(self, listed: Iterable[Listed]) -> list[Segment]:
        with well_formed(self.file):
            found = list(islice(self._located(iter(listed)), MAX_MEMBERS + 1))
        if not 0 < len(found) <= MAX_MEMBERS:
            raise JldError(f"{self}: lists no segments, or more than the limit of {MAX_MEMBERS:,}")
        return found

    def _located(self, listed: Iterator[Listed]) -> Iterator[Segment]:
        files: dict[str, tuple[Path | Remote, int | None]] = {}
        with ThreadPoolExecutor(AT_ONCE) as pool:
            sized = pool.map if isinstance(self.file, Remote) else map
            while batch := list(islice(listed, 4 * AT_ONCE)):
                new = {each.address: self.beside(each.address) for each in batch if each.address not in files}
                files |= zip(new, zip(new.values(), sized(_size_of, new.values()), strict=True), strict=True)
                for address, start, size, seconds, certain in batch:
                    file, whole = files[address]
                    if whole is None and not certain:
                        return
                    if whole is None:
                        raise JldError(f"{self}: its segment {file} is missing, or is no regular file")
                    if start < 0 or not 0 < (whole - start if size is None else size) <= whole - start:
                        raise JldError(f"{self}: its segment {file} is empty or truncated")
                    yield Segment(file, start, size or whole - start, seconds)


def told_apart(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}-{number}" for number, name in enumerate(names, 1)]


def _size_of(file: Path | Remote) -> int | None:
    if isinstance(file, Path):
        return file.stat().st_size if os.path.isfile(file) else None  # noqa: PTH113
    try:
        return file.size
    except NoSuchFile:
        return None
