"""Encodes of one reference, set against their bitrates and compared codec by codec."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from jldvideo.analysis.curves import savings
from jldvideo.results import Result

_FEWEST_POINTS = 3  # Two would make a straight line of a curve.
_NAMES = {"h264": "H.264", "hevc": "HEVC", "av1": "AV1", "vp9": "VP9", "vvc": "VVC"}


@dataclass(frozen=True)
class ByCodec:
    """Each codec's results by rising bitrate, and what each later codec saves against the first, by metric."""

    results: dict[str, list[Result]]
    savings: dict[str, dict[str, float | None]]


def codec_of(result: Result) -> str:
    codec: str = result.provenance["distorted"]["codec"]
    return _NAMES.get(codec, codec)


def on_one_scale(results: Sequence[Result]) -> bool:
    return len({(result.scale, *result.provenance["display"]) for result in results}) == 1


def by_codec(results: Sequence[Result]) -> ByCodec:
    """Empty, unless all were scored alike and on as many frames."""
    groups, curves = defaultdict(list), defaultdict(list)
    if on_one_scale(results) and len({result.frames for result in results}) == 1:
        for result in results:
            if (kbps := result.bitrate_kbps) and result.jld:
                groups[codec_of(result)].append(result)
                curves[codec_of(result)].append((kbps, result.jld, next(iter(result.vmaf.values()), None)))
    return ByCodec(
        {codec: sorted(group, key=lambda result: result.bitrate_kbps or 0) for codec, group in groups.items()},
        {codec: savings(next(iter(curves.values())), curves[codec], _FEWEST_POINTS) for codec in list(curves)[1:]},
    )
