"""ladder.json, and the report that is drawn from it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jldvideo.analysis.curves import hull
from jldvideo.files import write_text
from jldvideo.media.write.package.rules import Check
from jldvideo.pipelines.ladder.choice.rungs import Limits, check_rungs, missed
from jldvideo.pipelines.ladder.choice.settle import Choice
from jldvideo.reports.ladder import ladder_page
from jldvideo.version import __version__

SCHEMA = 1
REPORTS = ("ladder.json", "report.html")
Ladder = dict[str, Any]  # As ladder.json.
_UNEVEN = "The title is mostly black or still, and a cap near its average would starve the rest, so its caps are looser"


def record_of(
    source: str, limits: Limits, choice: Choice, more: Sequence[dict[str, Any]], checks: Sequence[Check] = ()
) -> Ladder:
    """`more` has further keys for each rung, and `checks` those of the package."""
    metric, rungs = limits.metric, choice.rungs
    on_hull, misses = set(hull([probe.point(metric) for probe in choice.probes])), missed(rungs, choice.guesses, limits)
    return {
        "schema": SCHEMA,
        "jldvideo": __version__,
        "source": source,
        "metric": metric.name,
        "scale": rungs[0].scale,
        "met": not any(map(limits.given, misses)),
        "missed": misses,
        "notes": [_UNEVEN] if choice.uneven else [],
        "rungs": [rung.row() | extra for rung, extra in zip(rungs, more, strict=True)],
        "checks": [asdict(check) for check in (*check_rungs(rungs), *checks)],
        "probes": [
            {key: value for key, value in probe.row().items() if key not in ("shots", "warnings")}
            | {"on_hull": probe.point(metric) in on_hull}
            for probe in choice.probes
        ],
    }


def write_reports(record: Ladder, stage: Path) -> Ladder:
    write_text(stage / "report.html", ladder_page(record))
    write_text(stage / "ladder.json", json.dumps(record, indent=1))
    return record
