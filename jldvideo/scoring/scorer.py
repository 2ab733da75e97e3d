"""From cuts of paired frames to maps of d^2, on one device."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch

from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.media.cut import CPU_BATCH_PIXELS, Cut
from jldvideo.media.render import planes_on, render, scaled_rgb
from jldvideo.scoring.devices import choose_device, choose_precision
from jldvideo.scoring.distance import Distance
from jldvideo.scoring.fusion import fused

Cuts = Sequence[Sequence[Cut]]  # For the reference and each encode, a cut of each frame.
Planes = list[torch.Tensor]
_GPU_PIXELS, _GPU_BYTES_PER_PIXEL = 2**26, 512  # The bytes leave room for two batches and the network.
# Compiling takes about as long as it would have saved over this many pixels: 8,000 pairs at 1080p.
_FUSE_AFTER_PIXELS = 2**35
_thread_setting = threading.Lock()


class _Steps(NamedTuple):
    convert: Callable[..., torch.Tensor]
    distance: Distance


class Scorer:
    def __init__(self, lens: Lens, variant: Variant, weights: str | None, device: str, precision: str) -> None:
        self.device = choose_device(device)
        dtype = choose_precision(precision, self.device)
        self.precision = str(dtype).removeprefix("torch.")
        self.distance = Distance(lens, variant, weights, dtype).to(self.device)
        self.batch_pixels = CPU_BATCH_PIXELS
        self.pixels_until_fused = float("inf")
        self.turn: AbstractContextManager[object] = nullcontext()
        self._computing: AbstractContextManager[object] = nullcontext()
        if self.device.type == "cuda":
            self.batch_pixels = min(_GPU_PIXELS, torch.cuda.mem_get_info(self.device)[0] // _GPU_BYTES_PER_PIXEL)
            self.pixels_until_fused = _FUSE_AFTER_PIXELS
            # One batch computes while the next ones are uploaded; more would only take memory.
            self.turn, self._computing = threading.Semaphore(3), threading.Lock()

    @cached_property
    def _fused(self) -> _Steps:
        return _Steps(fused(scaled_rgb), self.distance.with_steps(fused))

    @contextmanager
    def _steps(self, cuts: Sequence[Cut]) -> Iterator[_Steps]:
        """Only large batches are worth compiling for, and small ones come in too many shapes."""
        pixels = sum(cut.pixels for cut in cuts)
        with self._computing:
            if large := pixels > self.batch_pixels / 4:
                self.pixels_until_fused -= pixels
            yield self._fused if large and self.pixels_until_fused < 0 else _Steps(scaled_rgb, self.distance)

    @torch.inference_mode()
    def regions(self, batch: Sequence[Cuts]) -> np.ndarray:
        """For regions of one kind: maps as (regions, encodes, times, rows, columns)."""
        streams = [[cut for cuts in stream for cut in cuts] for stream in zip(*batch, strict=True)]
        # The size may change within a window.
        groups = [
            [cuts] if all(cut.kind == cuts[0].kind for cut in cuts) else [[cut] for cut in cuts] for cuts in streams
        ]
        planes = [[planes_on(self.device, cuts) for cuts in stream] for stream in groups]
        with self._steps([cut for cuts in streams for cut in cuts]) as steps:
            pictures = []
            for stream, own in zip(groups, planes, strict=True):
                parts = [render(cuts, self.device, each, steps.convert) for cuts, each in zip(stream, own, strict=True)]
                pictures.append((torch.cat(parts) if parts[1:] else parts[0]).unflatten(0, (len(batch), -1)))
            maps = _maps(steps.distance, pictures)
        return maps.cpu().numpy()

    @torch.inference_mode()
    def frames(self, batch: Sequence[Sequence[Cuts]], planes: Sequence[Planes] | None = None) -> list[np.ndarray]:
        """For the whole levels of frames of one kind: maps as above, for each level."""
        planes = planes or self.uploaded(batch)
        maps = []
        with self._steps([cuts[0] for levels in batch for cuts in levels[0]]) as steps:
            for level in zip(*batch, strict=True):
                streams = zip(
                    ([cuts[0] for cuts in stream] for stream in zip(*level, strict=True)), planes, strict=True
                )
                pictures = [render(cuts, self.device, own, steps.convert)[:, None] for cuts, own in streams]
                maps.append(_maps(steps.distance, pictures))
        return [each.cpu().numpy() for each in maps]

    def uploaded(self, batch: Sequence[Sequence[Cuts]]) -> list[Planes]:
        """The reference's and each encode's planes, which all levels share."""
        streams = zip(*(levels[0] for levels in batch), strict=True)
        return [planes_on(self.device, [cuts[0] for cuts in stream]) for stream in streams]


def _maps(distance: Distance, pictures: list[torch.Tensor]) -> torch.Tensor:
    maps = []
    for energy, term in distance(pictures):
        if distance.variant.output_term:
            # Spread over the patches, so that the map's root mean is the frame's `full` distance.
            root = energy.mean((1, 2, 3)).sqrt().clamp(min=1e-12)
            energy = energy * (1 + term / root).square()[:, None, None, None]
        maps.append(energy)
    return torch.stack(maps, 1)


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
