"""The video renditions of a local HLS playlist or DASH manifest, each as the segments that make it up.

FFmpeg is given only their bytes. Its own HLS reader waits for an unfinished playlist, and PyAV has none for DASH.
"""

import io
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from jldvideo.errors import JldError
from jldvideo.media.read.members import MAX_MEMBERS, joined, parse_hls, playlist_at, split_choice, well_formed

_NOT_VIDEO = ("mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac", "mp3", "dts", "mha", "mhm", "wvtt", "stpp")


class Segment(NamedTuple):
    path: Path
    start: int
    size: int


Renditions = dict[str, Callable[[], Iterable[Segment]]]  # By what follows `#` in their names.


@dataclass(frozen=True)
class Rendition:
    segments: tuple[Segment, ...]

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_Joined(self.segments))


def each_rendition(inputs: Iterable[Any]) -> list[Any]:
    """The inputs, with `master.m3u8#720p.m3u8` and so on in place of a playlist that has several renditions."""
    found = []
    for given in inputs:
        try:
            is_file = isinstance(given, str | os.PathLike) and os.path.isfile(given)  # noqa: PTH113
            choices = list(_renditions(Path(given)) or ()) if is_file else []
        except JldError:
            choices = []  # Opening it says why, and stops no other encode.
        found += [f"{os.fspath(given)}#{choice}" for choice in choices] if choices[1:] else [given]
    return found


def rendition_of(name: str) -> Rendition | None:
    """None unless `name` is an HLS playlist or a DASH manifest, or one rendition of such."""
    path, choice = split_choice(name)
    if (renditions := _renditions(path)) is None:
        return None
    if not renditions:
        raise JldError(f"{name}: is a playlist with no video")
    names = ", ".join(f"{path}#{each}" for each in renditions)
    if choice is None and len(renditions) > 1:
        raise JldError(
            f"{name}: has {len(renditions)} video renditions, and there is room for one here. Name one of {names}; "
            "as an encode, `jldvideo score` and `score_renditions` take them all"
        )
    if choice is not None and choice not in renditions:
        raise JldError(f"{name}: no such rendition; there are {names}")
    with well_formed(path):
        segments = tuple(islice(renditions[next(iter(renditions)) if choice is None else choice](), MAX_MEMBERS + 1))
    if not 0 < len(segments) <= MAX_MEMBERS:
        raise JldError(f"{name}: lists no segments, or more than the limit of {MAX_MEMBERS:,}")
    return Rendition(segments)


def _renditions(path: Path) -> Renditions | None:
    kind, data = playlist_at(path)
    with well_formed(path):
        return _hls(path, data) if kind == "hls" else _dash(path, fromstring(data)) if kind == "dash" else None


def _local(playlist: Path, address: str) -> Path:
    if re.match(r"\w+://|data:", address):
        raise JldError(f"{playlist}: is a playlist that points to a URL; only local files are read")
    path = playlist.parent / address
    return path if os.path.lexists(path) else playlist.parent / unquote(address.partition("?")[0])


def _segment(playlist: Path, address: str, start: int = 0, size: int | None = None) -> Segment:
    path = _local(playlist, address)
    if not os.path.isfile(path):  # noqa: PTH113
        raise JldError(f"{playlist}: its segment {path} is missing, or is no regular file")
    room = path.stat().st_size - start
    if start < 0 or not 0 < (room if size is None else size) <= room:
        raise JldError(f"{playlist}: its segment {path} is empty or truncated")
    return Segment(path, start, size or room)


def _hls(path: Path, data: bytes) -> Renditions:
    playlist = parse_hls(data)
    if not playlist["is_variant"]:
        return {path.name: partial(_hls_segments, path)}
    addresses = [
        variant["uri"]
        for variant in playlist["playlists"]
        for codecs in [variant["stream_info"].get("codecs", "").lower().split(",")]
        if not all(codec.strip().startswith(_NOT_VIDEO) for codec in codecs)
    ]
    addresses += [each["uri"] for each in playlist["media"] if each.get("type") == "VIDEO" and each.get("uri")]
    return {address: partial(_variant_segments, path, address) for address in addresses}


def _variant_segments(master: Path, address: str) -> Iterator[Segment]:
    path = _local(master, address)
    try:
        yield from _hls_segments(path)
    except JldError as error:
        raise JldError(f"{master}#{address}: {error}") from error


def _hls_segments(path: Path) -> Iterator[Segment]:
    """Those that it lists now, whether or not it has an end tag."""
    kind, data = playlist_at(path)
    if kind != "hls" or (playlist := parse_hls(data))["is_variant"]:
        raise JldError(f"{path}: is missing, or is no playlist of segments")
    header, end = None, 0

    def part(address: str, byte_range: str | None) -> Segment:
        size, _, start = (byte_range or "").partition("@")
        return _segment(path, address, int(start or end), int(size)) if size else _segment(path, address)

    for entry in filter(lambda entry: "uri" in entry, playlist["segments"]):
        if (entry.get("key") or {}).get("method", "NONE") != "NONE":
            raise JldError(f"{path}: is encrypted; score the rendition before it is encrypted")
        if section := entry.get("init_section"):
            own = part(section["uri"], section.get("byterange"))
            if header is None:
                yield own
            elif own != header and Rendition((own,)).open().read() != Rendition((header,)).open().read():
                raise JldError(f"{path}: changes its EXT-X-MAP in mid-stream; score each part by itself")
            header = own
        yield (segment := part(entry["uri"], entry.get("byterange")))
        end = segment.start + segment.size


