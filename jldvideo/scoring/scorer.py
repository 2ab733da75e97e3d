"""From cuts of paired frames to maps of energy, on the backend that suits the job."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from jldvideo.backends.protocol import Array, Backend
from jldvideo.backends.with_numpy import NumpyBackend
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.scoring.cut import Cut
from jldvideo.scoring.distance import Distance
from jldvideo.scoring.gain import gain_of
from jldvideo.scoring.grid import Level
from jldvideo.scoring.render import Loaded, load, rendered
lazy from jldvideo.backends.fusing import Fuser
lazy from jldvideo.backends.with_torch import TorchBackend, choose_device, choose_precision

Cuts = Sequence[Sequence[Cut]]  # For the reference and each encode, a cut of each frame.


class Scored(NamedTuple):
    maps: list[np.ndarray]  # For each level: (tiles or frames, encodes, times, rows, columns).
    compiled: bool


class Scorer:
    """The loaded model. It holds no state of a score, so any number of threads may call it."""

    def __init__(self, backend: Backend, lens: Lens, variant: Variant, weights: str | None) -> None:
        self.backend = backend
        self._distance = Distance(backend, lens, variant, weights, gain=gain_of(lens, variant, weights))
        self.fuser: Fuser | None = None
        self.provenance = {
            "weights_sha256": self._distance.weights_sha256,
            "device": backend.device,
            "precision": backend.precision,
            "backend": "numpy" if isinstance(backend, NumpyBackend) else "torch",
        }

    def tiles(self, batch: Sequence[Cuts], owned: np.ndarray) -> Scored:
        """For tiles of one kind."""
        streams = [[cut for cuts in stream for cut in cuts] for stream in zip(*batch, strict=True)]
        # The size may change within a window.
        runs = [[list(run) for _, run in groupby(cuts, lambda cut: cut.kind)] for cuts in streams]

        def compute(loaded: list[list[Loaded]]) -> list[list[Array]]:
            pictures = [self._rendered(*each) for each in zip(loaded, runs, strict=True)]
            return [self._distance([each.reshape(len(batch), -1, *each.shape[1:]) for each in pictures], owned)]

        kind = (
            [(run[0].kind, len(run)) for own in runs for run in own],
            owned.tolist() if self._distance.pools else None,
        )
        return self._run(compute, [[load(self.backend, run) for run in own] for own in runs], kind)

    def _rendered(self, loaded: list[Loaded], runs: list[list[Cut]]) -> Array:
        parts = [rendered(self.backend, each, run[0]) for each, run in zip(loaded, runs, strict=True)]
        return self.backend.concat(parts, 0) if parts[1:] else parts[0]

    def frames(self, batch: Sequence[Sequence[Cuts]], grids: Sequence[Level]) -> Scored:
        """For the whole levels of frames of one kind."""
        levels = [
            [[cuts[0] for cuts in each] for each in zip(*level, strict=True)] for level in zip(*batch, strict=True)
        ]
        loaded = [[load(self.backend, cuts, whole=True) for cuts in levels[0]]]
        # All levels share the planes.
        loaded += [
            [load(self.backend, cuts, first.planes, whole=True) for cuts, first in zip(streams, loaded[0], strict=True)]
            for streams in levels[1:]
        ]

        def compute(loaded: list[list[Loaded]]) -> list[list[Array]]:
            return [
                self._distance(
                    [self._rendered([each], [cuts])[:, None] for each, cuts in zip(own, streams, strict=True)], grid
                )
                for own, streams, grid in zip(loaded, levels, grids, strict=True)
            ]

        return self._run(compute, loaded, ([cuts[0].kind for streams in levels for cuts in streams], list(grids)))

    def _run(self, compute: Callable[[Any], list[list[Array]]], loaded: list[list[Loaded]], kind: object) -> Scored:
        """`kind` is all that `compute` depends on, beside its argument."""
        with self.backend.turn:
            energies, compiled = self.fuser(compute, loaded, kind) if self.fuser else (compute(loaded), False)
            # Nothing waits for a GPU before this.
            return Scored([np.stack([self.backend.get(each) for each in level], 1) for level in energies], compiled)


def needs_no_gpu(variant: Variant, device: str, precision: str, every_tile: bool) -> bool:
    """A sample of small tiles is bound by decoding, so it runs on a CPU unless the user asks otherwise."""
    return variant.has_small_tiles and not every_tile and device in ("auto", "cpu") and precision != "bfloat16"


def choose_backend(variant: Variant, device: str, precision: str, every_tile: bool) -> Backend:
    """NumPy for small tiles in float32."""
    if needs_no_gpu(variant, device, precision, every_tile):
        return NumpyBackend()
    target = choose_device(device)
    backend = TorchBackend(target, choose_precision(precision, target))
    return (
        NumpyBackend()
        if variant.has_small_tiles and (backend.device, backend.precision) == ("cpu", "float32")
        else backend
    )


@lru_cache(maxsize=2)
def shared_scorer(
    lens: Lens, variant: Variant, weights: str | None, device: str, precision: str, every_tile: bool
) -> Scorer:
    """A process loads the model once, however many pairs it scores."""
    scorer = Scorer(choose_backend(variant, device, precision, every_tile), lens, variant, weights)
    if every_tile and scorer.backend.device == "cuda":
        scorer.fuser = Fuser()
    return scorer
