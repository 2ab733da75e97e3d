"""The measure by which a search or a ladder decides."""

from dataclasses import asdict, dataclass

import numpy as np

from jldvideo.errors import JldError
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import settings_key
from jldvideo.results import Result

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
            return options.but(vmaf=True, tolerance=0.2)
        # Each second's value needs a fair sample of its own.
        return options.but(tolerance=0.007 if self.percentile else options.sampling.tolerance or tolerance)

    def settings_key(self, options: Options, sampled: bool) -> str:
        return settings_key(options, find_lens(options.model.lens, None)[0], asdict(self), sampled)

    def of(self, result: Result) -> float:
        if self.percentile is None:
            return result.jld if self.name == "jld" else next(iter(result.vmaf.values()))
        assert result.timeline
        if self.name == "jld":
            return float(np.percentile(result.timeline.over(1), self.percentile))
        return float(np.percentile(result.timeline.over(1, next(iter(result.vmaf))), 100 - self.percentile))
