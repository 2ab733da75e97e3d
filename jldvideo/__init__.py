"""How different an encode looks from its source. Start with `jldvideo.score(reference, distorted)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Loaded on first use, so that importing the package does not import torch.
_HOMES = {
    "score": "pipelines.score",
    "score_renditions": "pipelines.score",
    "catalog": "pipelines.catalog.run",
    "fit": "pipelines.fit",
    "JLD": "scoring.loss",
    "Lens": "lenses.lens",
    "Result": "results",
    "JldError": "errors",
}
__all__ = ["JLD", "JldError", "Lens", "Result", "catalog", "fit", "score", "score_renditions"]

if TYPE_CHECKING:
    from jldvideo.errors import JldError
    from jldvideo.lenses.lens import Lens
    from jldvideo.pipelines.catalog.run import catalog
    from jldvideo.pipelines.fit import fit
    from jldvideo.pipelines.score import score, score_renditions
    from jldvideo.results import Result
    from jldvideo.scoring.loss import JLD


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jldvideo' has no attribute {name!r}")
    return getattr(import_module(f"jldvideo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
