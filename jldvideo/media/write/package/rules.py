"""Holding a written package to Apple's HLS authoring specification, whose numbers the rules carry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import m3u8
import numpy as np

from jldvideo.media.read.playlists.hls import rates_of
from jldvideo.media.read.playlists.playlist import Playlist
from jldvideo.media.write.index import OVERRUN_S, SAME_S
from jldvideo.media.write.package.contents import MASTER, Package, Video
from jldvideo.media.write.timing import KEYFRAME_S, MOST_FPS, SEGMENT_S

MOST_PEAK = 2  # Over the average.
_SAME_LENGTH_S = 0.1
_STEREO_CODECS = ("mp4a.40.2", "mp4a.40.5", "mp4a.40.29")


@dataclass(frozen=True)
class Check:
    """`apple` is None for a rule of our own. `detail` says what breaks the rule."""

    rule: str
    apple: str | None
    holds: bool
    detail: str | None

    @classmethod
    def of(cls, rule: str, apple: str | None, faults: Iterable[str]) -> Check:
        detail = "; ".join(dict.fromkeys(faults))
        return cls(rule, apple, not detail, detail or None)


def check_package(package: Package, folder: Path) -> list[Check]:
    """Rules that do not bear on the package, such as HDR's on SDR, are left out."""
    rules = [*_pictures(package.videos), *_hdr(package.videos), *_segments(package), *_playlists(package, folder)]
    return [Check.of(*rule) for rule in rules]


_Rules = Iterator[tuple[str, str, list[str]]]


def _unless(holds: object, fault: str) -> list[str]:
    return [] if holds else [fault]


def _pictures(videos: list[Video]) -> _Rules:
    codecs, shapes = {video.info.codec for video in videos}, [np.divide(*video.size) for video in videos]
    yield "Video is H.264, HEVC or AV1", "1.1", _unless("vp9" not in codecs, "Apple's players do not take VP9")
    yield (
        "Profile and level are within H.264 High 5.2, HEVC Main 10 5.1 or AV1 6.2",
        "1.3b, 1.6b, 1.37",
        [f"{video.track.name} is {video.track.codec}" for video in videos if not _within_level(video.track.codec)],
    )
    yield "Some video is H.264", "1.12", _unless("h264" in codecs, "a ladder has one codec; older devices need x264")
    yield (
        f"Keyframes come every {KEYFRAME_S} s",
        "1.13",
        [f"{v.track.name} goes {gap:.1f} s without" for v in videos if (gap := _longest_gop_s(v)) > KEYFRAME_S + 0.01],
    )
    yield "Video is progressive", "1.14", [f"{v.track.name} is not" for v in videos if v.info.scan != "progressive"]
    yield (
        "No rung is above 60 fps",
        "1.19",
        [f"{v.track.name} has {v.index.rate:.0f}" for v in videos if v.index.rate > MOST_FPS + (not v.index.steady)],
    )
    yield "Rungs have one shape", "1.33", _unless(max(shapes) < 1.02 * min(shapes), "their aspect ratios differ")
    yield "There are several rungs", "9.9", _unless(videos[1:], "there is one")


def _within_level(codec: str) -> bool:
    family, first, *rest = codec.split(".")
    if family == "avc1":
        return first[:2] in ("42", "4d", "64") and int(first[4:], 16) <= 52
    if family == "hvc1":
        return first in ("1", "2") and int(rest[1][1:]) <= 153
    return family != "av01" or int(rest[0][:2]) <= 18


def _longest_gop_s(video: Video) -> float:
    """To the start of its last frame, since a frame that is held cannot be cut."""
    times_s, keys_s = video.index.times_s, video.index.keyframes_s
    return float((times_s - keys_s[np.searchsorted(keys_s, times_s, "right") - 1]).max())


def _hdr(videos: list[Video]) -> _Rules:
    if not (hdr := [video for video in videos if video.range != "SDR"]):
        return
    yield (
        "HDR is 10-bit HEVC or AV1",
        "1.7",
        [
            f"it is {video.info.color.depth}-bit {video.info.codec}"
            for video in hdr
            if video.info.codec not in ("hevc", "av1") or video.info.color.depth != 10
        ],
    )
    yield (
        "Some HDR is at 30 fps or less",
        "1.20",
        _unless(min(v.index.rate for v in hdr) < 30.01, "all rungs are faster"),
    )
    yield (
        "HDR has SDR variants beside it",
        "1.24",
        _unless(len(hdr) < len(videos), "jldvideo does not tone-map; build a second ladder from an SDR master"),
    )
    if pq := [video for video in hdr if video.range == "PQ"]:
        yield (
            "HDR10 has its mastering display and light levels",
            "1.35",
            _unless(all(len(video.static_metadata) == 2 for video in pq), "the video came without one or both"),
        )


def _segments(package: Package) -> _Rules:
    videos, target_s = package.videos, package.target_s
    ratios = {video.track.name: np.divide(*package.bit_rates(video.track)) for video in videos}
    yield (
        "No segment passes twice its rung's average bitrate",
        "1.30",
        [f"{name} peaks at {ratio:.0%}" for name, ratio in ratios.items() if ratio > MOST_PEAK],
    )
    opened = {key.file for video in videos for key in video.track.keyframes if not key.offset}
    unopened = [part.file for video in videos for part in video.track.segments if part.file not in opened]
    yield "Segments open on a keyframe", "7.4", unopened
    whole = target_s < SEGMENT_S and len(videos[0].track.segments) == 1
    yield (
        f"Segments last {SEGMENT_S} s",
        "7.5, 7.7",
        _unless(
            whole or (target_s == SEGMENT_S and package.longest_s <= SEGMENT_S + OVERRUN_S),
            f"the longest lasts {package.longest_s:.1f} s",
        ),
    )
    starts = [[(part.start - v.track.lead) / v.track.scale for part in v.track.segments] for v in videos]
    aligned = all(len(each) == len(starts[0]) and np.allclose(each, starts[0], 0, SAME_S) for each in starts)
    yield "Segments line up across rungs", "8.22", _unless(aligned, "they start at different times")
    lengths_s = [track.seconds(track.segments).sum() for track in package.tracks]
    slack_s = max(_SAME_LENGTH_S, 1 / min(video.index.rate for video in videos))
    yield (
        "Audio and video last equally long",
        "8.3",
        _unless(np.ptp(lengths_s) <= slack_s, f"they run from {min(lengths_s):.2f} to {max(lengths_s):.2f} s"),
    )


def _playlists(package: Package, folder: Path) -> _Rules:
    """From the files, as a player would find them."""
    master, faults = m3u8.loads((folder / MASTER).read_text()), []
    for variant in master.playlists:
        measured = 1000 * sum(rates_of(Playlist.at(folder / each.uri)) for each in (variant, *variant.media))
        declared = variant.stream_info.average_bandwidth, variant.stream_info.bandwidth
        faults += _unless(np.allclose(declared, measured, rtol=0.1), variant.uri)
    yield "Declared bandwidths are within 10% of measured", "1.26, 1.27", faults
    yield "There is an I-frame playlist", "6.1", _unless(master.iframe_playlists, "there is none")
    if package.audios:
        first = package.audios[0]
        stereo = first.channels == 2 and first.track.codec in _STEREO_CODECS
        yield "There is stereo AAC", "2.3", _unless(stereo, f"the audio is {first.track.codec}")
