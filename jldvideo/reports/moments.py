"""The moments that a report shows."""

import base64
from dataclasses import dataclass

import numpy as np

from jldvideo.reports.images import encoded, overlay
from jldvideo.results import Box, Result, Timeline

_DETAIL = (512, 288)
_GAINS = (6, 16)  # From where a step of one code value is plain, to where little of a gradient is left.
_SPELL_S, _ROUNDING_S = 0.5, 0.001
_LEAST_GAP = 1.0  # In standard deviations over the title.


@dataclass(frozen=True)
class Spot:
    """A pair of frames that is worth a picture."""

    title: str
    frame: int  # In the reference.
    time_s: float
    distorted_time_s: float
    box: Box | None = None  # None is wherever the heat map peaks.
    banding: bool = False

    @classmethod
    def at(cls, timeline: Timeline, position: int, title: str, box: Box | None = None, banding: bool = False) -> Spot:
        position = min(position, len(timeline.times_s) - 1)
        times_s = float(timeline.times_s[position]), float(timeline.distorted_times_s[position])
        return cls(title, int(timeline.reference_frames[position]), *times_s, box, banding)


def worst_spot(result: Result) -> Spot | None:
    """Within the worst second: its worst tile, if that is among the result's, or else its worst frame."""
    timeline, second = result.timeline, result.worst_second
    if not (timeline and result.jld):
        return None
    start_s, stop_s = (second.time - _ROUNDING_S, second.time + 1 - _ROUNDING_S) if second else (-np.inf, np.inf)
    title = f"In the worst second, of JLD {second.jld:.4f}" if second and result.frames > 1 else "The worst moment"
    for moment in result.worst:
        if start_s <= moment.time < stop_s:
            return Spot.at(timeline, timeline.position_of(moment.frame), title, moment.box)
    within = (start_s <= timeline.times_s) & (timeline.times_s < stop_s)
    return Spot.at(timeline, int(np.where(within, timeline.jld, -1).argmax()), title)


def banding_spot(result: Result) -> Spot | None:
    timeline, banding = result.timeline, result.banding
    if not (timeline and banding and banding.frame is not None and banding.added > 0):
        return None
    title = f"Banding: CAMBI rises by {banding.added:.1f}"
    return Spot.at(timeline, timeline.position_of(banding.frame), title, banding.box, banding=True)


@dataclass(frozen=True)
class Exhibit:
    """A part of one pair at its displayed size, and the whole frame; pictures are data URLs."""

    title: str
    frame: int
    time_s: float
    reference: str
    distorted: str
    whole: str
    outline: tuple[float, ...]  # The part's left, top, width and height, in percent of the frame.
    banding: bool = False

    @property
    def size(self) -> int:
        return len(self.reference) + len(self.distorted) + len(self.whole)

    @classmethod
    def of(cls, spot: Spot, pictures: tuple[np.ndarray, np.ndarray], heat: np.ndarray, hottest: float) -> Exhibit:
        part, outline = _part(heat, spot.box)
        reference, distorted = (_url(picture[part], "png") for picture in pictures)
        whole = _url(overlay(pictures[1], heat, hottest), "jpeg", 768)
        return cls(spot.title, spot.frame, spot.time_s, reference, distorted, whole, outline)

    @classmethod
    def of_bands(cls, spot: Spot, lumas: tuple[np.ndarray, np.ndarray], picture: np.ndarray) -> Exhibit:
        """`lumas` run from 0 to 255, with their fractions. Both are stretched alike, around the levels in the box."""
        part, outline = _part(lumas[1], spot.box)
        left, top, width, height = spot.box or (0, 0, *picture.shape[1::-1])
        low, middle, high = np.percentile(lumas[1][top : top + height, left : left + width], [2, 50, 98])
        gain = int(np.clip(255 / max(2 * (high - low), 1), *_GAINS))
        stretched = (((luma[part] - middle) * gain + 128).clip(0, 255).round().astype(np.uint8) for luma in lumas)
        reference, distorted = (_url(np.dstack([grey] * 3), "png") for grey in stretched)
        title = f"{spot.title}. The brightness of both is stretched {gain} times, so that bands show"
        return cls(title, spot.frame, spot.time_s, reference, distorted, _url(picture, "jpeg", 768), outline, True)


def _part(values: np.ndarray, box: Box | None) -> tuple[tuple[slice, slice], tuple[float, ...]]:
    """The rows and columns around the box, or else around the highest value; and their outline."""
    size = np.array(values.shape[::-1])
    centre = np.add(box[:2], np.array(box[2:]) // 2) if box else np.unravel_index(values.argmax(), values.shape)[::-1]
    width, height = extent = np.minimum(_DETAIL, size)
    left, top = corner = np.clip(centre - extent // 2, 0, size - extent)
    outline = np.round(100 * np.concatenate([corner / size, extent / size]), 2)
    return (slice(top, top + height), slice(left, left + width)), tuple(outline.tolist())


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
