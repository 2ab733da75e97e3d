"""What is known of one encode, as a row of a table. docs/formats.md describes the columns."""

from dataclasses import dataclass, field
from typing import Any

from jldvideo.results import Result

_CODECS = {"h264": "H.264", "hevc": "HEVC", "av1": "AV1", "vp9": "VP9", "vvc": "VVC"}


@dataclass(frozen=True, slots=True)
class Row:
    """Some names start with `measured_`, since manifests often have their own `bitrate_kbps`, `codec` or `size`."""

    reference: str = ""
    distorted: str = ""
    status: str = "error"
    jld: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None
    error: str | None = None
    scale: str | None = None
    frames: int | None = None
    worst_time: float | None = None
    worst_jld: float | None = None
    vmaf: float | None = None
    psnr_y: float | None = None
    vmaf_model: str | None = None
    notes: str | None = None
    measured_kbps: float | None = None
    lost_motion: float | None = None
    flicker: float | None = None
    worst_second_jld: float | None = None
    worst_second_low: float | None = None
    worst_second_high: float | None = None
    worst_second_time: float | None = None
    banding_added: float | None = None
    banding_time: float | None = None
    peak_kbps: float | None = None
    measured_codec: str | None = None
    measured_size: str | None = None
    measured_seconds: float | None = None
    display_size: str | None = None
    declared_average_kbps: float | None = None
    declared_peak_kbps: float | None = None
    segment_average_kbps: float | None = None
    segment_peak_kbps: float | None = None
    buffered_kbps: float | None = None
    failed_gates: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    models: dict[str, float] = field(default_factory=dict, metadata={"column": False})
    label: str = field(default="", metadata={"column": False})
    rendition: bool = field(default=False, metadata={"column": False})

    @classmethod
    def of(cls, result: Result) -> Row:
        model, vmaf = next(iter(result.vmaf.items()), (None, None))
        more: dict[str, Any] = {}
        if result.worst:
            more |= {"worst_time": result.worst[0].time, "worst_jld": result.worst[0].jld}
        if second := result.worst_second:
            more |= {"worst_second_jld": second.jld, "worst_second_time": second.time}
            more["worst_second_low"], more["worst_second_high"] = second.ci95 or (None, None)
        if result.banding:
            more |= {"banding_added": result.banding.added, "banding_time": result.banding.time}
        if rates := result.bandwidth:
            more |= {"declared_average_kbps": rates.declared_average_kbps, "segment_average_kbps": rates.average_kbps}
            more |= {"declared_peak_kbps": rates.declared_peak_kbps, "segment_peak_kbps": rates.peak_kbps}
            more["buffered_kbps"] = rates.buffered_kbps
        return cls(
            result.reference, result.distorted, "ok", result.jld, *result.ci95, scale=result.scale,
            frames=result.frames, vmaf=vmaf, psnr_y=result.psnr_y, vmaf_model=model, models=result.vmaf,
            notes=" ".join(result.notes), measured_kbps=result.bitrate_kbps, peak_kbps=result.peak_kbps,
            lost_motion=result.parts.lost_motion, flicker=result.parts.flicker, measured_codec=codec_of(result),
            measured_size="{}x{}".format(*result.provenance["distorted"]["size"]),
            measured_seconds=None if result.provenance["sampling"] == "skim" else round(result.seconds, 3),
            display_size="{}x{}".format(*result.provenance["display"]), rendition=bool(result.bandwidth), **more,
        )  # fmt: skip

    @property
    def package(self) -> str:
        """The playlist, where this is one of several renditions."""
        return self.distorted.rpartition("#")[0] if self.rendition else ""

    @property
    def promised_peak_kbps(self) -> float | None:
        """DASH declares no peak, but a rate that plays through with its buffer."""
        return None if self.buffered_kbps else self.declared_peak_kbps

    @property
    def urgency(self) -> tuple[int, float]:
        """Sorts what needs a look first: failed gates, errors and warnings, each from the worst second down."""
        kind = 0 if self.failed_gates else 1 if self.error else 2 if self.warnings else 3
        return kind, -max(self.jld or 0, self.worst_second_jld or 0)


def codec_of(result: Result) -> str:
    codec: str = result.provenance["distorted"]["codec"]
    return _CODECS.get(codec, codec)


def on_one_scale(rows: list[Row]) -> bool:
    return len({(row.scale, row.display_size) for row in rows}) == 1


def equally_long(rows: list[Row]) -> bool:
    """To a frame and a half of the slowest, since a lower frame rate seldom divides a title."""
    timed = [(row.measured_seconds, row.frames) for row in rows if row.measured_seconds and row.frames]
    return not timed or max(timed)[0] - min(timed)[0] <= 1.5 * max(seconds / frames for seconds, frames in timed)
