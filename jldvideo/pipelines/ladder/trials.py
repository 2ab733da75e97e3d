"""Encoding and scoring a title at chosen sizes and CRFs, never the same one twice."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from jldvideo.analysis.curves import Point
from jldvideo.errors import JldError
from jldvideo.media.write.encode import Recipe, encode, in_passes
from jldvideo.options import Options
from jldvideo.pipelines.cache import ScoreCache
from jldvideo.pipelines.fingerprint import Fingerprint, file_digest
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.title import Title
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.results import Result
from jldvideo.store import Store, key_of


class Candidate(NamedTuple):
    """A size and a CRF at which a title might be encoded."""

    size: tuple[int, int]
    crf: int


@dataclass(frozen=True)
class Trial:
    """What one encode costs and scores."""

    width: int
    height: int
    crf: int  # 0 for an encode that was made elsewhere.
    bitrate_kbps: float
    jld: float
    ci95: list[float]
    vmaf: float | None
    value: float  # Of the metric that decides.
    scale: str

    @classmethod
    def of(cls, result: Result | JldError, metric: Metric) -> "Trial":
        if isinstance(result, JldError):
            raise result
        if not (kbps := result.bitrate_kbps):
            raise JldError(f"{result.distorted}: has no frame rate, so no bitrate; give one, as in --ref-as rate=25")
        vmaf = next(iter(result.vmaf.values()), None)
        width, height = result.provenance["distorted"]["size"]
        return cls(width, height, 0, kbps, result.jld, list(result.ci95), vmaf, metric.of(result), result.scale)

    @property
    def candidate(self) -> Candidate:
        return Candidate((self.width, self.height), self.crf)

    def point(self, metric: Metric) -> Point:
        return Point(self.bitrate_kbps, metric.distortion(self.value), *self.candidate)


class Trials:
    """Runs a title's trials, and keeps their encodes in `folder` and their scores in `store`. For one thread."""

    def __init__(self, title: Title, metric: Metric, store: Store, folder: Path, on_progress: OnProgress) -> None:
        self._title, self._metric, self._store, self._folder = title, metric, store, folder
        self._cache, self._on_progress = ScoreCache(store, on_progress), on_progress
        self._content = self._cache.fingerprint(title.source.name)
        self._checked: dict[Path, str] = {}  # The digests of the files that are known to be sound.
        self._seconds: dict[str, float] = defaultdict(float)
        self._encodes = 0

    def measure(self, candidates: Sequence[Candidate], options: Options, *, whole: bool = False) -> list[Trial]:
        """All in one pass over the source. With `whole`, of the very files that `files` gives."""
        # These are our own encodes, frame for frame; the worst of them could not even be recognised.
        options = options.but(align="none")
        settings = self._metric.settings_key(options, self._title.sampled and not whole)
        # Encoders vary a little from run to run, so a file that was made again is scored again.
        paths = self.files(candidates) if whole else [self._path(each, whole) for each in candidates]
        stored = (self._cache.get(self._content, self._made(path), settings) for path in paths)
        records = {each: record for each, record in zip(candidates, stored, strict=True) if record}
        if wanted := [each for each in candidates if each not in records]:
            reference, files = self._title.source if whole else self._title.sample, self.files(wanted, whole)
            with self.timed("scoring"):
                results = score_each(reference, files, options, self._on_progress)
            self._check_source()
            for each, path, result in zip(wanted, files, results, strict=True):
                records[each] = asdict(Trial.of(result, self._metric))
                self._cache.put(self._content, {self._made(path): records[each]}, settings)
        return [replace(Trial(**records[each]), crf=each.crf) for each in candidates]

    def files(self, candidates: Sequence[Candidate], whole: bool = True) -> list[Path]:
        """The encodes, each made anew unless it is there and has not been damaged since."""
        paths = {self._path(each, whole): each for each in candidates}
        wanted = {path: self._title.recipe(*each, whole) for path, each in paths.items() if not self._sound(path)}
        for group in in_passes(wanted):
            self._encode(group)
        return list(paths)

    def provenance(self) -> dict[str, Any]:
        """How the encodes were made, and what this run has spent on them."""
        return {
            "source_sha256": self._title.sha256(self._content),
            "codec": asdict(self._title.encoding),
            "sampled": self._title.sampled,
            "encodes": self._encodes,
            "seconds": {task: round(seconds, 2) for task, seconds in self._seconds.items()},
        }

    @contextmanager
    def timed(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[task] += time.perf_counter() - started

    def _path(self, candidate: Candidate, whole: bool) -> Path:
        return self._folder / f"{key_of(self._content.digest, *self._title.settings(whole), candidate)[:24]}.mp4"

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
        first, *others = recipes.values()
        stage = "Encoding {}x{}, CRF {}".format(*first.size, first.crf) + f" and {len(others)} more" * bool(others)
        with self.timed("encoding"):
            encode(recipes, lambda done: self._on_progress(Progress(stage, done, first.view.expected_frames)))
        self._check_source()
        self._checked |= {path: file_digest(path) for path in recipes}
        self._store.put({key_of("encode", path.name): self._checked[path] for path in recipes})
        self._encodes += len(recipes)

    def _check_source(self) -> None:
        if self._cache.fingerprint(self._content.name).digest != self._content.digest:
            raise JldError(f"{self._content.name}: changed while it was being read")
