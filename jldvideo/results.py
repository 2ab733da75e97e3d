"""What a score returns. docs/formats.md describes the JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

SCHEMA = 1
Box = tuple[int, int, int, int]  # Left, top, width, height.


@dataclass(frozen=True)
class Alignment:
    offset: int = 0  # Reference index minus encode index, at the start.
    dropped: list[int] = field(default_factory=list)  # Reference indices.
    inserted: list[int] = field(default_factory=list)  # Encode indices.


@dataclass(frozen=True)
class Moment:
    """One of the worst tiles that were scored."""

    frame: int  # In the reference.
    time: float  # Seconds into the reference.
    box: Box  # At the display size.
    jld: float


@dataclass(frozen=True)
class Parts:
    """Their squares sum to the square of the score."""

    picture: float
    lost_motion: float = 0.0
    flicker: float = 0.0


@dataclass(frozen=True)
class WorstSecond:
    """The score that the worst second would have as a title of its own."""

    time: float  # Its start, in seconds into the reference.
    jld: float
    ci95: tuple[float, float] | None  # None where too few of its tiles were drawn by chance to tell the error.


@dataclass(frozen=True)
class Banding:
    """libvmaf's CAMBI of the encode less the reference's, on the worst of the frames most at risk."""

    added: float
    # None where no frame was at risk:
    time: float | None = None  # Seconds into the reference.
    frame: int | None = None  # In the reference.
    box: Box | None = None  # Where bands are likeliest in that frame, at the display size.


@dataclass(frozen=True)
class Bandwidth:
    """A rendition's bitrates as its playlist declares them, and as its segments have them. None is not known."""

    declared_average_kbps: float | None = None
    declared_peak_kbps: float | None = None  # HLS's BANDWIDTH, or DASH's @bandwidth.
    # With the container; in HLS also with the largest audio and subtitles that go with it.
    average_kbps: float | None = None
    peak_kbps: float | None = None
    buffered_kbps: float | None = None  # DASH only: the least that plays through after minBufferTime.
    dash: bool = False
    error: str | None = None  # Why they could not be measured.


@dataclass(frozen=True, eq=False)
class Timeline:
    """One entry for each scored pair of frames; with VMAF, also for each time that a frame is held."""

    reference_frames: np.ndarray
    distorted_frames: np.ndarray
    times_s: np.ndarray  # In the reference.
    distorted_times_s: np.ndarray
    # `jld` where every tile was scored; otherwise `jld_estimated`, which is inferred from the prescreen.
    metrics: dict[str, np.ndarray]
    durations: np.ndarray | None = None  # Against a usual frame's.

    @property
    def jld(self) -> np.ndarray:
        """Measured or estimated, whichever there is."""
        return self.metrics["jld" if "jld" in self.metrics else "jld_estimated"]

    def over(self, span_s: float, metric: str = "jld") -> np.ndarray:
        """The value of each stretch of this length in which a frame starts: JLD's RMS, or another metric's mean."""
        stretch = np.unique(self.times_s // span_s, return_inverse=True)[1]
        weights = np.ones(len(stretch)) if self.durations is None or metric != "jld" else self.durations
        values, power = (self.jld, 2) if metric == "jld" else (self.metrics[metric], 1)
        return (np.bincount(stretch, weights * values**power) / np.bincount(stretch, weights)) ** (1 / power)

    def position_of(self, reference_frame: int) -> int:
        return int(np.searchsorted(self.reference_frames, reference_frame))


@dataclass(frozen=True)
class Result:
    """A score, its 95% interval, and all that was decided on the way to it."""

    reference: str
    distorted: str
    scale: str
    jld: float
    ci95: tuple[float, float]
    frames: int
    tiles: int
    alignment: Alignment
    worst: list[Moment]
    notes: list[str]
    provenance: dict[str, Any]
    vmaf: dict[str, float] = field(default_factory=dict)
    psnr_y: float | None = None
    timeline: Timeline | None = field(default=None, repr=False, compare=False)
    bitrate_kbps: float | None = None
    parts: Parts = Parts(0.0)
    peak_kbps: float | None = None  # Of any one second.
    worst_second: WorstSecond | None = None
    banding: Banding | None = None  # None where it cannot be measured.
    bandwidth: Bandwidth | None = None  # Of a playlist's rendition.

    @property
    def seconds(self) -> float:
        """How long the frames that were paired play."""
        return self.frames / float(self.provenance["distorted"]["rate"])

    @property
    def exact(self) -> bool:
        """Whether every tile was scored. A sample's interval can collapse too."""
        return bool(self.provenance["sampling"] == "exact")

    def __float__(self) -> float:
        return self.jld

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        record: dict[str, Any] = {"schema": SCHEMA} | {k: v for k, v in vars(self).items() if k != "timeline"}
        record |= {"ci95": list(self.ci95), "alignment": asdict(self.alignment), "parts": asdict(self.parts)}
        record["worst"] = [_plain(moment) for moment in self.worst]
        record |= {name: record[name] and _plain(record[name]) for name in ("worst_second", "banding", "bandwidth")}
        if not self.vmaf:
            del record["vmaf"], record["psnr_y"]
        return record

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Result:
        """From `to_dict`, without the timeline. What an earlier release did not measure is None."""
        values = {key: value for key, value in record.items() if key in cls.__dataclass_fields__}
        values |= {"ci95": tuple(record["ci95"]), "alignment": Alignment(**record["alignment"])}
        values["worst"] = [_typed(Moment, moment) for moment in record["worst"]]
        kinds = {"parts": Parts, "worst_second": WorstSecond, "banding": Banding, "bandwidth": Bandwidth}
        return cls(**values | {name: _typed(kind, record[name]) for name, kind in kinds.items() if record.get(name)})


def _typed(kind: type, plain: dict[str, Any]) -> Any:
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()})


def _plain(part: Moment | WorstSecond | Banding | Bandwidth) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(part).items()}
