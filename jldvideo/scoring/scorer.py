"""From cuts of paired frames to maps of d^2, on one device."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

import numpy as np
import torch

from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.scoring.cut import CPU_BATCH_PIXELS, Cut
from jldvideo.scoring.devices import choose_device, choose_precision
from jldvideo.scoring.distance import Distance
from jldvideo.scoring.render import render, upload

Cuts = Sequence[Sequence[Cut]]  # For the reference and each encode, a cut of each frame.
Planes = list[torch.Tensor]
_GPU_PIXELS, _GPU_BYTES_PER_PIXEL = 2**26, 512  # The bytes leave room for two batches and the network.
_thread_setting = threading.Lock()


class Scorer:
    """The loaded model. It holds no state of a score, so any number of threads may call it."""

    def __init__(self, lens: Lens, variant: Variant, weights: str | None, device: str, precision: str) -> None:
        self.device = choose_device(device)
        dtype = choose_precision(precision, self.device)
        self.distance = Distance(lens, variant, weights, dtype).to(self.device)
        self.provenance = {
            "weights_sha256": self.distance.weights_sha256,
            "device": self.device.type,
            "precision": str(dtype).removeprefix("torch."),
        }
        on_gpu = self.device.type == "cuda"
        # Of all streams together, as displayed.
        self.batch_pixels = (
            min(_GPU_PIXELS, torch.cuda.mem_get_info(self.device)[0] // _GPU_BYTES_PER_PIXEL)
            if on_gpu
            else CPU_BATCH_PIXELS
        )
        # On a GPU, one batch computes while the next is uploaded; more would only take memory.
        self._turns = threading.Semaphore(2) if on_gpu else nullcontext()

    def turn(self, threads: int) -> AbstractContextManager[object]:
        """For the calling thread to score a batch in."""
        use_threads(threads)
        return self._turns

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
    def frames(self, batch: Sequence[Sequence[Cuts]], planes: Sequence[Planes] | None = None) -> list[np.ndarray]:
        """For the whole levels of frames of one kind: maps as above, for each level."""
        planes = planes or self.uploaded(batch)
        maps = []
        for level in zip(*batch, strict=True):
            streams = ([cuts[0] for cuts in stream] for stream in zip(*level, strict=True))
            maps.append(
                self._maps([render(cuts, self.device, own)[:, None] for cuts, own in zip(streams, planes, strict=True)])
            )
        return maps

    def uploaded(self, batch: Sequence[Sequence[Cuts]]) -> list[Planes]:
        """The reference's and each encode's planes, which all levels share."""
        streams = zip(*(levels[0] for levels in batch), strict=True)
        return [
            [upload(group, self.device) for group in zip(*(cuts[0].planes for cuts in stream), strict=True)]
            for stream in streams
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
        if torch.get_num_threads() != count:
            with ThreadPoolExecutor(1) as other:
                default = other.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                # That also changed what new threads start with; another thread puts it back without touching ours.
                other.submit(torch.set_num_threads, default)
