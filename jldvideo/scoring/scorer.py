"""From cuts of paired frames to maps of energy, on the backend that suits the job."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jldvideo.backends.protocol import Array, Backend
from jldvideo.backends.with_numpy import NumpyBackend
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.scoring.cut import Cut
from jldvideo.scoring.distance import Distance
from jldvideo.scoring.grid import Level
from jldvideo.scoring.render import render, upload

Cuts = Sequence[Sequence[Cut]]  # For the reference and each encode, a cut of each frame.


class Scorer:
    """The loaded model. It holds no state of a score, so any number of threads may call it."""

    def __init__(self, backend: Backend, lens: Lens, variant: Variant, weights: str | None) -> None:
        self.backend, self._distance = backend, Distance(backend, lens, variant, weights)
        self.provenance = {
            "weights_sha256": self._distance.weights_sha256,
            "device": backend.device,
            "precision": backend.precision,
            "backend": "numpy" if isinstance(backend, NumpyBackend) else "torch",
        }

    def tiles(self, batch: Sequence[Cuts], owned: np.ndarray) -> np.ndarray:
        """For tiles of one kind: maps as (tiles, encodes, times, rows, columns)."""
        streams = [self._rendered([cut for cuts in stream for cut in cuts]) for stream in zip(*batch, strict=True)]
        return self._maps([each.reshape(len(batch), -1, *each.shape[1:]) for each in streams], owned)

    def _rendered(self, cuts: list[Cut]) -> Array:
        if len({cut.kind for cut in cuts}) == 1:
            return render(self.backend, cuts)
        return self.backend.concat([render(self.backend, [cut]) for cut in cuts], 0)  # The size changes in a window.

    def frames(self, batch: Sequence[Sequence[Cuts]], grids: Sequence[Level]) -> list[np.ndarray]:
        """For the whole levels of frames of one kind: maps as above, for each level."""
        levels = [
            [[cuts[0] for cuts in each] for each in zip(*level, strict=True)] for level in zip(*batch, strict=True)
        ]
        planes = [upload(self.backend, cuts) for cuts in levels[0]]  # All levels share them.
        return [
            self._maps(
                [render(self.backend, cuts, own)[:, None] for cuts, own in zip(streams, planes, strict=True)], grid
            )
            for streams, grid in zip(levels, grids, strict=True)
        ]

    def _maps(self, pictures: list[Array], where: Level | np.ndarray) -> np.ndarray:
        return np.stack([self.backend.get(energy) for energy in self._distance(pictures, where)], 1)


def choose_backend(variant: Variant, device: str, precision: str, every_tile: bool) -> Backend:
    """NumPy for small tiles in float32. A sample of them is bound by decoding, so it looks for no GPU either."""
    small = variant.tile_patches is not None and variant.input_frames == 1
    if small and not every_tile and device in ("auto", "cpu") and precision != "bfloat16":
        return NumpyBackend()
    from jldvideo.backends.with_torch import TorchBackend, choose_device, choose_precision

    target = choose_device(device)
    backend = TorchBackend(target, choose_precision(precision, target))
    return NumpyBackend() if small and (backend.device, backend.precision) == ("cpu", "float32") else backend


@lru_cache(maxsize=2)
def shared_scorer(
    lens: Lens, variant: Variant, weights: str | None, device: str, precision: str, every_tile: bool
) -> Scorer:
    """A process loads the model once, however many pairs it scores."""
    return Scorer(choose_backend(variant, device, precision, every_tile), lens, variant, weights)
