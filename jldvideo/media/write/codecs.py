"""The codecs that ladders are encoded with, and their settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import av

from jldvideo.errors import JldError

BUFFER_S = 1.5  # The VBV buffer, in seconds at the cap.
CodecOptions = Mapping[str, object] | list[str] | None  # Each of a list is KEY=VALUE.


class Candidate(NamedTuple):
    """One way to encode a title."""

    size: tuple[int, int]
    crf: int
    every: int = 1  # 2 halves the frame rate.
    cap_kbps: int | None = None
    shot_crfs: tuple[int, ...] = ()  # In place of `crf`, one for each shot.
    average_kbps: int | None = None  # In place of `crf`, as in a fixed ladder.


@dataclass(frozen=True)
class Codec:
    """An FFmpeg encoder, and what searching its CRFs needs to know."""

    encoder: str
    crfs: tuple[int, int]  # The range that is searched.
    opening: tuple[int, int]  # About VMAF 93 and 75 on usual footage.
    preset_option: str
    preset: str
    # Keyframes where they are asked for and nowhere else, so that they line up across rungs.
    fixed: dict[str, str]
    params: str | None = None  # The option that holds the library's own.
    stitchable: str = ""  # Among those, what gives the same headers at every CRF.
    stats: str | None = None  # The option that names the file of a first pass.
    tag: str | None = None
    forcing: dict[str, str] = field(default_factory=dict)  # For where each keyframe is asked for by itself.

    @property
    def unit(self) -> int:
        """The step of CRF that changes bitrate and quality about alike in every codec."""
        return self.opening[1] - self.opening[0]

    @property
    def deep(self) -> bool:
        """Whether this build of it encodes 10 bits."""
        return any(layout.name == "yuv420p10le" for layout in av.Codec(self.encoder, "w").video_formats or ())


_X264 = {"sc_threshold": "0", "forced-idr": "1"}
_X265 = {"x265-params": "scenecut=0:open-gop=0:log-level=none", "forced-idr": "1"}
_NEVER = {"g": "1000000", "keyint_min": "1000000"}  # libvpx counts on from a keyframe that it was asked for.
CODECS = {
    "x264": Codec("libx264", (8, 51), (23, 32), "preset", "medium", _X264, "x264-params", "stitchable=1", "stats"),
    "x265": Codec(
        "libx265", (8, 51), (23, 32), "preset", "medium", _X265, "x265-params", "info=0", "x265-stats", "hvc1"
    ),
    "svt-av1": Codec("libsvtav1", (4, 63), (32, 52), "preset", "8", {"svtav1-params": "scd=0"}, "svtav1-params"),
    "vp9": Codec("libvpx-vp9", (4, 63), (32, 48), "cpu-used", "3", {"row-mt": "1"}, forcing=_NEVER),
}
_ALIASES = {"h264": "x264", "hevc": "x265", "av1": "svt-av1", "svtav1": "svt-av1"}
_ALIASES |= {codec.encoder: name for name, codec in CODECS.items()}
_OURS = ("crf", "g", "keyint_min", "b", "qp")
_KILOS = {"": 0.001, "k": 1, "K": 1, "M": 1000}


@dataclass(frozen=True)
class Encoding:
    """The user's choice of codec, preset and further options."""

    name: str
    preset: str
    extra: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, name: str, preset: str | None, extra: CodecOptions) -> Encoding:
        name = _ALIASES.get(name.lower(), name.lower())
        if name not in CODECS:
            raise JldError(f"codec {name!r} is not one of {', '.join(CODECS)}")
        supported = av.CodecContext.create(CODECS[name].encoder, "w").supported_options
        known = {option.name for group in (supported.generic, supported.private) for option in group}
        options = {}
        for item in [f"{k}={v}" for k, v in extra.items()] if isinstance(extra, Mapping) else extra or ():
            key, _, value = item.partition("=")
            if not value:
                raise JldError(f"codec option {item!r} is not KEY=VALUE")
            if key in _OURS:
                raise JldError(f"codec option {item!r} cannot be given, since jldvideo sets {', '.join(_OURS)}")
            if key not in known:
                raise JldError(f"codec option {item!r}: {CODECS[name].encoder} has no option {key!r}")
            if re.search("(^|:)(crf|qp|bitrate|tbr)=", value):
                raise JldError(f"codec option {item!r} sets the quality, which is what is searched for; leave that out")
            if key in ("maxrate", "bufsize"):
                _kilobits(value)
            options[key] = value
        return cls(name, CODECS[name].preset if preset in (None, "") else str(preset), options)

    @property
    def codec(self) -> Codec:
        return CODECS[self.name]

    @property
    def fixes_cap(self) -> bool:
        """Whether a cap is among the library's own options, where it overrides any other."""
        return bool(re.search("(^|:)(vbv[-_]maxrate|mbr)=", self.extra.get(self.codec.params or "", "")))

    def cap(self, candidate: Candidate) -> tuple[int, int] | None:
        """The VBV's rate and buffer in kilobits: the candidate's, or the user's where that is lower."""
        rate, buffer = (_kilobits(self.extra[key]) if key in self.extra else 0 for key in ("maxrate", "bufsize"))
        if candidate.cap_kbps and not 0 < rate <= candidate.cap_kbps:
            rate, buffer = candidate.cap_kbps, 0
        return (rate, buffer or round(BUFFER_S * rate)) if rate else None

    def options(self, candidate: Candidate, interval: int, *params: str) -> dict[str, str]:
        """With keyframes at most `interval` frames apart. `params` are the library's own, and yield to the user's."""
        codec, average = self.codec, candidate.average_kbps
        options = {"b": f"{average}k"} if average else {"crf": str(candidate.crf)}
        options |= {codec.preset_option: self.preset, "g": str(interval), "keyint_min": str(interval)} | self.extra
        # SVT-AV1 takes a cap only with a CRF.
        if (cap := self.cap(candidate)) and not (average and self.name == "svt-av1"):
            options |= {"maxrate": f"{cap[0]}k", "bufsize": f"{cap[1]}k"}
        if self.name == "vp9":  # libvpx takes a CRF's cap as its bitrate, and none as 0.
            options.setdefault("b", options.get("maxrate", "0"))
        own = [*params, options.get(codec.params or ""), codec.fixed.get(codec.params or "")]
        return (
            options | codec.fixed | ({codec.params: ":".join(filter(None, own))} if codec.params and any(own) else {})
        )


def _kilobits(text: str) -> int:
    if not (found := re.fullmatch(r"(\d{1,10}(?:\.\d+)?)([kKM]?)", text)):
        raise JldError(f"{text!r} is not a number of bits such as 2500k or 4M")
    return round(float(found[1]) * _KILOS[found[2]])
