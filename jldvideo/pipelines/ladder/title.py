"""The source of a search or a ladder."""

from dataclasses import asdict

from jldvideo.errors import JldError
from jldvideo.media.picture.source import Source
from jldvideo.media.read.file import FileSource
from jldvideo.media.read.members import files_of
from jldvideo.media.read.open import open_source
from jldvideo.media.read.reel import Reel
from jldvideo.media.relation.relate import display_size
from jldvideo.media.write.codecs import KEYFRAME_S, Encoding
from jldvideo.media.write.encode import Recipe, progressive
from jldvideo.options import Options
from jldvideo.pipelines.fingerprint import Fingerprint, file_digest

_WHOLE_UP_TO_S, _STRETCHES = 60, 15


class Title:
    """A video file, the codec that is to encode it, and the `sample` that stands for it in probes if it is long."""

    def __init__(self, name: str, encoding: Encoding, options: Options) -> None:
        source = open_source(name, "reference", options.reading)
        if not (isinstance(source, FileSource) and source.location.path.is_file()):
            raise JldError(f"{name}: must be a file, since it is read many times")
        self.source, self.encoding, self._seed = source, encoding, options.sampling.seed
        self.sampled = source.seekable and (source.info.duration_s or 0) > _WHOLE_UP_TO_S
        self.sample: Source = Reel(source, _STRETCHES, KEYFRAME_S, self._seed) if self.sampled else source

    def size_at(self, lines: int | None) -> tuple[int, int]:
        """The even size that fits a 16:9 screen with this many lines. It is never larger than the source."""
        if lines is not None and not 16 <= lines <= 4320:
            raise JldError(f"a height of {lines} is outside 16 to 4320")
        view = progressive(self.source)
        own = display_size(view, None)
        width, height = min(own, display_size(view, f"{lines}p")) if lines else own
        return min(round(width / 2), own[0] // 2) * 2, min(round(height / 2), own[1] // 2) * 2

    def recipe(self, size: tuple[int, int], crf: int, whole: bool) -> Recipe:
        return Recipe(progressive(self.source if whole else self.sample), self.encoding, size, crf)

    def settings(self, whole: bool) -> tuple[object, ...]:
        """What an encode depends on, besides the content, its size and its CRF."""
        return self.source.overrides.given(), self._seed if self.sampled and not whole else None, asdict(self.encoding)

    def sha256(self, content: Fingerprint) -> str:
        """Of the named file alone, where a playlist's fingerprint takes in its segments."""
        return file_digest(self.source.location.path) if files_of(content.name)[1:] else content.digest
