"""The files that `score` can write beside its result: a log, a heat map and a report."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np

from jldvideo.analysis.rates import by_codec
from jldvideo.compare.maps import HeatMaps, heat_at, screen
from jldvideo.compare.passes import Comparison
from jldvideo.compare.scan import Lane, sweep
from jldvideo.errors import JldError
from jldvideo.files import replacing, write_text
from jldvideo.media.pairing.pairs import Pair
from jldvideo.options import Model
from jldvideo.pipelines.inputs import guard_over
from jldvideo.pipelines.score import Bench
from jldvideo.progress import OnProgress, Progress
from jldvideo.reports import images, logs
from jldvideo.reports.moments import Exhibit, disagreements
from jldvideo.results import Result

_SUFFIXES = {"report": (".html", ".htm"), "log": (".json", ".csv"), "map": (".png", ".mp4", ".mkv")}
_MOST_EXHIBITS = 6  # Their pictures are lossless, and the page must stay small enough to send.
_HOTTEST = 2.5  # Times the score.


class Outputs:
    def __init__(
        self,
        reference: str,
        encodes: list[str],
        report: Path | None,
        log: Path | None,
        heat_map: Path | None,
        on_progress: OnProgress,
        model: Model,
    ) -> None:
        self._encodes, self._on_progress = encodes, on_progress
        self._report, self._log, self._map = report, log, heat_map
        self._reported: list[tuple[Result, list[Exhibit]]] = []
        self._started_s = time.monotonic()
        guard = guard_over([reference, *encodes], model) if report or log or heat_map else None
        for (option, suffixes), path in zip(_SUFFIXES.items(), (report, log, heat_map), strict=True):
            if path and path.suffix.lower() not in suffixes:
                raise JldError(f"{path}: --{option} writes {' or '.join(suffixes)} files")
            if path and guard:
                for target in [path] if option == "report" else [self._own(path, name) for name in encodes]:
                    guard.admit(target)

    def _own(self, path: Path, encode: str) -> Path:
        """With several encodes, each gets a numbered file."""
        return path if len(self._encodes) == 1 else path.with_stem(f"{path.stem}-{self._encodes.index(encode) + 1}")

    def inspect(self, bench: Bench, comparison: Comparison, result: Result) -> None:
        if self._log:
            as_csv = self._log.suffix.lower() == ".csv"
            speed = result.frames / (time.monotonic() - self._started_s)
            write_text(
                self._own(self._log, result.distorted), logs.as_csv(result) if as_csv else logs.as_json(result, speed)
            )
        if (self._map or self._report) and not comparison.match.rereadable:
            raise JldError(f"{result.distorted}: --map and --report read it again, and a pipe was too long to keep")
        if self._map:
            with replacing(self._own(self._map, result.distorted)) as scratch:
                write = self._write_picture if scratch.suffix.lower() == ".png" else self._write_video
                write(scratch, bench, comparison, result)
        if self._report:
            self._reported.append((result, self._exhibits(bench, comparison, result)))

    def finish(self, failures: list[str]) -> None:
        if self._report and self._reported:
            from jldvideo.reports.score import score_page

            codecs = by_codec([result for result, _ in self._reported])
            write_text(self._report, score_page(self._reported, failures, codecs))

    def _write_picture(self, path: Path, bench: Bench, comparison: Comparison, result: Result) -> None:
        assert result.timeline
        position = result.timeline.position_of(result.worst[0].frame) if result.worst else 0
        pair, heat = heat_at(comparison.match, result.timeline, position, bench.orders)
        hottest = _HOTTEST * float(np.sqrt(np.square(heat).mean()))
        path.write_bytes(
            images.encoded(images.overlay(screen(comparison.match.size)(pair.distorted), heat, hottest), "png")
        )

    def _write_video(self, path: Path, bench: Bench, comparison: Comparison, result: Result) -> None:
        match, shown = comparison.match, screen(comparison.match.size)
        with closing(images.VideoWriter(path)) as writer:

            def emit(pair: Pair, heat: np.ndarray) -> None:
                picture = shown(pair.distorted)
                writer.add(
                    np.hstack([picture, images.overlay(picture, heat, _HOTTEST * result.jld)]),
                    pair.distorted.picture.time_s,
                )

            lane = Lane(match, comparison.pairing or match.trust_times, [HeatMaps(bench.orders, emit)])
            total = match.reference.expected_frames
            sweep([lane], bench.orders, lambda done: self._on_progress(Progress("Drawing the map", done, total)))
        if lane.error:
            raise JldError(str(lane.error))

    def _exhibits(self, bench: Bench, comparison: Comparison, result: Result) -> list[Exhibit]:
        timeline, shown = result.timeline, screen(comparison.match.size)
        assert timeline
        room = min(
            max(_MOST_EXHIBITS // len(self._encodes), 1), _MOST_EXHIBITS - sum(len(e) for _, e in self._reported)
        )
        disputed = [(row.position, row.title, None) for row in disagreements(result)[: room // 3]]
        worst = [
            (timeline.position_of(moment.frame), f"Tile JLD {moment.jld:.3f}", moment.box) for moment in result.worst
        ]
        exhibits: list[Exhibit] = []
        for position, title, box in (*worst[: min(room - len(disputed), 4)], *disputed):
            self._on_progress(Progress("Drawing the report", len(exhibits), room))
            pair, heat = heat_at(comparison.match, timeline, position, bench.orders)
            pictures = shown(pair.reference), shown(pair.distorted)
            frame, time_s = int(timeline.reference_frames[position]), float(timeline.times_s[position])
            hottest = _HOTTEST * max(result.jld, float(np.sqrt(np.square(heat).mean())))
            exhibits.append(Exhibit.of(title, frame, time_s, box, pictures, heat, hottest))
        return exhibits
