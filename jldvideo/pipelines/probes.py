"""Encoding and scoring a title at chosen sizes and CRFs, never the same one twice."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jldvideo.analysis.curves import Point
from jldvideo.errors import JldError
from jldvideo.files import replacing
from jldvideo.lenses.store import find_lens
from jldvideo.media.codecs import Encoding
from jldvideo.media.file import FileSource
from jldvideo.media.inputs import open_source
from jldvideo.media.reconcile import display_size
from jldvideo.media.reel import Reel
from jldvideo.media.source import Source
from jldvideo.media.transcode import Recipe, progressive
from jldvideo.options import Options
from jldvideo.pipelines.identity import file_stamp, settings_key
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.results import Result
from jldvideo.store import Store, key_of

Setting = tuple[tuple[int, int], int]  # Size and CRF.
_WHOLE_UP_TO_S = 60
_STRETCHES = 15
# 106 - VMAF is nearly proportional to JLD, so one search serves both.
_VMAF_ZERO = 106


@dataclass(frozen=True)
class Metric:
    """What decisions go by: `jld` or `vmaf`, over the whole title or at a percentile of its seconds."""

    name: str = "jld"
    percentile: float | None = None

    def __post_init__(self) -> None:
        if self.name not in ("jld", "vmaf"):
            raise JldError(f"metric {self.name!r} is not one of jld, vmaf")
        if self.percentile is not None and not 50 <= self.percentile <= 100:
            raise JldError(f"percentile {self.percentile} is outside 50 to 100; 95 leaves the worst 5% of seconds out")

    def distortion(self, value: float) -> float:
        return value if self.name == "jld" else _VMAF_ZERO - value

    def checked(self, option: str, value: float) -> float:
        """A user's value, as a distortion."""
        low, high = (0.001, 5) if self.name == "jld" else (10, 100)
        if not low <= value <= high:
            raise JldError(f"{option} {value:g} is outside {low} to {high}, the range of --metric {self.name}")
        return self.distortion(value)

    def scoring(self, options: Options, tolerance: float) -> Options:
        if self.name == "vmaf":
            return replace(options, vmaf=True, tolerance=0.2)
        # Each second's value needs a fair sample of its own.
        return replace(options, tolerance=0.007 if self.percentile else options.tolerance or tolerance)

    def of(self, result: Result) -> float:
        if self.percentile is None:
            return result.jld if self.name == "jld" else next(iter(result.vmaf.values()))
        timeline = result.timeline
        assert timeline
        _, second, counts = np.unique(timeline.times_s // 1, return_inverse=True, return_counts=True)
        if self.name == "jld":
            return float(np.percentile(np.sqrt(np.bincount(second, timeline.jld**2) / counts), self.percentile))
        return float(
            np.percentile(
                np.bincount(second, timeline.metrics[next(iter(result.vmaf))]) / counts, 100 - self.percentile
            )
        )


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
    source = open_source(name, "source", options.ref_as, options)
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
        self._lens = find_lens(options.lens, options.variant)[0]
        self.sampled = source.seekable and (source.info.duration_s or 0) > _WHOLE_UP_TO_S
        self._sample: Source = Reel(source, _STRETCHES, options.seed) if self.sampled else source
        with source.location.path.open("rb") as file:
            self.content = hashlib.file_digest(file, "sha256").hexdigest()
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

    def _key(self, setting: Setting, whole: bool) -> str:
        stretches = self.options.seed if self.sampled and not whole else None
        return key_of(self.content, self.source.overrides.given(), stretches, asdict(self.encoding), setting)

    def file(self, setting: Setting, whole: bool) -> Path:
        path = self._folder / f"{self._key(setting, whole)[:24]}.mp4"
        if not path.exists():
            recipe = self.recipe(setting, whole)
            stage, total = ("Encoding {}x{}, CRF {}".format(*setting[0], setting[1]), recipe.view.expected_frames)
            with self.timed("encoding"), replacing(path) as scratch:
                recipe.write(scratch, lambda done: self._on_progress(Progress(stage, done, total)))
            self.encodes += 1
        return path

    def measure(self, settings: Sequence[Setting], options: Options, *, whole: bool = False) -> list[Probe]:
        """All in one pass over the source. With `whole`, of the very files of the whole title that `file` gives."""
        # These are our own encodes, frame for frame; the worst of them could not even be recognised.
        options = replace(options, align="none")
        scoring = settings_key(options, self._lens), asdict(self.metric)
        # Encoders vary a little from run to run, so a file that was made again is scored again.
        stamps = {setting: file_stamp(str(self.file(setting, whole))) if whole else None for setting in settings}
        keys = {setting: key_of("probe", self._key(setting, whole), stamps[setting], scoring) for setting in settings}
        records: dict[Setting, Any] = {setting: self._store.get(key) for setting, key in keys.items()}
        if wanted := [setting for setting, record in records.items() if record is None]:
            files = [self.file(setting, whole) for setting in wanted]
            with self.timed("scoring"):
                results = score_each(self.source if whole else self._sample, files, options, self._on_progress)
            for setting, result in zip(wanted, results, strict=True):
                if isinstance(result, JldError):
                    raise result
                records[setting] = asdict(Probe.of(result, setting[1], self.metric))
            self._store.put({keys[setting]: records[setting] for setting in wanted})
        return [Probe(**records[setting]) for setting in settings]

    @contextmanager
    def timed(self, task: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[task] += time.perf_counter() - started
