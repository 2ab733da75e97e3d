"""What `score` makes of its results: a verdict on each, and the logs, heat maps, report and files for CI."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jldvideo.analysis.rates import Saving, compared
from jldvideo.analysis.rows import Row
from jldvideo.compare.comparison import Comparison
from jldvideo.compare.excerpt import whole_match
from jldvideo.compare.maps import HeatMaps, heat_at, screen
from jldvideo.compare.scan import Feed, scan
from jldvideo.compare.session import Session
from jldvideo.errors import JldError, OutputError
from jldvideo.files import Guard, replacing, write_text
from jldvideo.media.pairing.pairs import Pair
from jldvideo.media.read.renditions import bandwidth_of
from jldvideo.options import Model
from jldvideo.pipelines.exhibits import HOTTEST, exhibit
from jldvideo.pipelines.gates import Gates, with_rivals
from jldvideo.pipelines.inputs import guard_over
from jldvideo.progress import OnProgress, Progress
from jldvideo.reports import images, logs
from jldvideo.reports.moments import Exhibit, Spot, banding_spot, disagreements, worst_spot
from jldvideo.reports.wording import title_savings
from jldvideo.results import Result
from jldvideo.urls import is_url, redacted
lazy from jldvideo.reports import ci
lazy from jldvideo.reports.score import Reported, score_page

PathLike = str | os.PathLike[str]
SUFFIXES = {
    "report": (".html", ".htm"), "log": (".json", ".csv"), "map": (".png", ".mp4", ".mkv"),
    "junit": (".xml",), "summary": (".md", ".markdown"),
}  # fmt: skip
# Their pictures are lossless, and the page must stay small enough to send.
_MOST_EXHIBITS, _EXHIBIT_BYTES = 6, 9_000_000


def admit(guard: Guard, option: str, path: Path) -> None:
    """The suffix keeps an option that lacks its value from taking the encode after it."""
    if path.suffix.lower() not in SUFFIXES[option]:
        raise JldError(f"{path}: --{option} writes {' or '.join(SUFFIXES[option])} files")
    guard.admit(path)


@dataclass(frozen=True)
class Review:
    """How the encodes of one call are judged, and where that is written for CI."""

    gates: Gates = Gates()  # noqa: RUF009
    labels: Sequence[str] = ()  # One for each encode, or none.
    baseline: str | None = None
    junit: Path | None = None
    summary: Path | None = None


@dataclass(frozen=True)
class Verdicts:
    outcomes: list[Result | JldError]
    rows: list[Row]  # One for each of those.
    savings: list[Saving]


class Outputs:
    """Takes each result while its files and model are at hand. An output that fails costs no result, and no other."""

    def __init__(
        self,
        reference: Any,
        encodes: Sequence[Any],
        report: PathLike | None,
        log: PathLike | None,
        heat_map: PathLike | None,
        on_progress: OnProgress,
        model: Model,
        review: Review | None = None,
    ) -> None:
        self._count, self._on_progress, self._review = len(encodes), on_progress, review or Review()
        self._report, self._log, self._map = (Path(path) if path else None for path in (report, log, heat_map))
        self._speeds: dict[int, float] = {}
        self._exhibits: list[tuple[bool, int, Exhibit]] = []  # Whether it shows a finding, and of which encode.
        self._errors: list[Exception] = []
        self._started_s = time.monotonic()
        self._names = [os.fspath(each) if isinstance(each, str | os.PathLike) else "" for each in (reference, *encodes)]
        paths = self._report, self._log, self._map, self._review.junit, self._review.summary
        if wanted := {option: path for option, path in zip(SUFFIXES, paths, strict=True) if path}:
            guard = guard_over(filter(None, self._names), model)
            for option, path in wanted.items():
                for target in [self._own(path, n) for n in range(self._count)] if option in ("log", "map") else [path]:
                    admit(guard, option, target)

    def _own(self, path: Path, number: int) -> Path:
        """With several encodes, each gets a numbered file."""
        return path if self._count == 1 else path.with_stem(f"{path.stem}-{number + 1}")

    @contextmanager
    def _apart(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._errors.append(error)

    def add(self, number: int, session: Session, comparison: Comparison, result: Result) -> None:
        self._speeds[number] = result.frames / (time.monotonic() - self._started_s)
        if (self._map or self._report) and not comparison.match.rereadable:
            cause = "--map and the pictures of --report read it again, and a pipe was too long to keep"
            self._errors.append(JldError(f"{result.distorted}: {cause}"))
            return
        if self._map:
            with self._apart(), replacing(self._own(self._map, number)) as scratch:
                write = self._write_picture if scratch.suffix.lower() == ".png" else self._write_video
                write(scratch, session, comparison, result)
        if self._report:
            with self._apart():
                for done, (spot, finding) in enumerate(spots := self._spots(result)):
                    self._on_progress(Progress("Drawing the report", done, len(spots)))
                    shown = exhibit(session, comparison.match, spot, result.jld, result.timeline)
                    self._exhibits.append((finding, number, shown))

    def verdicts(self, outcomes: Sequence[Result | JldError]) -> Verdicts:
        """Each rendition gets its playlist's bitrates, and each encode a row with its failed gates and warnings."""
        review, (reference, *names) = self._review, [redacted(n) if is_url(n) else n for n in self._names]
        outcomes = [
            replace(each, bandwidth=bandwidth_of(name)) if name and isinstance(each, Result) else each
            for each, name in zip(outcomes, self._names[1:], strict=True)
        ]
        rows = [
            replace(
                review.gates.row_of(each) if isinstance(each, Result) else Row(reference, name, error=str(each)),
                label=label,
            )
            for each, name, label in zip(outcomes, names, review.labels or [""] * self._count, strict=True)
        ]
        return Verdicts(outcomes, with_rivals(rows), compared(rows, review.baseline))

    def finish(self, verdicts: Verdicts) -> None:
        """Write what is left, and then raise what went wrong with any output."""
        results = {number: each for number, each in enumerate(verdicts.outcomes) if isinstance(each, Result)}
        for number, result in results.items() if self._log else ():
            assert self._log
            with self._apart():
                as_csv = self._log.suffix.lower() == ".csv"
                text = logs.as_csv(result) if as_csv else logs.as_json(result, self._speeds[number])
                write_text(self._own(self._log, number), text)
        self.write_for_ci(verdicts)
        if self._report and results:
            with self._apart():
                write_text(self._report, self._page(results, verdicts))
        if fault := next((error for error in self._errors if not isinstance(error, JldError)), None):
            raise fault
        if self._errors:
            raise OutputError("\n".join(map(str, self._errors)), list(results.values()))

    def write_for_ci(self, verdicts: Verdicts) -> None:
        review = self._review
        if review.junit:
            with self._apart():
                write_text(review.junit, ci.junit(verdicts.rows))
        if review.summary:
            with self._apart():
                savings = title_savings(verdicts.savings, any(review.labels))
                write_text(review.summary, ci.markdown(verdicts.rows, review.gates.given, savings))

    def _page(self, results: dict[int, Result], verdicts: Verdicts) -> str:
        reported = {number: Reported(result, verdicts.rows[number], []) for number, result in results.items()}
        room = _EXHIBIT_BYTES
        for _, number, shown in sorted(self._exhibits, key=lambda entry: not entry[0]):
            if (room := room - shown.size) >= 0:
                reported[number].exhibits.append(shown)
        failures = [row.error for row in verdicts.rows if row.error]
        return score_page(list(reported.values()), failures, verdicts.savings, self._review.gates.given)

    def _write_picture(self, path: Path, session: Session, comparison: Comparison, result: Result) -> None:
        assert result.timeline
        position = result.timeline.position_of(result.worst[0].frame) if result.worst else 0
        pair, heat = heat_at(whole_match(comparison.match), result.timeline, position, session.layout, session.batcher)
        hottest = HOTTEST * float(np.sqrt(np.square(heat).mean()))
        path.write_bytes(
            images.encoded(images.overlay(screen(comparison.match.size)(pair.distorted), heat, hottest), "png")
        )

    def _write_video(self, path: Path, session: Session, comparison: Comparison, result: Result) -> None:
        match, shown = comparison.match, screen(comparison.match.size)
        with closing(images.VideoWriter(path)) as writer, closing(session.every_tile()) as batcher:

            def emit(pair: Pair, heat: np.ndarray) -> None:
                picture = shown(pair.distorted)
                writer.add(
                    np.hstack([picture, images.overlay(picture, heat, HOTTEST * result.jld)]),
                    pair.distorted.picture.time_s,
                )

            maps, total = HeatMaps(session.layout, batcher, emit), match.reference.expected_frames
            feed = Feed(match, comparison.pairing or match.trust_times, [maps.add])
            (outcome,) = scan([feed], lambda done: self._on_progress(Progress("Drawing the map", done, total)))
            if isinstance(outcome, Exception):
                raise outcome
            maps.finish()

    def _spots(self, result: Result) -> list[tuple[Spot, bool]]:
        """A finding always gets its picture. Other moments share what room is left."""
        timeline = result.timeline
        assert timeline
        findings = self._review.gates.findings(result, (worst_spot(result), banding_spot(result)))
        room = min(max(_MOST_EXHIBITS // self._count, 1), _MOST_EXHIBITS - len(self._exhibits))
        room = max(room - len(findings), 0)
        disputed = [Spot.at(timeline, row.position, row.title) for row in disagreements(result)[: room // 3]]
        tiles = [
            Spot.at(timeline, timeline.position_of(moment.frame), f"Tile JLD {moment.jld:.3f}", moment.box)
            for moment in result.worst
            if all(spot.banding or spot.frame != moment.frame for spot in findings)
        ]
        others = (*tiles[: min(room - len(disputed), 4)], *disputed)
        return [*((spot, True) for spot in findings), *((spot, False) for spot in others)]
