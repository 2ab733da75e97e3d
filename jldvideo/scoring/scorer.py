"""From cuts of paired frames to maps of d^2, on one device."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.media.cut import Cut
from jldvideo.media.render import render, upload
from jldvideo.scoring.devices import choose_device, choose_precision
from jldvideo.scoring.distance import Distance

Cuts = Sequence[Sequence[Cut]]  # For the reference and each encode, a cut of each frame.
_thread_setting = threading.Lock()


class Scorer:
    def __init__(self, lens: Lens, variant: Variant, weights: str | None, device: str, precision: str) -> None:
        self.device = choose_device(device)
        dtype = choose_precision(precision, self.device)
        self.precision = str(dtype).removeprefix("torch.")
        self.distance = Distance(lens, variant, weights, dtype).to(self.device)

    @torch.inference_mode()
    def regions(self, batch: Sequence[Cuts]) -> np.ndarray:
        """For regions of one kind: maps as (regions, encodes, times, rows, columns)."""
        streams = [[cut for cuts in stream for cut in cuts] for stream in zip(*batch, strict=True)]
        return self._maps([self._rendered(cuts).unflatten(0, (len(batch), -1)) for cuts in streams])

    def _rendered(self, cuts: list[Cut]) -> torch.Tensor:
        if all(cut.kind == cuts[0].kind for cut in cuts):
            return render(cuts, self.device)
        return torch.cat([render([cut], self.device) for cut in cuts])  # The size changes within a window.

    @torch.inference_mode()
    def levels(self, levels: Sequence[Cuts]) -> list[np.ndarray]:
        """For the whole levels of one frame, whose planes go to the device once: a map as above for each."""
        planes = [[upload([plane], self.device) for plane in cuts[0].planes] for cuts in levels[0]]
        return [
            self._maps([render(cuts, self.device, own)[None] for cuts, own in zip(level, planes, strict=True)])[0]
            for level in levels
        ]

    def _maps(self, pictures: list[torch.Tensor]) -> np.ndarray:
        maps = []
        for energy, term in self.distance(pictures):
            if self.distance.variant.output_term:
                # Spread over the patches, so that the map's root mean is the frame's `full` distance.
                root = energy.mean((1, 2, 3)).sqrt().clamp(min=1e-12)
                energy = energy * (1 + term / root).square()[:, None, None, None]
            maps.append(energy)
        return torch.stack(maps, 1).cpu().numpy()


@lru_cache(maxsize=2)
def shared_scorer(lens: Lens, variant: Variant, weights: str | None, device: str, precision: str) -> Scorer:
    """A process loads the model once, however many pairs it scores."""
    return Scorer(lens, variant, weights, device, precision)


def use_threads(count: int) -> None:
    """Set torch's thread count for the calling thread alone."""
    with _thread_setting:
        default = torch.get_num_threads()
        torch.set_num_threads(count)
        # That also changed what new threads start with; another thread puts it back without touching ours.
        restore = threading.Thread(target=torch.set_num_threads, args=(default,))
        restore.start()
        restore.join()
