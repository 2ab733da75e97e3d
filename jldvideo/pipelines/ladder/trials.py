"""Encoding and scoring a title at chosen sizes and CRFs, never the same one twice."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from jldvideo.analysis.curves import Point
from jldvideo.errors import JldError
from jldvideo.lenses.store import find_lens
from jldvideo.media.picture.source import Source
from jldvideo.media.read.file import FileSource
from jldvideo.media.read.members import files_of
from jldvideo.media.read.open import open_source
from jldvideo.media.read.reel import Reel
from jldvideo.media.relation.relate import display_size
from jldvideo.media.write.codecs import KEYFRAME_S, Encoding
from jldvideo.media.write.encode import Recipe, encode, in_passes, progressive
from jldvideo.options import Options
from jldvideo.pipelines.cache import ScoreCache, settings_key
from jldvideo.pipelines.fingerprint import Fingerprint, file_digest
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.results import Result
from jldvideo.store import Store, key_of

Setting = tuple[tuple[int, int], int]  # Size and CRF.
_WHOLE_UP_TO_S = 60
_STRETCHES = 15


@dataclass(frozen=True)
class Probe:
    width: int
    height: int
    crf: int
    bitrate_kbps: float
    jld: float
    ci95: list[float]
    vmaf: float | None
    value: float  # Of the metric that decides.
    scale: str

    @classmethod
    def of(cls, result: Result, crf: int, metric: Metric) -> "Probe":
        if not (kbps := result.bitrate_kbps):
            raise JldError(f"{result.distorted}: has no frame rate, so no bitrate; give one, as in --ref-as rate=25")
        vmaf = next(iter(result.vmaf.values()), None)
        width, height = result.provenance["distorted"]["size"]
        return cls(width, height, crf, kbps, result.jld, list(result.ci95), vmaf, metric.of(result), result.scale)

    @property
    def setting(self) -> Setting:
        return (self.width, self.height), self.crf

    def point(self, metric: Metric) -> Point:
        return Point(self.bitrate_kbps, metric.distortion(self.value), *self.setting)


def open_title(name: str, options: Options) -> FileSource:
    source = open_source(name, "reference", options.reading)
    if not (isinstance(source, FileSource) and source.location.path.is_file()):
        raise JldError(f"{name}: must be a file, since it is read many times")
    return source


class Prober:
    def __init__(
        self,
        source: FileSource,
        encoding: Encoding,
        metric: Metric,
        options: Options,
        store: Store,
        folder: Path,
        on_progress: OnProgress,
    ) -> None:
        """Encodes are kept in `folder`, and their scores in `store`."""
        self.source, self.encoding, self.metric, self.options = source, encoding, metric, options
        self._store, self._folder, self._on_progress = store, folder, on_progress
        self._lens = find_lens(options.model.lens, options.model.variant)[0]
        self.sampled = source.seekable and (source.info.duration_s or 0) > _WHOLE_UP_TO_S
        self._sample: Source = Reel(source, _STRETCHES, KEYFRAME_S, options.sampling.seed) if self.sampled else source
        self._cache = ScoreCache(store, on_progress)
        self._content = self._cache.fingerprint(source.name)
        # A playlist's fingerprint takes in its segments too.
        self.sha256 = file_digest(source.location.path) if files_of(source.name)[1:] else self._content.digest
        self._checked: set[Path] = set()
        self.seconds: dict[str, float] = defaultdict(float)
        self.encodes = 0

    def size_at(self, lines: int | None) -> tuple[int, int]:
        """The even size that fits a 16:9 screen with this many lines. It is never larger than the source."""
        view = progressive(self.source)
        own = display_size(view, None)
        width, height = min(own, display_size(view, f"{lines}p")) if lines else own
        return min(round(width / 2), own[0] // 2) * 2, min(round(height / 2), own[1] // 2) * 2

    def recipe(self, setting: Setting, whole: bool) -> Recipe:
        return Recipe(progressive(self.source if whole else self._sample), self.encoding, *setting)

    def _path(self, setting: Setting, whole: bool) -> Path:
        stretches = self.options.sampling.seed if self.sampled and not whole else None
        key = key_of(self._content.digest, self.source.overrides.given(), stretches, asdict(self.encoding), setting)
        return self._folder / f"{key[:24]}.mp4"

    def _made(self, path: Path) -> Fingerprint:
        """Of the encode as it was made, which finds its scores even when the file is gone."""
        digest = self._store.get(key_of("encode", path.name)) or ""
        return Fingerprint(path.name, digest, digest)

    def files(self, settings: Sequence[Setting], whole: bool) -> list[Path]:
        """The encodes, each made anew unless it is there and has not been damaged since."""
        paths = {self._path(setting, whole): setting for setting in settings}
        wanted = {path: self.recipe(setting, whole) for path, setting in paths.items() if not self._sound(path)}
        for group in in_passes(wanted):
            self._encode(group)
        return list(paths)

    def _sound(self, path: Path) -> bool:
        if path not in self._checked and path.exists() and self._made(path).digest == file_digest(path):
            self._checked.add(path)
        return path in self._checked

    def _encode(self, recipes: dict[Path, Recipe]) -> None:
        first, *others = recipes.values()
        stage = "Encoding {}x{}, CRF {}".format(*first.size, first.crf) + f" and {len(others)} more" * bool(others)
        with self.timed("encoding"):
            encode(recipes, lambda done: self._on_progress(Progress(stage, done, first.view.expected_frames)))
        self._check_source()
        self._store.put({key_of("encode", path.name): file_digest(path) for path in recipes})
        self._checked.update(recipes)
        self.encodes += len(recipes)

    def _check_source(self) -> None:
        if self._cache.fingerprint(self.source.name).digest != self._content.digest:
            raise JldError(f"{self.source.name}: changed while it was being read")

    def measure(self, settings: Sequence[Setting], options: Options, *, whole: bool = False) -> list[Probe]:
        """All in one pass over the source. With `whole`, of the very files of the whole title that `files` gives."""
        # These are our own encodes, frame for frame; the worst of them could not even be recognised.
        options = options.but(align="none")
        scoring = settings_key(options, self._lens, asdict(self.metric), self.sampled and not whole)
        # Encoders vary a little from run to run, so a file that was made again is scored again.
        paths = self.files(settings, whole) if whole else [self._path(setting, whole) for setting in settings]
        records = {
            s: self._cache.get(self._content, self._made(p), scoring) for s, p in zip(settings, paths, strict=True)
        }
        if wanted := [setting for setting, record in records.items() if record is None]:
            files = self.files(wanted, whole)
            with self.timed("scoring"):
                results = score_each(self.source if whole else self._sample, files, options, self._on_progress)
            self._check_source()
            for setting, path, result in zip(wanted, files, results, strict=True):
                if isinstance(result, JldError):
                    raise result
                records[setting] = record = asdict(Probe.of(result, 0, self.metric))
                self._cache.put(self._content, {self._made(path): record}, scoring)
        return [Probe(**(records[setting] or {}) | {"crf": setting[1]}) for setting in settings]

    @contextmanager
    def timed(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[task] += time.perf_counter() - started
