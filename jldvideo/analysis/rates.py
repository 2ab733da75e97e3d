"""Groups of encodes, such as two codecs or two settings of one, compared by their bitrates at equal quality."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import stdtrit

from jldvideo.analysis.curves import Point, Scores, frontier, savings
from jldvideo.analysis.rows import Row, equally_long, on_one_scale

FEWEST_POINTS = 3  # Two would make a straight line of a curve.
_THIN_OVERLAP = 0.5


@dataclass(frozen=True)
class Saving:
    """A BD-rate of one title, as the share of the baseline's bitrate that is saved. None is explained in `note`."""

    reference: str
    label: str
    saving_jld: float | None
    saving_vmaf: float | None
    baseline: str
    margin_jld: float | None = None  # Half the width of the 95% interval that the scores' sampling leaves.
    note: str = ""

    @property
    def worse(self) -> bool:
        """Whether it needs more bitrate by either metric."""
        return min(self.saving_jld or 0, self.saving_vmaf or 0) < 0

    @property
    def within_margin(self) -> bool:
        return self.saving_jld is not None and abs(self.saving_jld) < (self.margin_jld or 0)


@dataclass(frozen=True)
class Mean:
    value: float
    ci95: tuple[float, float] | None  # Student's, over titles; one title has none.
    titles: int

    @property
    def unclear(self) -> bool:
        return self.ci95 is not None and self.ci95[0] < 0 < self.ci95[1]


@dataclass(frozen=True)
class Overall:
    """One label against the baseline, over all titles."""

    label: str
    baseline: str
    titles: list[Saving]
    means: dict[str, Mean]  # By metric.

    @property
    def ranked(self) -> list[Saving]:
        """The titles that got worse come first, and then the rest; each from the least saving by JLD."""
        return sorted(self.titles, key=lambda each: (not each.worse, each.saving_jld or 0, each.saving_vmaf or 0))

    @property
    def worse(self) -> list[Saving]:
        return [each for each in self.ranked if each.worse]


def group_of(row: Row) -> str:
    return row.label or row.measured_codec or ""


def grouped(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """By label, or else by codec, in the order of their first rows."""
    groups = defaultdict(list)
    for row in rows:
        groups[group_of(row)].append(row)
    return {name: group for name, group in groups.items() if name}


def compared(rows: Sequence[Row], baseline: str | None = None) -> list[Saving]:
    """Each group of one title's encodes against the baseline, or else against the first group."""
    groups = grouped(rows)
    baseline = baseline or next(iter(groups), "")
    return [saving(label, baseline, groups) for label in groups if label != baseline]


def saving(label: str, baseline: str, groups: dict[str, list[Row]]) -> Saving:
    both = {name: groups.get(name, []) for name in (baseline, label)}
    rows = [row for group in both.values() for row in group]
    sides = [[row for row in group if row.measured_kbps and row.jld] for group in both.values()]
    notes = [f"{failed} of its encodes could not be scored"] if (failed := sum(not row.scale for row in rows)) else []

    def found(jld: float | None = None, vmaf: float | None = None, margin: float | None = None) -> Saving:
        return Saving(rows[0].reference, label, jld, vmaf, baseline, margin, "; ".join(notes))

    if any(row.jld and not row.measured_kbps for row in rows):
        notes.append("the bitrate of some encodes is not known")
    if any(sides) and not (on_one_scale(sides[0] + sides[1]) and equally_long(sides[0] + sides[1])):
        notes.append("the encodes were scored at different sizes, on different scales or over different lengths")
        return found()
    curves = [frontier([Point(kbps, jld) for kbps, jld, _ in map(_scores, side)]) for side in sides]
    shares = savings(list(map(_scores, sides[0])), list(map(_scores, sides[1])), FEWEST_POINTS)
    if shares["jld"] is None:
        short = [name for name, curve in zip(both, curves, strict=True) if len(curve) < FEWEST_POINTS]
        lack = f"{' and '.join(short)} must have {FEWEST_POINTS} or more encodes whose quality rises with bitrate"
        notes.append(lack if short else "the two share no range of JLD")
        return found(None, shares["vmaf"])
    ranges = np.log([[curve[-1].distortion, curve[0].distortion] for curve in curves])
    shared = ranges[:, 1].min() - ranges[:, 0].max()
    if (overlap := shared / np.ptp(ranges)) < _THIN_OVERLAP:
        notes.append(f"the two share only {overlap:.0%} of their range of JLD")
    # An error in log JLD moves log bitrate by the curve's slope, and those of the points in the range average out.
    variance = 0.0
    for side, curve, span in zip(sides, curves, np.ptp(ranges, 1), strict=True):
        widths = [((row.ci95_high or 0) - (row.ci95_low or 0)) / 2 / (row.jld or 1) for row in side]
        slope = math.log(curve[-1].kbps / curve[0].kbps) / span
        variance += slope**2 * np.square(widths).mean() / max((len(curve) - 1) * shared / span, 1)
    return found(shares["jld"], shares["vmaf"], round((1 - shares["jld"]) * math.sqrt(variance), 4))


def _scores(row: Row) -> Scores:
    return row.measured_kbps or 0, row.jld or 0, row.vmaf


def over_titles(titles: Iterable[Sequence[Row]], baseline: str) -> list[Overall]:
    """Every label meets every title, so that one which lacks a side is listed and not passed over."""
    by_title = [groups for rows in titles if (groups := grouped(row for row in rows if row.label))]
    overall = []
    for label in dict.fromkeys(name for groups in by_title for name in groups if name != baseline):
        each = [saving(label, baseline, groups) for groups in by_title if groups.keys() & {label, baseline}]
        columns = {"jld": [title.saving_jld for title in each], "vmaf": [title.saving_vmaf for title in each]}
        known = {metric: [value for value in values if value is not None] for metric, values in columns.items()}
        overall.append(
            Overall(label, baseline, each, {name: _mean(values) for name, values in known.items() if values})
        )
    return overall


def _mean(values: list[float]) -> Mean:
    mean, titles = float(np.mean(values)), len(values)
    if titles == 1:
        return Mean(mean, None, titles)
    reach = float(stdtrit(titles - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(titles))
    return Mean(mean, (mean - reach, min(mean + reach, 1)), titles)  # No more than all of the bitrate can be saved.
