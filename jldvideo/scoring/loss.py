"""JLD as a differentiable PyTorch module."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jldvideo.backends.with_torch import TorchBackend, true_float32
from jldvideo.errors import JldError
from jldvideo.lenses.store import find_lens
from jldvideo.lenses.variants import variant_for
from jldvideo.media.picture.color import Color, customary
from jldvideo.media.picture.thumbnail import CELL
from jldvideo.options import parse_ratio
from jldvideo.sampling.prescreen import coverage
from jldvideo.scoring import temporal
from jldvideo.scoring.cut import Region
from jldvideo.scoring.distance import Distance
from jldvideo.scoring.gain import gain_of
from jldvideo.scoring.grid import Level, levels_of
from jldvideo.scoring.resample import resampled_alike

_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda values: values,
    "mean": torch.mean,
    "sum": torch.sum,
}


class JLD(nn.Module):
    """The distance between batches of pictures or clips, in RGB from 0 to 1. Every tile is scored.

    Pictures are (batch, 3, height, width), and clips (batch, frames, 3, height, width). A lens is blind to the
    directions that it leaves out, and an optimiser can hide errors there: for training, set `full_matrix`, which
    weights every direction by the encoder's sensitivity to it.
    """

    def __init__(
        self,
        variant: str | None = None,
        *,
        lens: str | os.PathLike[str] = "dinov2",
        weights: str | os.PathLike[str] | None = None,
        full_matrix: bool = False,
        reduction: str = "none",
        rate: float = 25,
    ) -> None:
        super().__init__()
        if reduction not in _REDUCTIONS:
            raise JldError(f"reduction {reduction!r} is not one of {', '.join(_REDUCTIONS)}")
        found, _ = find_lens(os.fspath(lens), variant)
        self.variant = variant_for(found, variant, still=True)
        self.reduction, self.rate = reduction, float(parse_ratio("rate", str(rate)))
        self._lens = found
        folder = os.fspath(weights) if weights else None
        gain = gain_of(found, self.variant, folder)
        self._make = partial(
            Distance, lens=found, variant=self.variant, weights=folder, full_matrix=full_matrix, gain=gain
        )
        self._loaded: dict[torch.device, tuple[TorchBackend, Distance]] = {}
        self._on(torch.device("cpu"))  # Wrong weights are refused now.

    def _on(self, device: torch.device) -> tuple[TorchBackend, Distance]:
        if device not in self._loaded:
            with torch.inference_mode(False):
                self._loaded[device] = (backend := TorchBackend(device)), self._make(backend)
        return self._loaded[device]

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """One distance for each item of the batch, unless `reduction` is `mean` or `sum`."""
        levels = self._levels(reference, distorted)
        squares = torch.stack([level.weight * energy.mean((2, 3)) for level, energy in levels]).sum(0)
        if self.variant.sees_time and squares.shape[1] > 1:
            with _unrounded(reference.device):
                squares = self._in_time(squares, *_as_clips(reference, distorted))
        return _REDUCTIONS[self.reduction](self._on(reference.device)[0].root(squares.mean(1)))

    def _in_time(self, squares: Tensor, reference: Tensor, distorted: Tensor) -> Tensor:
        """Masked by the reference's motion, and with flicker. Clips of one shape lose no motion."""
        height, width = reference.shape[3:]
        cell = temporal.motion_cell((width, height))
        luma, error = (_ycc(each)[:, :, 0] for each in (reference.detach(), distorted - reference))
        small = _shrunk(luma, (height // cell, width // cell)).cpu().numpy()
        times_s = np.arange(small.shape[1]) / self.rate
        changes = np.abs(np.diff(small, axis=1, prepend=np.nan)).mean((2, 3))
        motion = [temporal.motion(temporal.speeds(each, np.array(1 / self.rate)), times_s) for each in changes]
        cells = _shrunk(
            _shrunk(error, (height // CELL, width // CELL)), temporal.flicker_cells((width, height))
        ).flatten(2)
        flicker = temporal.flicker_squares(cells.transpose(0, 1), temporal.flicker_frames(self.rate)).T
        return squares * squares.new_tensor(temporal.masking(np.array(motion))) + flicker

    def map(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """The distance at each patch: (batch, rows, columns), or (batch, frames, rows, columns) for clips."""
        levels = self._levels(reference, distorted)
        grid = levels[0][1].shape[2:]
        squares = torch.stack([level.weight * functional.interpolate(energy, grid) for level, energy in levels])
        distances = self._on(reference.device)[0].root(squares.sum(0))
        return distances if reference.ndim == 5 else distances.squeeze(1 if reference.ndim == 4 else (0, 1))

    def _levels(self, reference: Tensor, distorted: Tensor) -> list[tuple[Level, Tensor]]:
        """For each level, energies as (batch, frames, rows, columns)."""
        clips = _as_clips(reference, distorted)
        size = clips[0].shape[4], clips[0].shape[3]
        levels = levels_of(size, self._lens.origin.patch, self.variant)
        with _unrounded(reference.device):
            if self.variant.sees_time:
                forgiven = temporal.tint(_ycc(clips[1] - clips[0])[:, :, 1:].mean((3, 4)))
                clips[1] = clips[1] - (forgiven @ _coding(clips[0])[:, 1:].T)[..., None, None]
            return [(level, self._over_time([self._reduced(clip, level) for clip in clips], level)) for level in levels]

    def _reduced(self, clip: Tensor, level: Level) -> Tensor:
        height, width = clip.shape[3:]
        region = Region((width, height), level.reduction, *level.spans(None, self.variant.margin))
        down, across = (region.taps(axis, length, length)[1] for axis, length in enumerate((height, width)))
        return resampled_alike(self._on(clip.device)[0], clip.flatten(0, 2), down, across).unflatten(0, clip.shape[:3])

    def _over_time(self, clips: list[Tensor], level: Level) -> Tensor:
        """Windows as `jldvideo.score` takes them: the last reaches back, and a short clip repeats its last frame."""
        batch, count = clips[0].shape[:2]
        tubelet, span = self._lens.origin.tubelet, min(self.variant.input_frames, count)
        starts = torch.arange(0, count, span).clamp(max=count - span)
        frames = (starts[:, None] + torch.arange(span + -span % tubelet)).clamp(max=count - 1)
        (energy,) = self._on(clips[0].device)[1]([clip[:, frames].flatten(0, 1) for clip in clips], level)
        energy = energy.repeat_interleave(tubelet, 1).unflatten(0, (batch, -1))
        window = torch.arange(count) // span
        return energy[:, window, torch.arange(count) - starts[window]]


@contextmanager
def _unrounded(device: torch.device) -> Iterator[None]:
    """Autocast and TF32 would round the pictures before their difference is taken."""
    with torch.autocast(device.type, enabled=False), true_float32:
        yield


def _shrunk(planes: Tensor, shape: tuple[int, int]) -> Tensor:
    """By area, as thumbnails are."""
    down, across = (coverage(np.linspace(0, 1, n + 1), old) for n, old in zip(shape, planes.shape[-2:], strict=True))
    return planes.new_tensor(down) @ planes @ planes.new_tensor(across).T


def _coding(clip: Tensor) -> Tensor:
    """As `jldvideo.score` reads arrays of this size."""
    return clip.new_tensor(temporal.coding(customary(Color("rgb", 8), clip.shape[4], clip.shape[3])))


def _ycc(clip: Tensor) -> Tensor:
    return torch.einsum("cd,bfdhw->bfchw", _coding(clip).inverse(), clip).float()


def _as_clips(reference: Tensor, distorted: Tensor) -> list[Tensor]:
    if reference.shape != distorted.shape or reference.ndim not in (3, 4, 5) or reference.shape[-3] != 3:
        raise JldError(
            f"shapes {tuple(reference.shape)} and {tuple(distorted.shape)} must be equal, and "
            "(batch, 3, height, width) or (batch, frames, 3, height, width)"
        )
    if not (reference.is_floating_point() and distorted.is_floating_point()):
        raise JldError(f"pictures are {reference.dtype} and {distorted.dtype}; use floats in 0..1")
    if min((each < -0.02).float().mean() for each in (reference, distorted)) > 0.01:
        raise JldError("both pictures go well below 0; use RGB in 0..1, not -1..1 or standardised values")
    if min(reference.max(), distorted.max()) > 1.5:
        raise JldError("both pictures go above 1.5; use RGB in 0..1, not 0..255")
    lead = {3: (1, 1), 4: (len(reference), 1), 5: reference.shape[:2]}[reference.ndim]
    return [each.float().reshape(*lead, *each.shape[-3:]) for each in (reference, distorted)]
