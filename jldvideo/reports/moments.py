"""The moments that a report shows."""

import base64
from dataclasses import dataclass

import numpy as np

from jldvideo.reports.images import encoded, overlay
from jldvideo.results import Box, Result

_DETAIL = (512, 288)
_SPELL_S = 0.5
_LEAST_GAP = 1.0  # In standard deviations over the title.


@dataclass(frozen=True)
class Exhibit:
    """A part of one pair at its displayed size, and the whole frame's heat map; pictures are data URLs."""

    title: str
    frame: int
    time_s: float
    reference: str
    distorted: str
    heat: str
    outline: tuple[float, ...]  # The part's left, top, width and height, in percent of the frame.

    @classmethod
    def of(
        cls,
        title: str,
        frame: int,
        time_s: float,
        box: Box | None,
        pictures: tuple[np.ndarray, np.ndarray],
        heat: np.ndarray,
        hottest: float,
    ) -> "Exhibit":
        size = np.array(heat.shape[::-1])
        centre = (
            np.array(box[:2]) + np.array(box[2:]) // 2 if box else np.unravel_index(heat.argmax(), heat.shape)[::-1]
        )
        width, height = extent = np.minimum(_DETAIL, size)
        left, top = corner = np.clip(centre - extent // 2, 0, size - extent)
        reference, distorted = (_url(p[top : top + height, left : left + width], "png") for p in pictures)
        whole = _url(overlay(pictures[1], heat, hottest), "jpeg", 768)
        outline = np.round(100 * np.concatenate([corner / size, extent / size]), 2)
        return cls(title, frame, time_s, reference, distorted, whole, tuple(outline.tolist()))


def _url(picture: np.ndarray, kind: str, most_width: int | None = None) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(picture, kind, most_width)).decode()}"


@dataclass(frozen=True)
class Disagreement:
    position: int  # In the timeline.
    time_s: float
    jld: float
    vmaf: float
    title: str


def disagreements(result: Result) -> list[Disagreement]:
    """The half-seconds that the two metrics place most differently within this title."""
    timeline = result.timeline
    if not (timeline and result.vmaf):
        return []
    _, firsts, counts = np.unique(timeline.times_s // _SPELL_S, return_index=True, return_counts=True)
    jld, vmaf = (timeline.over(_SPELL_S, metric) for metric in ("jld", next(iter(result.vmaf))))
    if len(counts) < 4 or not (jld.std() > 1e-9 and vmaf.std() > 1e-9):
        return []
    gaps = (jld - jld.mean()) / jld.std() + (vmaf - vmaf.mean()) / vmaf.std()
    rows = []
    for at in np.argsort(-np.abs(gaps))[:5]:
        if abs(gaps[at]) >= _LEAST_GAP:
            position = int(firsts[at] + counts[at] // 2)
            title = "JLD is harsher than VMAF" if gaps[at] > 0 else "VMAF is harsher than JLD"
            rows.append(Disagreement(position, float(timeline.times_s[position]), jld[at], vmaf[at], title))
    return rows
