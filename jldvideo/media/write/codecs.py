"""The codecs that ladders are encoded with, and their settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import av

from jldvideo.errors import JldError

KEYFRAME_S = 2
CodecOptions = Mapping[str, object] | list[str] | None  # Each of a list is KEY=VALUE.


@dataclass(frozen=True)
class Codec:
    """An FFmpeg encoder, and what searching its CRFs needs to know."""

    encoder: str
    crfs: tuple[int, int]  # The range that is searched.
    opening: tuple[int, int]  # About VMAF 93 and 75 on usual footage.
    preset_option: str
    preset: str
    # Keyframes at a fixed interval and nowhere else, so that they line up across rungs.
    fixed: dict[str, str]
    tag: str | None = None

    @property
    def unit(self) -> int:
        """The step of CRF that changes bitrate and quality about alike in every codec."""
        return self.opening[1] - self.opening[0]


_X265_FIXED = "scenecut=0:open-gop=0:log-level=none"
CODECS = {
    "x264": Codec("libx264", (8, 51), (23, 32), "preset", "medium", {"sc_threshold": "0"}),
    "x265": Codec("libx265", (8, 51), (23, 32), "preset", "medium", {"x265-params": _X265_FIXED}, "hvc1"),
    "svt-av1": Codec("libsvtav1", (4, 63), (32, 52), "preset", "8", {"svtav1-params": "scd=0"}),
    "vp9": Codec("libvpx-vp9", (4, 63), (32, 48), "cpu-used", "3", {"b": "0", "row-mt": "1"}),
}
_ALIASES = {"h264": "x264", "hevc": "x265", "av1": "svt-av1", "svtav1": "svt-av1"}
_ALIASES |= {codec.encoder: name for name, codec in CODECS.items()}
_OURS = ("crf", "g", "keyint_min", "b", "qp")


@dataclass(frozen=True)
class Encoding:
    """The user's choice of codec, preset and further options."""

    name: str
    preset: str
    extra: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, name: str, preset: str | None, extra: CodecOptions) -> "Encoding":
        name = _ALIASES.get(name.lower(), name.lower())
        if name not in CODECS:
            raise JldError(f"codec {name!r} is not one of {', '.join(CODECS)}")
        supported = av.CodecContext.create(CODECS[name].encoder, "w").supported_options
        known = {option.name for group in (supported.generic, supported.private) for option in group}
        options = {}
        for item in [f"{k}={v}" for k, v in extra.items()] if isinstance(extra, Mapping) else extra or ():
            key, _, value = item.partition("=")
            if key not in known or key in _OURS or not value:
                raise JldError(
                    f"codec option {item!r} is not KEY=VALUE with an option of {CODECS[name].encoder}, "
                    f"other than {', '.join(_OURS)}"
                )
            options[key] = value
        return cls(name, CODECS[name].preset if preset in (None, "") else str(preset), options)

    @property
    def codec(self) -> Codec:
        return CODECS[self.name]

    def options(self, crf: int, rate: float) -> dict[str, str]:
        interval = str(max(round(KEYFRAME_S * rate), 1))
        options = {
            "crf": str(crf),
            self.codec.preset_option: self.preset,
            "g": interval,
            "keyint_min": interval,
        } | self.extra
        for key, value in self.codec.fixed.items():
            options[key] = f"{options[key]}:{value}" if key.endswith("-params") and key in options else value
        return options
