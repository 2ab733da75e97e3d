"""How different an encode looks from its source. Start with `jldvideo.score(reference, distorted)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Loaded on first use, so that importing the package does not import torch.
_HOMES = {
    "score": "pipelines.score",
    "score_renditions": "pipelines.score",
    "catalog": "pipelines.catalog.run",
    "fit": "pipelines.fit",
    "search": "pipelines.ladder.search",
    "ladder": "pipelines.ladder.build",
    "evaluate": "pipelines.evaluate",
    "JLD": "scoring.loss",
    "Lens": "lenses.lens",
    "Result": "results",
    "JldError": "errors",
}
__all__ = [
    "JLD", "JldError", "Lens", "Result", "catalog", "evaluate", "fit", "ladder", "score", "score_renditions", "search",
]  # fmt: skip

if TYPE_CHECKING:
    from jldvideo.errors import JldError
    from jldvideo.lenses.lens import Lens
    from jldvideo.pipelines.catalog.run import catalog
    from jldvideo.pipelines.evaluate import evaluate
    from jldvideo.pipelines.fit import fit
    from jldvideo.pipelines.ladder.build import ladder
    from jldvideo.pipelines.ladder.search import search
    from jldvideo.pipelines.score import score, score_renditions
    from jldvideo.results import Result
    from jldvideo.scoring.loss import JLD


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jldvideo' has no attribute {name!r}")
    return getattr(import_module(f"jldvideo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
