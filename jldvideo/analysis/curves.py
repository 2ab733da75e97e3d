"""Rate-distortion curves: their hull, the saving between two, and guesses between probes.

Distortion is any positive measure that falls as quality rises.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
lazy from scipy.interpolate import PchipInterpolator

# Of log rate and log distortion, against CRF in units of the codec's two opening probes' distance.
_USUAL_SLOPES = np.array([-1.05, 0.65])
Scores = tuple[float, float, float | None]  # Of one encode: kb/s, JLD and VMAF.


class Point(NamedTuple):
    """One encode, measured or guessed."""

    kbps: float
    distortion: float
    size: tuple[int, int] = (0, 0)
    crf: int = 0


def frontier(points: Sequence[Point]) -> list[Point]:
    """By rising bitrate, the points that no cheaper one matches."""
    kept: list[Point] = []
    for point in sorted(points):
        if not kept or point.distortion < kept[-1].distortion:
            kept.append(point)
    return kept


def hull(points: Sequence[Point]) -> list[Point]:
    """The convex part of the frontier."""
    kept: list[Point] = []
    for c in frontier(points):
        while len(kept) > 1:
            a, b = kept[-2:]
            if (b.kbps - a.kbps) * (c.distortion - a.distortion) > (b.distortion - a.distortion) * (c.kbps - a.kbps):
                break
            kept.pop()
        kept.append(c)
    return kept


def bd_rate(anchor: Sequence[Point], test: Sequence[Point]) -> float:
    """Bjontegaard's mean change in bitrate from `anchor` to `test`, by PCHIP over the quality that they share."""
    curves = [
        np.array([point[:2] for point in sorted(points, reverse=True)]).reshape(-1, 2).T for points in (anchor, test)
    ]
    if any(len(rates) < 2 or (np.diff(distortions) <= 0).any() for rates, distortions in curves):
        raise ValueError("each curve needs two or more points whose quality rises with bitrate")
    low, high = max(d[0] for _, d in curves), min(d[-1] for _, d in curves)
    if low >= high:
        raise ValueError("the curves share no range of quality")
    areas = [PchipInterpolator(distortions, np.log(rates)).integrate(low, high) for rates, distortions in curves]
    return float(np.expm1((areas[1] - areas[0]) / (high - low)))


def savings(anchor: Sequence[Scores], test: Sequence[Scores], fewest: int = 2) -> dict[str, float | None]:
    """By metric, the share of the bitrate that `test` saves at equal quality.

    None where a frontier has under `fewest` points, or the two share no quality.
    """
    found: dict[str, float | None] = {"jld": None, "vmaf": None}
    for metric, column, sign in (("jld", 1, 1), ("vmaf", 2, -1)):
        curves = [
            frontier([Point(row[0], sign * value) for row in side if (value := row[column]) is not None])
            for side in (anchor, test)
        ]
        with suppress(ValueError):
            found[metric] = round(-bd_rate(*curves), 4) if min(map(len, curves)) >= fewest else None
    return found


def guessed(probes: Sequence[Point], crfs: Sequence[int], unit: int) -> list[Point]:
    """Points of one size at `crfs`: log rate and log distortion run nearly straight between and beyond probes."""
    probes = sorted(probes, key=lambda point: point.crf)
    known, wanted = np.array([point.crf for point in probes]) / unit, np.array(crfs) / unit
    values = np.log(np.array([point[:2] for point in probes]).clip(min=1e-6))
    result = np.stack([np.interp(wanted, known, column) for column in values.T], 1)
    for end, inner, beyond in ((0, 1, (wanted - known[0]).clip(max=0)), (-1, -2, (wanted - known[-1]).clip(min=0))):
        slopes = (values[end] - values[inner]) / (known[end] - known[inner]) if len(probes) > 1 else _USUAL_SLOPES
        # Neighbouring probes can give a slope of any size, or of the wrong sign.
        result += beyond[:, None] * _USUAL_SLOPES * (slopes / _USUAL_SLOPES).clip(0.1, 2.5)
    return [
        Point(kbps, distortion, probes[0].size, crf)
        for (kbps, distortion), crf in zip(np.exp(result).tolist(), crfs, strict=True)
    ]
