"""From cuts to RGB, on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jldvideo.media.picture.color import levels, to_rgb
from jldvideo.scoring.cut import Cut, Taps


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Stack arrays on the device; for a GPU, through pinned memory so that the copy overlaps other work."""
    if device.type != "cuda":
        return torch.from_numpy(np.stack(arrays)).to(device)
    dtype = torch.from_numpy(np.empty(0, arrays[0].dtype)).dtype
    staged = torch.empty((len(arrays), *arrays[0].shape), dtype=dtype, pin_memory=True)
    np.stack(arrays, out=staged.numpy())
    return staged.to(device, non_blocking=True)


def filter_rows(planes: Tensor, taps: Sequence[Taps]) -> Tensor:
    """Apply taps down (batch, rows, columns): one table for each plane, or one for all."""
    count, rows, columns = planes.shape
    indices, weights = (upload(tables, planes.device) for tables in zip(*taps, strict=True))
    indices = indices + torch.arange(count, dtype=indices.dtype, device=planes.device)[:, None, None] * rows
    # A weighted sum of whole rows is what an embedding bag computes, in time linear in the taps.
    summed = functional.embedding_bag(
        indices.flatten(0, 1),
        planes.contiguous().view(-1, columns),
        per_sample_weights=weights.expand(indices.shape).flatten(0, 1),
        mode="sum",
    )
    return summed.view(count, -1, columns)


def filter_both(planes: Tensor, down: Sequence[Taps], across: Sequence[Taps]) -> Tensor:
    return filter_rows(filter_rows(planes, down).mT, across).mT


def render(cuts: Sequence[Cut], device: torch.device, planes: Sequence[Tensor] | None = None) -> Tensor:
    """Cuts of one kind as (cuts, 3, height, width) in 0..1. `planes` are theirs, if already on the device."""
    color = cuts[0].color
    planes = planes or [upload(group, device) for group in zip(*(cut.planes for cut in cuts), strict=True)]
    scaled = []
    for number, (plane, zero) in enumerate(zip(planes, levels(color)[0], strict=True)):
        down, across = zip(*(cut.taps[number] for cut in cuts), strict=True)
        scaled.append(filter_both(plane.float().sub_(float(zero)), down, across))
    stacked = torch.stack(scaled, 1)
    rgb = torch.from_numpy(to_rgb(color)).to(device) @ stacked.flatten(2)
    return rgb.clamp_(0, 1).unflatten(2, stacked.shape[2:])
