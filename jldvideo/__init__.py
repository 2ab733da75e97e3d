"""How different an encode looks from its source. Start with `jldvideo.score(reference, distorted)`."""

from jldvideo.version import __version__ as __version__
lazy from jldvideo.errors import JldError
lazy from jldvideo.lenses.lens import Lens
lazy from jldvideo.pipelines.catalog.run import catalog
lazy from jldvideo.pipelines.evaluate import evaluate
lazy from jldvideo.pipelines.fit import fit
lazy from jldvideo.pipelines.ladder.build import ladder
lazy from jldvideo.pipelines.ladder.search import search
lazy from jldvideo.pipelines.score import score, score_renditions
lazy from jldvideo.results import Result
lazy from jldvideo.scoring.loss import JLD

__all__ = [
    "JLD", "JldError", "Lens", "Result", "catalog", "evaluate", "fit", "ladder", "score", "score_renditions", "search",
]  # fmt: skip
