"""What users can choose about a score, checked once."""

import math
import re
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from fractions import Fraction
from typing import Any

from jldvideo.errors import JldError
from jldvideo.tags import respelled

MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320
RAW_SUFFIXES = (".yuv", ".raw")
_DISPLAYS = {"4k": "2160p", "uhd": "2160p", "8k": "4320p"}
_CHOICES = {
    "matrix": ("bt601", "bt709", "bt2020"),
    "range": ("limited", "full"),
    "transfer": ("sdr", "pq", "hlg"),
    "gamut": ("standard", "p3", "bt2020"),
    "scan": ("progressive", "tff", "bff"),
    "rotation": ("0", "90", "180", "270"),
    "axes": ("thw", "chw"),
}


def check_size(name: str, width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise JldError(f"{name}: {width}x{height} is outside the size limit, which is 8K (8192x4320)")


def parse_size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})", text.strip().lower())
    if not found:
        raise JldError(f"size {text!r} is not WIDTHxHEIGHT, such as 1920x1080")
    width, height = int(found[1]), int(found[2])
    check_size("size", width, height)
    return width, height


def parse_display(text: str) -> tuple[int, int]:
    """`1080p` is a 1920x1080 screen; `WIDTHxHEIGHT` is any other."""
    name = _DISPLAYS.get(text.lower(), text.lower())
    if found := re.fullmatch(r"([0-9]{1,5})p", name):
        name = f"{round(int(found[1]) * 16 / 9)}x{found[1]}"
    if "x" not in name:
        raise JldError(f"display {text!r} is neither a name such as 1080p nor a size such as 1920x1080")
    return parse_size(name)


def parse_ratio(name: str, text: str) -> Fraction:
    # The pattern comes first because Fraction would expand a huge exponent.
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(?:[/:]([1-9][0-9]{0,8}))?", text.strip())
    value = Fraction(found[1]) / int(found[2] or 1) if found else Fraction(0)
    if not Fraction(1, 100) <= value <= 1000:
        raise JldError(f"{name} {text!r} is not a number or ratio from 0.01 to 1000, such as 30000/1001")
    return value.limit_denominator(1_000_000)


