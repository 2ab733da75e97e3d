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


@dataclass(frozen=True, eq=False)
class Timeline:
    """One entry for each scored pair of frames."""

    reference_frames: np.ndarray
    distorted_frames: np.ndarray
    times_s: np.ndarray  # In the reference.
    distorted_times_s: np.ndarray
    # `jld` where every tile was scored; otherwise `jld_estimated`, which is inferred from the prescreen.
    metrics: dict[str, np.ndarray]

    @property
    def jld(self) -> np.ndarray:
        """Measured or estimated, whichever there is."""
        return self.metrics["jld" if "jld" in self.metrics else "jld_estimated"]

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

    @property
    def exact(self) -> bool:
        """Whether every tile was scored. A sample's interval can collapse too."""
        return bool(self.provenance["sampling"] == "exact")

    def __float__(self) -> float:
        return self.jld

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        record = {"schema": SCHEMA} | {k: v for k, v in vars(self).items() if k != "timeline"}
        record |= {"ci95": list(self.ci95), "alignment": asdict(self.alignment)}
        record["worst"] = [asdict(moment) | {"box": list(moment.box)} for moment in self.worst]
        if not self.vmaf:
            del record["vmaf"], record["psnr_y"]
        return record