def _dash(path: Path, root: Element) -> Renditions:
    periods = root.findall("{*}Period")
    if periods[1:]:
        raise JldError(f"{path}: has {len(periods)} periods; score each by itself")
    renditions: Renditions = {}
    for group in periods[0].iterfind("{*}AdaptationSet"):
        trick_play = any("trickmode" in each.get("schemeIdUri", "") for each in group)
        for each in group.iterfind("{*}Representation"):
            kind = each.get("mimeType") or group.get("mimeType") or group.get("contentType") or "video"
            if kind.startswith("video") and not trick_play:
                renditions[each.attrib["id"]] = partial(_dash_segments, path, [root, periods[0], group, each])
    return renditions


def _dash_segments(path: Path, levels: list[Element]) -> Iterator[Segment]:
    """`levels` run from the manifest down to one representation, and each inherits from those above."""

    def inherited(tag: str) -> list[Element]:
        return [found for level in levels if (found := level.find(tag)) is not None]

    def part(address: str, byte_range: str | None = None) -> Segment:
        first, _, last = (byte_range or "0-").partition("-")
        return _segment(path, joined(base, address), int(first), int(last) + 1 - int(first) if last else None)

    if inherited("{*}ContentProtection"):
        raise JldError(f"{path}: is encrypted; score the rendition before it is encrypted")
    base = ""
    for each in inherited("{*}BaseURL"):
        base = joined(base, (each.text or "").strip())
    if template := {key: value for each in inherited("{*}SegmentTemplate") for key, value in each.items()}:
        known = {"RepresentationID": levels[-1].attrib["id"], "Bandwidth": int(levels[-1].get("bandwidth", 0))}
        if "initialization" in template:
            yield part(_filled(template["initialization"], known))
        timeline = inherited("{*}SegmentTemplate/{*}SegmentTimeline")
        length = _seconds(levels[1].get("duration") or levels[0].get("mediaPresentationDuration"))
        slots = _slots(timeline[-1] if timeline else None, template, length * int(template.get("timescale", 1)))
        names = (
            (_filled(template["media"], known | {"Number": number, "Time": time}), listed)
            for number, (time, listed) in enumerate(slots, int(template.get("startNumber", 1)))
        )
        for name, _ in takewhile(lambda each: each[1] or _local(path, joined(base, each[0])).exists(), names):
            yield part(name)
    elif lists := inherited("{*}SegmentList"):
        for header in inherited("{*}SegmentList/{*}Initialization")[-1:]:
            yield part(header.get("sourceURL", ""), header.get("range"))
        for each in lists[-1].iterfind("{*}SegmentURL"):
            yield part(each.get("media", ""), each.get("mediaRange"))
    else:
        yield part("")


def _slots(timeline: Element | None, template: dict[str, str], length: float) -> Iterator[tuple[int, bool]]:
    """Each segment's time, and whether it must be there: an open or rounded length only says that it may."""
    if timeline is None:
        step = int(template["duration"])
        for time in takewhile(lambda time: time < length, count(0, step)):
            yield time, time + step < length < math.inf
        return
    entries, time = timeline.findall("{*}S"), 0
    for entry, following in zip(entries, [*entries[1:], None], strict=True):
        time, step, repeats = int(entry.get("t", time)), int(entry.attrib["d"]), int(entry.get("r", 0))
        end = (
            time + step * (repeats + 1)
            if repeats >= 0
            else math.inf
            if following is None
            else int(following.attrib["t"])
        )
        while time < end:
            yield time, end < math.inf
            time += step


def _seconds(duration: str | None) -> float:
    parts = re.fullmatch(r"P(?:0Y)?(?:0M)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", duration or "")
    return float(np.dot([float(part) for part in parts.groups("0")], [86400, 3600, 60, 1])) if parts else math.inf


def _filled(template: str, values: dict[str, Any]) -> str:
    return re.sub(
        r"\$(\w*)(?:%0?(\d\d?)d)?\$",
        lambda found: str(values[found[1]]).zfill(int(found[2] or 0)) if found[1] else "$",
        template,
    )


class _Joined(io.RawIOBase):
    """Segments, end to end."""

    def __init__(self, segments: tuple[Segment, ...]) -> None:
        self._segments, self._position = segments, 0
        self._ends = np.cumsum([segment.size for segment in segments])

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, int(self._ends[-1]))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        number = int(np.searchsorted(self._ends, self._position, "right"))
        if number == len(self._segments):
            return 0
        (path, start, size), left = self._segments[number], int(self._ends[number]) - self._position
        try:
            with path.open("rb") as file:
                file.seek(start + size - left)
                filled = file.readinto(memoryview(buffer)[:left])
        except OSError as error:
            raise JldError(f"{path}: {error.strerror}") from error
        self._position += filled
        return filled
