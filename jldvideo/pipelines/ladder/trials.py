"""Encoding and scoring a title in chosen ways, never the same one twice."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from jldvideo.analysis.curves import Point
from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.read.file import FileSource
from jldvideo.media.write.codecs import Candidate
from jldvideo.media.write.encode import encode, in_passes
from jldvideo.media.write.index import Index
from jldvideo.media.write.recipe import Recipe, progressive
from jldvideo.media.write.timing import Timing
from jldvideo.memory import release_freed
from jldvideo.options import Options
from jldvideo.pipelines.cache import ScoreCache
from jldvideo.pipelines.fingerprint import Fingerprint, file_digest
from jldvideo.pipelines.ladder.choice import shots
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.title import Title, open_file
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.reports.wording import bands, far_worse_second
from jldvideo.results import Alignment, Result
from jldvideo.store import Store, key_of

OUT_OF_STEP = "starts elsewhere than its source, or has frames cut or added, so it would be out of step with the audio"


class Unpaired(JldError):
    """An encode at a lower frame rate is too unlike its source for the pictures to confirm their pairing."""

    def __init__(self, message: str, candidate: Candidate) -> None:
        super().__init__(message)
        self.candidate = candidate


@dataclass(frozen=True)
class Trial:
    """What one encode costs and scores."""

    candidate: Candidate  # With a CRF of 0 where none was set by us.
    size: tuple[int, int]  # A command may round the candidate's in its own way.
    frame_rate: float
    bitrate_kbps: float
    jld: float
    ci95: list[float]
    vmaf: float | None
    value: float  # Of the metric that decides.
    scale: str
    warnings: list[str]
    peak_kbps: float | None = None  # Of its segments.
    shots: list[dict[str, float]] = field(default_factory=list)
    cells: list[list[float]] = field(default_factory=list)  # The bits, seconds and distortions of `Timing.cells`.

    @classmethod
    def of(cls, result: Result | JldError, metric: Metric) -> Trial:
        if isinstance(result, JldError):
            raise result
        if not (kbps := result.bitrate_kbps):
            raise JldError(f"{result.distorted}: has no frame rate, so no bitrate; give one, as in --ref-as rate=25")
        vmaf, encode = next(iter(result.vmaf.values()), None), result.provenance["distorted"]
        size, rate = tuple(encode["size"]), encode["rate"]
        warnings = list(filter(None, [far_worse_second(result), bands(result)]))
        return cls(
            Candidate(size, 0),
            size,
            rate,
            kbps,
            result.jld,
            list(result.ci95),
            vmaf,
            metric.of(result),
            result.scale,
            warnings,
        )

    def with_index(self, index: Index, segment_s: float) -> Trial:
        return replace(self, frame_rate=round(index.rate, 3), peak_kbps=round(index.peak_kbps(segment_s), 2))

    def point(self, metric: Metric) -> Point:
        return Point(self.bitrate_kbps, metric.distortion(self.value), *self.candidate[:2])

    def row(self) -> dict[str, Any]:
        """As in ladder.json."""
        (width, height), (_, crf, _, cap_kbps, *_) = self.size, self.candidate
        row = {"width": width, "height": height, "crf": crf or None, "maxrate_kbps": cap_kbps}
        return row | {k: v for k, v in vars(self).items() if k not in ("candidate", "size", "value", "scale", "cells")}


class Trials:
    """Runs a title's trials, and keeps their encodes in `folder` and their scores in `store`. For one thread."""

    def __init__(self, title: Title, metric: Metric, store: Store, folder: Path, on_progress: OnProgress) -> None:
        self.title, self.metric, self._store, self._folder = title, metric, store, folder
        self._cache, self._on_progress = ScoreCache(store, on_progress), on_progress
        self._content = self._cache.fingerprint(title.source.name)
        self._checked: dict[Path, str] = {}  # The digests of the files that are known to be sound.
        self._seconds: dict[str, float] = defaultdict(float)
        self._encodes = 0
        if title.per_shot:
            self.title = title.cut_at(self._cuts())

    def _cuts(self) -> list[float]:
        view = progressive(self.title.source)
        key = key_of("cuts", shots.VERSION, self._content.digest, view.source.overrides.given())
        if (cuts := self._store.get(key)) is None:
            with self.timed("finding shots"):
                cuts = shots.find_cuts(view, self._counting("Finding shots", view))
            self._check_source()
            self._store.put({key: cuts})
        return list(cuts)

    def measure(self, candidates: Sequence[Candidate], options: Options, *, whole: bool = False) -> list[Trial]:
        """Candidates whose keyframes are alike. With `whole`, of the very files that `files` gives."""
        title, sampled = self.title, self.title.sampled and not whole
        timing = title.recipe(candidates[0]).timing
        settings = self.metric.settings_key(options, sampled, timing.segment, timing.cuts)
        # Encoders vary a little from run to run, so a file that was made again is scored again.
        paths = self.files(candidates) if whole else [self._path(each, whole) for each in candidates]
        stored = (self._cache.get(self._content, self._made(path), settings) for path in paths)
        records = {each: record for each, record in zip(candidates, stored, strict=True) if record}
        wanted = [each for each in candidates if each not in records]
        groups: dict[str, dict[Candidate, Path]] = defaultdict(dict)
        for each, path in zip(wanted, self.files(wanted, whole), strict=True):
            # Our own encodes at the full rate need no pairing, and the worst of them could not even be recognised.
            groups["auto" if title.command or each.every > 1 else "none"][each] = path
        for align, files in groups.items():
            with self.timed("scoring"):
                reference = title.sample if sampled else title.source
                results = score_each(reference, list(files.values()), options.but(align=align), self._on_progress)
            release_freed()
            self._check_source()
            for (each, path), result in zip(files.items(), results, strict=True):
                records[each] = asdict(self._trial(each, path, _untimed(result) if sampled else result, timing))
                self._cache.put(self._content, {self._made(path): records[each]}, settings)
        return [replace(Trial(**records[each]), candidate=each) for each in candidates]

    def _trial(self, candidate: Candidate, path: Path, result: Result | JldError, timing: Timing) -> Trial:
        if isinstance(result, Result) and self.title.command and result.alignment != Alignment():
            result = JldError(f"{path}: {OUT_OF_STEP}")
        if isinstance(result, JldError) and self.title.command:
            cause = str(result).replace(str(path), "its output")
            raise JldError(f"{self.title.source.name}: --encode-command, at CRF {candidate.crf}: {cause}") from result
        if isinstance(result, JldError) and candidate.every > 1:
            cause = str(result).replace(str(path), f"its encode at a lower frame rate and CRF {candidate.crf}")
            raise Unpaired(f"{self.title.source.name}: {cause}", candidate) from result
        trial, index = Trial.of(result, self.metric), Index.of(self.opened(path))
        assert isinstance(result, Result) and result.timeline
        starts_s, shot_of = timing.cells(index.duration_s)
        cells = [*(each.tolist() for each in index.spans(starts_s)), self.metric.of_spans(result.timeline, starts_s)]
        if timing.cuts and result.vmaf and self.metric.name != "vmaf":
            cells.append(Metric("vmaf").of_spans(result.timeline, starts_s))
        starts_s = starts_s[np.unique(shot_of, return_index=True)[1]]
        columns = {
            "start_s": starts_s.round(3).tolist(),
            "crf": candidate.shot_crfs or [candidate.crf],
            "bitrate_kbps": (np.divide(*index.spans(starts_s)) / 1000).round(2).tolist(),
            "jld_estimated": np.round(Metric().of_spans(result.timeline, starts_s), 4).tolist(),
        }
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return replace(trial.with_index(index, timing.segment_s), shots=rows if timing.cuts else [], cells=cells)

    def files(self, candidates: Sequence[Candidate], whole: bool = True) -> list[Path]:
        """The encodes, each made anew unless it is there and has not been damaged since."""
        paths = {self._path(each, whole): each for each in candidates}
        wanted = {path: self.title.recipe(each, whole) for path, each in paths.items() if not self._sound(path)}
        for group in ({path: each} for path, each in wanted.items()) if self.title.command else in_passes(wanted):
            self._encode(group)
        return list(paths)

    @staticmethod
    def opened(path: Path) -> FileSource:
        return open_file(str(path), Options(), "distorted")

    def provenance(self) -> dict[str, Any]:
        """How the encodes were made, and what this run has spent on them."""
        seconds = {task: round(seconds, 2) for task, seconds in self._seconds.items()}
        return self.title.provenance(self._content) | {"encodes": self._encodes, "seconds": seconds}

    @contextmanager
    def timed(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[task] += time.perf_counter() - started

    def _path(self, candidate: Candidate, whole: bool) -> Path:
        return self._folder / f"{key_of(self._content.digest, *self.title.settings(candidate, whole))[:24]}.mp4"

    def _made(self, path: Path) -> Fingerprint:
        """Of the encode as it was made, which finds its scores even when the file is gone."""
        digest = self._checked.get(path) or self._store.get(key_of("encode", path.name)) or ""
        return Fingerprint(path.name, digest, digest)

    def _sound(self, path: Path) -> bool:
        if path not in self._checked and path.exists() and self._made(path).digest == (digest := file_digest(path)):
            self._checked[path] = digest
        return path in self._checked

    def _encode(self, recipes: dict[Path, Recipe]) -> None:
        self._folder.mkdir(exist_ok=True)
        (path, first), *others = recipes.items()
        stage = "Encoding {}x{}".format(*first.candidate.size) + f" and {len(others)} more" * bool(others)
        with self.timed("encoding"):
            if self.title.command:
                self._on_progress(Progress(f"{stage}, CRF {first.candidate.crf}", 0, None))
                self.title.command.run(first, self.title.source.location.path, path)
            else:
                encode(recipes, self._counting(stage, first.view))
        self._check_source()
        self._checked |= {path: file_digest(path) for path in recipes}
        self._store.put({key_of("encode", path.name): self._checked[path] for path in recipes})
        self._encodes += len(recipes)

    def _check_source(self) -> None:
        if self._cache.fingerprint(self._content.name).digest != self._content.digest:
            raise JldError(f"{self._content.name}: changed while it was being read")

    def _counting(self, stage: str, view: View) -> Callable[[int], None]:
        return lambda done: self._on_progress(Progress(stage, done, view.expected_frames))


def _untimed(result: Result | JldError) -> Result | JldError:
    """A sample's times are not the title's, nor is its worst second the title's worst."""
    if isinstance(result, JldError):
        return result
    return replace(result, worst_second=None, banding=result.banding and replace(result.banding, time=None))
