"""The limits that fail an encode, and the warnings that it gets without them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from jldvideo.analysis.packages import cheaper_rival
from jldvideo.analysis.rows import Row
from jldvideo.errors import JldError
from jldvideo.guide import JLD_AT_VMAF
from jldvideo.options import Options
from jldvideo.reports import wording
from jldvideo.reports.moments import Spot
from jldvideo.results import Result

_LIKE_VMAF = 10  # Black against white scores about 2, and noise against its negative at most 6.
_MOST_CAMBI = 1000  # libvmaf's own ceiling.


@dataclass(frozen=True)
class Gates:
    """Each tests the value, and not its interval. None is no gate."""

    above: float | None = None
    worst: float | None = None
    banding: float | None = None

    @property
    def given(self) -> dict[str, float]:
        return {f"--fail-{name}": limit for name, limit in vars(self).items() if limit is not None}

    def check(self, options: Options) -> None:
        """Refuse, before any work, a gate that would pass whatever the encode is like."""
        sampling, model = options.sampling, options.model
        has_known_range = model.variant == "pyramid" or (model.lens == "dinov2" and model.variant != "raw")
        for flag, limit in self.given.items():
            if not 0 <= limit < (_MOST_CAMBI if flag == "--fail-banding" else math.inf):
                kind = "a rise in CAMBI, such as 5" if flag == "--fail-banding" else "a distance of 0 or more"
                raise JldError(f"{flag} {limit} is not {kind}")
            if flag != "--fail-banding" and limit >= _LIKE_VMAF and has_known_range:
                guide = ", ".join(f"about {jld} goes with VMAF {vmaf}" for vmaf, jld in JLD_AT_VMAF.items())
                raise JldError(
                    f"{flag} {limit:g} could never fail. It takes a JLD, where lower is better"
                    + f": {guide}" * (model.variant in (None, "pyramid"))
                )
            if flag != "--fail-above" and (sampling.skim or sampling.paper_protocol):
                some = "--skim" if sampling.skim else "--paper-protocol"
                raise JldError(f"{flag} must see every frame, and {some} looks at only some: choose one")

    def failures(self, result: Result) -> list[str]:
        """What was not measured cannot pass."""
        found, worst, banding = [], result.worst_second, result.banding
        if self.above is not None and result.jld > self.above:
            found.append(f"JLD {result.jld:.4f} is above the limit of {self.above:g}")
        if self.worst is not None and not worst:
            found.append("it has no measured worst second, so it cannot pass --fail-worst")
        elif self.worst is not None and worst and worst.jld > self.worst:
            second = f"its worst second, from {wording.clock(worst.time)},"
            found.append(f"{second} scores {worst.jld:.4f}, above the limit of {self.worst:g}")
        if self.banding is not None and not banding:
            found.append("its banding could not be measured, so it cannot pass --fail-banding")
        elif self.banding is not None and banding and banding.added > self.banding:
            when = "" if banding.time is None else f" at {wording.clock(banding.time)}"
            found.append(f"it adds banding of {banding.added:.2f}{when}, above the limit of {self.banding:g}")
        return found

    def findings(self, result: Result, spots: Iterable[Spot | None]) -> list[Spot]:
        """Of the worst moment and the most banded, those that a warning or a failed gate is about."""
        damaged = wording.far_worse_second(result) or replace(self, banding=None).failures(result)
        banded = wording.bands(result) or Gates(banding=self.banding).failures(result)
        return [spot for spot in spots if spot and (banded if spot.banding else damaged)]

    def outdate(self, record: dict[str, object]) -> bool:
        """Whether a stored result is from before a value that is needed was measured."""
        needed = {"worst_second": self.worst, "banding": self.banding}
        return any(limit is not None and key not in record for key, limit in needed.items())

    def row_of(self, result: Result) -> Row:
        return replace(Row.of(result), failed_gates=tuple(self.failures(result)), warnings=wording.warnings(result))


def with_rivals(rows: Sequence[Row]) -> list[Row]:
    """Each rendition, with a warning if a cheaper one of its package looks as good."""
    packages = defaultdict(list)
    for row in rows:
        if row.package and not row.error:
            packages[row.reference, row.package].append(row)
    rivals = (cheaper_rival(row, packages.get((row.reference, row.package), ())) for row in rows)
    return [
        replace(row, warnings=(*row.warnings, wording.outdone(row, rival))) if rival else row
        for row, rival in zip(rows, rivals, strict=True)
    ]
