"""The local files that one input consists of: a playlist's segments, a sequence's frames."""

import glob
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

lazy import m3u8

from jldvideo.errors import JldError
from jldvideo.media.read.remote import Remote
from jldvideo.urls import is_url, split_fragment

MAX_MEMBERS = 2_000_000
MAX_PLAYLIST_BYTES = 2**24
MAX_RENDITIONS = 2000  # Of any kind. The playlist is parsed again for each.
SEQUENCE = re.compile(r"(.*)%(0?\d*)d(.*)")
_HEAD_BYTES = 1024
_NUMBER = "\0"  # Stands for any number in a name.
_PLAIN_VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".mxf", ".ts", ".y4m")  # Not worth a request to tell from playlists.


def files_of(name: str | os.PathLike[str]) -> list[Path]:
    """Each regular file that reading `name` may touch, itself first. What is missing, a pipe or a URL has none."""
    given = os.fspath(name)
    pending = [Path(os.path.realpath("/dev/stdin") if given == "-" else split_choice(given.removeprefix("file://"))[0])]
    found: dict[tuple[str, str], Path] = {}
    for path in pending:
        if not os.path.isfile(path):  # noqa: PTH113  Unlike Path's, it is False for a name that is too long.
            found |= {(str(frame.parent), frame.name): frame for frame in frames_of(path).values()}
        elif (place := (os.path.realpath(path.parent), path.name)) not in found:
            found[place] = path
            pending += (path.parent / entry.removeprefix("file:") for entry in entries_of(path))
        _check_members(given, max(len(pending), len(found)))
    return list(found.values())


def frames_of(pattern: Path) -> dict[int, Path]:
    """The pictures of a sequence such as `frames/%04d.png`, by rising number."""
    parts = SEQUENCE.fullmatch(pattern.name)
    if not parts or not os.path.isdir(pattern.parent):  # noqa: PTH112
        return {}
    numbered = re.compile(rf"{re.escape(parts[1])}([0-9]+){re.escape(parts[3])}")
    found = filter(None, map(numbered.fullmatch, glob.glob(glob.escape(parts[1]) + "*", root_dir=pattern.parent)))  # noqa: PTH207
    # FFmpeg reads only the spelling that the pattern gives a number.
    frames = {int(each[1]): each[0] for each in found if each[1] == str(int(each[1])).zfill(int(parts[2] or 0))}
    return {number: pattern.with_name(frames[number]) for number in sorted(frames)}


def split_choice(name: str) -> tuple[Path, str | None]:
    """`master.m3u8#720p.m3u8` is one rendition of a playlist, unless a file has that very name."""
    if not os.path.lexists(name):
        for mark in re.finditer("#", name):
            if playlist_at(path := Path(name[: mark.start()]))[0] in ("hls", "dash"):
                return path, name[mark.end() :]
    return Path(name), None


def locate(name: str) -> tuple[Path | Remote, str | None]:
    """As `split_choice`, for URLs too."""
    if not is_url(name) or name.startswith("file://"):
        return split_choice(name.removeprefix("file://"))
    url, choice = split_fragment(name)
    return Remote(url), choice


def playlist_kind(head: bytes) -> str | None:
    """Like FFmpeg, this goes by content and not by suffix."""
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith(b"<") and re.search(rb"<(\w+:)?MPD", head):
        return "dash"
    return "hls" if head.startswith(b"#EXTM3U") else "concat" if head.startswith(b"ffconcat") else None


def playlist_at(path: Path | Remote) -> tuple[str | None, bytes]:
    """Its kind and content, if `path` is a playlist."""
    if isinstance(path, Path) and not os.path.isfile(path):  # noqa: PTH113
        return None, b""
    if isinstance(path, Remote) and path.name.lower().endswith(_PLAIN_VIDEOS):
        return None, b""
    try:
        data = _opening(path, _HEAD_BYTES)
        long_comment = b"<!--" in data and not playlist_kind(data)
        if not (kind := playlist_kind(_opening(path, 64 * _HEAD_BYTES) if long_comment else data)):
            return None, b""
        data = data if len(data) < _HEAD_BYTES else _opening(path, MAX_PLAYLIST_BYTES + 1)
    except OSError:
        return None, b""  # Whoever reads it will say why.
    if len(data) > MAX_PLAYLIST_BYTES:
        raise JldError(f"{path}: is a playlist of more than {MAX_PLAYLIST_BYTES >> 20} MiB, which is the limit")
    return kind, data.removeprefix(b"\xef\xbb\xbf").lstrip()


def _opening(path: Path | Remote, most: int) -> bytes:
    if isinstance(path, Remote):
        return path.read(0, most)
    with path.open("rb") as file:
        return file.read(most)


@contextmanager
def well_formed(path: Path | Remote) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, ElementTree.ParseError) as error:
        raise JldError(f"{path}: is not a well-formed playlist ({str(error)[:200]})") from error


