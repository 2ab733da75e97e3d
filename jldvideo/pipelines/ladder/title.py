"""The source of a search or a ladder, and how it is encoded."""

import math
import shlex
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jldvideo.compare.libvmaf.vmaf import SMALLEST_SIDE
from jldvideo.errors import JldError
from jldvideo.media.picture.source import Source
from jldvideo.media.read.file import FileSource
from jldvideo.media.read.members import files_of
from jldvideo.media.read.open import open_source
from jldvideo.media.read.reel import Reel
from jldvideo.media.relation.relate import display_size
from jldvideo.media.write.codecs import Candidate, CodecOptions, Encoding
from jldvideo.media.write.command import Command
from jldvideo.media.write.encode import rehearse
from jldvideo.media.write.recipe import Recipe, progressive
from jldvideo.media.write.timing import KEYFRAME_S, SEGMENT_S, Timing
from jldvideo.options import Options
from jldvideo.pipelines.fingerprint import Fingerprint, file_digest

_WHOLE_UP_TO_S, _STRETCHES = 60, 15


@dataclass(frozen=True)
class Method:
    """The user's options on how to encode."""

    codec: str | None = None
    preset: str | None = None
    codec_options: CodecOptions = None
    command: str | list[str] | None = None
    per_shot: bool = False
    segment_s: float = SEGMENT_S

    def __post_init__(self) -> None:
        if self.command is not None and (self.preset or self.codec_options or self.per_shot):
            raise JldError(
                "--encode-command sets all options itself: leave out --preset, --codec-option and --per-shot"
            )


def open_file(name: str, options: Options, role: str = "reference") -> FileSource:
    source = open_source(name, role, options.reading)
    if not (isinstance(source, FileSource) and source.location.path.is_file()):
        raise JldError(f"{source.name}: must be a file, since it is read many times")
    return source


@dataclass(frozen=True)
class Title:
    """A video file, and what is to encode it."""

    source: FileSource
    encoding: Encoding  # With a command, only its range of CRFs counts.
    command: Command | None
    timing: Timing
    per_shot: bool
    seed: int

    @classmethod
    def open(cls, name: str, method: Method, options: Options) -> Title:
        command = None if method.command is None else Command.parse(method.command)
        source = open_file(name, options)
        codec = method.codec or ("x264" if progressive(source).color.transfer == "sdr" else "x265")
        encoding, timing = (
            Encoding.parse(codec, method.preset, method.codec_options),
            Timing(source.info.rate, method.segment_s),
        )
        return cls(source, encoding, command, timing, method.per_shot, options.sampling.seed)

    def cut_at(self, times_s: list[float]) -> Title:
        return replace(self, timing=replace(self.timing, cuts=tuple(map(self.timing.position, times_s))))

    @property
    def sampled(self) -> bool:
        """Whether stretches stand for it in probes. Every shot needs a value, and a command reads the file itself."""
        long = self.source.seekable and (self.source.info.duration_s or 0) > _WHOLE_UP_TO_S
        return long and not (self.per_shot or self.command)

    @property
    def suits_vmaf(self) -> bool:
        return min(self.size_at(None)) >= SMALLEST_SIDE

    @cached_property
    def sample(self) -> Source:
        return Reel(self.source, _STRETCHES, KEYFRAME_S, self.seed) if self.sampled else self.source

    def can_set(self, *placeholders: str) -> bool:
        return not self.command or self.command.takes(*placeholders)

    def size_at(self, lines: int | None) -> tuple[int, int]:
        """The even size that fits a 16:9 screen with this many lines. It is never larger than the source."""
        if lines is not None and not 16 <= lines <= 4320:
            raise JldError(f"a height of {lines} is outside 16 to 4320")
        view = progressive(self.source)
        own = display_size(view, None)
        width, height = min(own, display_size(view, f"{lines}p")) if lines else own
        return min(round(width / 2), own[0] // 2) * 2, min(round(height / 2), own[1] // 2) * 2

    def uniform(self, size: tuple[int, int], crf: int, every: int = 1) -> Candidate:
        """Every shot at one CRF."""
        return Candidate(size, crf, every, shot_crfs=(crf,) * (len(self.timing.cuts) + 1) if self.timing.cuts else ())

    def recipe(self, candidate: Candidate, whole: bool = True) -> Recipe:
        timing = self.timing if candidate.shot_crfs else replace(self.timing, cuts=())
        return Recipe(progressive(self.source if whole else self.sample), self.encoding, timing, candidate)

    def rehearse(self, size: tuple[int, int], folder: Path) -> None:
        if self.command:
            if size != self.size_at(None) and not self.can_set("width", "height"):
                raise JldError("--encode-command needs {width} and {height} to encode at another size")
        else:
            rehearse(self.recipe(Candidate(size, self.encoding.codec.opening[0])), folder)

    def command_for(self, candidate: Candidate, target: str) -> str | None:
        """None where shots differ, which no one command does."""
        if self.command:
            return shlex.join(self.command.filled(self.recipe(candidate), self.source.location.path, Path(target)))
        return None if candidate.shot_crfs else self.recipe(candidate).command(target)

    def settings(self, candidate: Candidate, whole: bool) -> list[object]:
        """What an encode depends on, besides the content. A plain one's are as 0.2.0 had them, so those are reused."""
        timing, seed = self.recipe(candidate).timing, self.seed if self.sampled and not whole else None
        settings: list[object] = [self.source.overrides.given(), seed, asdict(self.encoding), candidate[:2]]
        if candidate != Candidate(*candidate[:2]) or not math.isclose(timing.asked_s, SEGMENT_S):
            settings += [candidate[2:], timing.interval, timing.segment, timing.cuts]
        return settings + self._program

    @cached_property
    def _program(self) -> list[object]:
        return [self.command.words, *map(file_digest, self.command.files())] if self.command else []

    def provenance(self, content: Fingerprint) -> dict[str, Any]:
        # Of the named file alone, where a playlist's fingerprint takes in its segments.
        digest = file_digest(self.source.location.path) if files_of(content.name)[1:] else content.digest
        codec = asdict(self.encoding)
        if self.command:
            codec = {"name": "command", "preset": None, "extra": {}, "command": shlex.join(self.command.words)}
        return {"source_sha256": digest, "codec": codec, "per_shot": self.per_shot, "sampled": self.sampled}
