"""Scores and times in words."""

from jldvideo.analysis.rates import ByCodec
from jldvideo.results import Result

# The median JLD at which x264 encodes pass each VMAF v0.6.1, from benchmarks/guide.py.
GUIDE = {95: 0.032, 90: 0.051, 80: 0.083, 60: 0.143}
_GUIDE_SCALE = "dinov2-pyramid-v1"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 2), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{rest:05.2f}" if hours else f"{minutes}:{rest:05.2f}"


def meaning(result: Result) -> str:
    if result.jld == 0:
        return "no difference in what was compared"
    if result.scale != _GUIDE_SCALE or result.vmaf:  # A measured VMAF needs no guess beside it.
        return "lower is better, and 0 is identical"
    better = [level for level, jld in GUIDE.items() if jld < result.jld]
    worse = [level for level in GUIDE if level not in better]
    band = (
        f"{worse[0]} to {better[-1]}" if better and worse else f"above {worse[0]}" if worse else f"below {better[-1]}"
    )
    return f"lower is better; as a rough guide, such encodes get VMAF {band}"


def savings_in_words(subject: str, savings: dict[str, float | None]) -> str | None:
    """`savings` are shares of the bitrate, by metric."""
    parts = [
        f"{abs(value):.0%} {'less' if value >= 0 else 'more'} by {name.upper()}"
        for name, value in savings.items()
        if value is not None
    ]
    return f"{subject}, at equal quality: {', '.join(parts)}." if parts else None


def codec_savings(codecs: ByCodec) -> list[str]:
    subject = f"against {next(iter(codecs.results), '')}"
    lines = (savings_in_words(f"Bitrate of {codec} {subject}", saved) for codec, saved in codecs.savings.items())
    return list(filter(None, lines))
