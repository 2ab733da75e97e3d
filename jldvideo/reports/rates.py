"""Encodes of one reference, set against their bitrates and compared codec by codec."""

from collections import defaultdict
from collections.abc import Sequence

from jldvideo.analysis.curves import Point, frontier, saving
from jldvideo.reports.wording import savings_in_words
from jldvideo.results import Result

_FEWEST_POINTS = 3  # Two would make a straight line of a curve.
_NAMES = {"h264": "H.264", "hevc": "HEVC", "av1": "AV1", "vp9": "VP9", "vvc": "VVC"}


def codec_of(result: Result) -> str:
    codec: str = result.provenance["distorted"]["codec"]
    return _NAMES.get(codec, codec)


def on_one_scale(results: Sequence[Result]) -> bool:
    return len({(result.scale, *result.provenance["display"]) for result in results}) == 1


def by_codec(results: Sequence[Result]) -> dict[str, list[Result]]:
    """By rising bitrate; nothing, unless all were scored alike and on as many frames."""
    groups = defaultdict(list)
    if on_one_scale(results) and len({result.frames for result in results}) == 1:
        for result in results:
            if result.bitrate_kbps and result.jld:
                groups[codec_of(result)].append(result)
    return {codec: sorted(group, key=lambda result: result.bitrate_kbps or 0) for codec, group in groups.items()}


def codec_savings(results: Sequence[Result]) -> list[str]:
    """Each codec's BD-rate against the one named first, in words."""
    curves = {codec: _curves(group) for codec, group in by_codec(results).items()}
    lines = []
    for codec in list(curves)[1:]:
        first = next(iter(curves))
        savings = {name: saving(curves[first].get(name, []), points) for name, points in curves[codec].items()}
        lines.append(savings_in_words(f"Bitrate of {codec} against {first}", savings))
    return list(filter(None, lines))


def _curves(results: list[Result]) -> dict[str, list[Point]]:
    points = defaultdict(list)
    for result in results:
        points["jld"].append(Point(result.bitrate_kbps or 0, result.jld))
        for value in list(result.vmaf.values())[:1]:
            points["vmaf"].append(Point(result.bitrate_kbps or 0, 100 - value))
    return {name: each for name, each in points.items() if len(frontier(each)) >= _FEWEST_POINTS}