def entries_of(path: Path) -> list[str]:
    """What a playlist names, relative to its folder. Whatever fits a template counts, which spares the timeline."""
    found: list[str] = []
    for pieces in templates_of(path):
        pattern = "[0-9]*".join(map(glob.escape, pieces))
        found += fitting(pieces, glob.glob(pattern, root_dir=path.parent)) if pieces[1:] else pieces  # noqa: PTH207
    return found


def templates_of(path: Path | Remote) -> list[list[str]]:
    """What a playlist names, each as the pieces between which a number stands: one piece, for a plain name."""
    kind, data = playlist_at(path)
    with well_formed(path):
        if kind != "dash":
            return [[name] for name in (_hls(parse_hls(path, data)) if kind == "hls" else _concat(os.fsdecode(data)))]
        found = list(islice(_dash(parse_dash(path, data), "", ()), MAX_MEMBERS + 1))
    _check_members(path, len(found))
    return found


def _check_members(name: object, count: int) -> None:
    if count > MAX_MEMBERS:
        raise JldError(f"{name}: names more than {MAX_MEMBERS:,} files, which is the limit")


def fitting(pieces: list[str], names: Iterable[str]) -> list[str]:
    return sorted(filter(re.compile("[0-9]+".join(map(re.escape, pieces))).fullmatch, names))


def parse_hls(path: Path | Remote, data: bytes) -> dict[str, Any]:
    def names_no_file(line: str, *_: Any) -> bool:
        """Such tags are passed over, since players forgive values in them that the parser does not."""
        return not (line.startswith(("#EXTINF", "#EXT-X-STREAM-INF", "#EXT-X-BYTERANGE")) or "URI=" in line)

    parsed = dict(m3u8.parse(text := os.fsdecode(data), custom_tags_parser=names_no_file))
    _check_count(path, len(parsed["playlists"]) + len(parsed["media"]))
    addresses = sum(line.lstrip()[:1] not in "#" for line in text.splitlines())
    if addresses > sum("uri" in entry for entry in parsed["playlists"] + parsed["segments"]):
        raise ValueError("an address has no #EXTINF or #EXT-X-STREAM-INF before it")  # The parser would drop it.
    return parsed


def parse_dash(path: Path | Remote, data: bytes) -> ElementTree.Element:
    if b"<!ENTITY" in data:  # They can swell to a hundred times the limit on its size.
        raise ValueError("it declares XML entities")
    root = ElementTree.fromstring(data)
    _check_count(path, len(root.findall(".//{*}Representation")))
    return root


def _check_count(path: Path | Remote, renditions: int) -> None:
    if renditions > MAX_RENDITIONS:
        raise JldError(f"{path}: lists {renditions:,} renditions, and the limit is {MAX_RENDITIONS:,}")


def spellings(address: str) -> list[str]:
    """The names that a local file may have: as it is written, or as a server would take it."""
    return list(dict.fromkeys((address, unquote(address.partition("?")[0]))))


def _hls(playlist: dict[str, Any]) -> Iterator[str]:
    for kind in ("playlists", "iframe_playlists", "media", "segment_map", "keys", "session_keys", "segments"):
        for entry in playlist[kind]:
            if entry and (uri := entry.get("uri")):
                yield from spellings(uri)


def _concat(text: str) -> Iterator[str]:
    for line in re.findall(r"(?m)^\s*file[ \t]+(.+)", text):
        words = shlex.shlex(line, posix=True)
        words.quotes, words.commenters, words.whitespace_split = "'", "", True
        yield words.get_token() or ""


def _dash(element: ElementTree.Element, base: str, above: tuple[ElementTree.Element, ...]) -> Iterator[list[str]]:
    """A level's address, templates and lists hold for the levels within it, down to each representation."""
    base = joined(base, (element.findtext("{*}BaseURL") or "").strip())
    holders = (
        *above,
        *(each for each in element if each.tag.endswith(("SegmentTemplate", "SegmentList", "SegmentBase"))),
    )
    if not element.tag.endswith("Representation"):
        for child in element:
            if child.tag.endswith(("Period", "AdaptationSet", "Representation")):
                yield from _dash(child, base, holders)
        return
    yield from ([name] for name in spellings(base))
    for entry in (entry for holder in holders for entry in holder.iter()):
        for key in sorted(entry.attrib.keys() & {"media", "initialization", "index", "sourceURL"}):
            name = entry.attrib[key]
            if entry.tag.endswith("SegmentTemplate"):
                name = filled(name, defaultdict(lambda: _NUMBER, RepresentationID=element.get("id", "")), padded=False)
            yield from (each.split(_NUMBER, 4) for each in spellings(joined(base, name)))


def filled(template: str, values: Mapping[str, Any], *, padded: bool = True) -> str:
    """A DASH template, such as `$RepresentationID$_$Number%05d$.m4s`."""
    return re.sub(
        r"\$(\w*)(?:%0?(\d\d?)d)?\$",
        lambda found: str(values[found[1]]).zfill(int(found[2] or 0) * padded) if found[1] else "$",
        template,
    )


def joined(base: str, name: str) -> str:
    """As urljoin, which would drop a leading `..`."""
    return name if re.match(r"/|\w+://", name) else base[: base.rfind("/") + 1] + name if name else base
