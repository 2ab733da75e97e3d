"""Scores and times in words."""

from jldvideo.results import Result


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 2), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{rest:05.2f}" if hours else f"{minutes}:{rest:05.2f}"


def meaning(result: Result) -> str:
    return "lower is better; 0 is identical"