def parse_values(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(-?[0-9]{1,9}(?:\.[0-9]+)?):(-?[0-9]{1,9}(?:\.[0-9]+)?)", text)
    if not found or float(found[1]) >= float(found[2]):
        raise JldError(f"values={text} is not BLACK:WHITE, such as 0:1023 or -1:1")
    return float(found[1]), float(found[2])


def parse_time(name: str, given: object) -> float:
    """Seconds, from a number or from text such as `90.5`, `1:30.5` or `0:01:30.5`."""
    text = str(given.total_seconds() if isinstance(given, timedelta) else given).strip()
    clock = re.fullmatch(r"[0-9]{1,9}(:[0-5]?[0-9]){1,2}(\.[0-9]*)?", text)
    try:
        parts = [float(part) for part in (text.split(":") if clock else [text])]
    except ValueError as error:
        raise JldError(f"{name} {text!r} is not a time in seconds or as h:mm:ss, such as 90.5 or 1:30") from error
    return sum(part * 60.0**power for power, part in enumerate(reversed(parts)))


@dataclass(frozen=True)
class Overrides:
    """Facts about one file that replace its tags, or that raw YUV lacks."""

    size: str | None = None
    pix_fmt: str | None = None
    rate: str | None = None
    sar: str | None = None
    matrix: str | None = None
    range: str | None = None
    transfer: str | None = None
    gamut: str | None = None
    scan: str | None = None
    rotation: str | None = None
    stream: str | None = None
    values: str | None = None  # These two are for frames in memory.
    axes: str | None = None

    def __post_init__(self) -> None:
        for key, value in self.given().items():
            if key in _CHOICES and value not in _CHOICES[key]:
                raise JldError(f"{key}={value} is not one of {', '.join(_CHOICES[key])}")
            if key in ("rate", "sar"):
                parse_ratio(key, value)
            if key == "size":
                parse_size(value)
            if key == "stream" and not re.fullmatch("[0-9]{1,4}", value):
                raise JldError(f"stream={value} is not the number of a stream, such as 0")
            if key == "values":
                parse_values(value)

    @classmethod
    def parse(cls, text: str) -> Overrides:
        """From `matrix=bt709,range=full`."""
        keys = [entry.name for entry in fields(cls)]
        values = {}
        for item in filter(str.strip, respelled(text).lower().split(",")):
            key, _, value = item.partition("=")
            key = key.strip().replace("-", "_")
            if key not in keys or not value.strip():
                raise JldError(f"override {item.strip()!r} is not KEY=VALUE with a key of {', '.join(keys)}")
            values[key] = value.strip()
        return cls(**values)

    def given(self) -> dict[str, str]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Reading:
    """How files are opened and decoded."""

    ref_as: str = ""
    dist_as: str = ""
    size: str | None = None
    pix_fmt: str | None = None
    rate: str | None = None
    align: str = "auto"  # "none" also skips the check of raw video.
    film_grain: bool = True
    nvdec: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        Overrides(size=self.size, rate=self.rate)
        Overrides.parse(self.ref_as)
        Overrides.parse(self.dist_as)


@dataclass(frozen=True)
class Matching:
    """How an encode is set against its reference."""

    display: str | None = None
    align: str = "auto"
    overlap: bool = False

    def __post_init__(self) -> None:
        if self.align not in ("auto", "none"):
            raise JldError(f"align {self.align!r} is not one of auto, none")
        if self.display:
            parse_display(self.display)


@dataclass(frozen=True)
class Span:
    """The stretch of the reference's time that is scored, in seconds from its first frame."""

    start: float | None = None
    duration: float | None = None

    def __post_init__(self) -> None:
        if self.start is not None and not 0 <= self.start < math.inf:
            raise JldError(f"start {self.start:g} is not a time of 0 or more")
        if self.duration is not None and not 0 < self.duration < math.inf:
            raise JldError(f"duration {self.duration:g} is not a time above 0")

    @property
    def wanted(self) -> bool:
        return self.start is not None or self.duration is not None

    @property
    def bounds_s(self) -> tuple[float, float]:
        return self.start or 0, (self.start or 0) + (self.duration or math.inf)


@dataclass(frozen=True)
class Sampling:
    """How much is scored."""

    exact: bool = False
    skim: bool = False
    paper_protocol: bool = False
    tolerance: float | None = None
    seed: int = 0
    spots: bool = True  # The worst second and banding. A ladder's probes go without.

    def __post_init__(self) -> None:
        if self.exact + self.skim + self.paper_protocol > 1:
            raise JldError("choose one of --exact, --skim and --paper-protocol")
        if self.tolerance is not None and self.exhaustive:
            raise JldError("--tolerance applies to sampled scores, not to --exact or --paper-protocol")
        if self.tolerance is not None and not 0.001 <= self.tolerance <= 0.5:
            raise JldError(f"tolerance {self.tolerance} is outside 0.001 to 0.5 (0.1% to 50%)")
        if not 0 <= self.seed < 2**32:
            raise JldError(f"seed {self.seed} is outside 0 to {2**32 - 1}")

    @property
    def exhaustive(self) -> bool:
        return self.exact or self.paper_protocol

    @property
    def goal(self) -> float:
        """The half-width of the 95% interval to reach, as a share of the score."""
        return self.tolerance or (0.05 if self.skim else 0.02)


@dataclass(frozen=True)
class Model:
    """Which distance is taken, and on what hardware."""

    lens: str = "dinov2"
    weights: str | None = None
    variant: str | None = None
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32", "bfloat16"):
            raise JldError(f"precision {self.precision!r} is not one of auto, float32, bfloat16")
        if self.threads is not None and not 1 <= self.threads <= 1024:
            raise JldError(f"threads {self.threads} is outside 1 to 1024")


@dataclass(frozen=True)
class Baselines:
    """What libvmaf measures on the same pairs."""

    vmaf: bool = False
    vmaf_models: tuple[str, ...] = ()
    vmaf_every: int = 1  # For the ladder's report only; each value then stands for the frames after it.
    threads: int | None = None

    @property
    def wanted(self) -> bool:
        return self.vmaf or bool(self.vmaf_models)


@dataclass(frozen=True)
class Options:
    """The keywords of `jldvideo.score`, sorted by the step that needs them; docs/scoring.md describes each."""

    reading: Reading = Reading()
    matching: Matching = Matching()
    sampling: Sampling = Sampling()
    model: Model = Model()
    baselines: Baselines = Baselines()
    span: Span = Span()

    def __post_init__(self) -> None:
        if self.sampling.skim and self.baselines.wanted:
            raise JldError("--vmaf needs every frame, and --skim reads only some: choose one")
        if self.sampling.skim and self.span.wanted:
            raise JldError("--skim samples the whole title, and --start and --duration name one stretch: choose one")

    @classmethod
    def of(cls, **keywords: Any) -> Options:
        """From Python keywords, where paths may be Path objects, and tuples stand for sizes."""
        if unknown := keywords.keys() - (cls().keywords().keys() - {"vmaf_every", "spots"}):
            raise TypeError(f"unknown option {unknown.pop()!r}")
        for key, value in keywords.items():
            if key in ("display", "size") and isinstance(value, tuple | list):
                keywords[key] = "x".join(map(str, value))
            elif key in ("lens", "weights", "device", "rate", "display", "size") and value is not None:
                keywords[key] = str(value)
            elif key in ("start", "duration") and value is not None:
                keywords[key] = parse_time(key, value)
            elif key == "vmaf_models":
                keywords[key] = (value,) if isinstance(value, str) else tuple(value or ())
        return cls().but(**keywords)

    def but(self, **keywords: Any) -> Options:
        """With these keywords changed, in every part that has them."""
        parts = {
            name: replace(part, **{key: value for key, value in keywords.items() if key in vars(part)})
            for name, part in vars(self).items()
        }
        return Options(**parts)

    def keywords(self) -> dict[str, Any]:
        return {key: value for part in vars(self).values() for key, value in vars(part).items()}
