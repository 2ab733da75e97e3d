"""From cuts to RGB, on any device."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jldvideo.media.color import levels, to_rgb
from jldvideo.media.cut import Cut, Taps

Table = tuple[Tensor, Tensor]  # `Taps` on a device: one set for each plane of a batch, or one for all.


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Stack arrays on the device; for a GPU, through pinned memory so that the copy overlaps other work."""
    if device.type != "cuda":
        return torch.from_numpy(np.stack(arrays)).to(device)
    dtype = torch.from_numpy(np.empty(0, arrays[0].dtype)).dtype
    staged = torch.empty((len(arrays), *arrays[0].shape), dtype=dtype, pin_memory=True)
    np.stack(arrays, out=staged.numpy())
    return staged.to(device, non_blocking=True)


def planes_on(device: torch.device, cuts: Sequence[Cut]) -> list[Tensor]:
    return [upload(group, device) for group in zip(*(cut.planes for cut in cuts), strict=True)]


def table_of(taps: Sequence[Taps], device: torch.device) -> Table:
    indices, weights = zip(*(taps[:1] if all(each is taps[0] for each in taps) else taps), strict=True)
    return upload(indices, device), upload(weights, device)


def _filter_rows(planes: Tensor, table: Table) -> Tensor:
    """A weighted sum of whole rows is what an embedding bag computes, in time linear in the taps."""
    count, rows, columns = planes.shape
    indices = table[0] + torch.arange(count, dtype=table[0].dtype, device=planes.device)[:, None, None] * rows
    summed = functional.embedding_bag(
        indices.flatten(0, 1),
        planes.contiguous().view(-1, columns),
        per_sample_weights=table[1].expand(indices.shape).flatten(0, 1),
        mode="sum",
    )
    return summed.view(count, -1, columns)


def filter_both(planes: Tensor, down: Table, across: Table) -> Tensor:
    """Apply taps to (batch, rows, columns)."""
    if not torch.compiler.is_compiling():
        return _filter_rows(_filter_rows(planes, down).mT, across).mT
    # The compiler cannot fuse an embedding bag or a matrix product with its neighbours, but it can a sum.
    for axis, table in ((1, down), (2, across)):
        shape = [*planes.shape[:axis], -1, *planes.shape[axis + 1 :]]
        taps = zip(*(each.unsqueeze(3 - axis).unbind(3) for each in table), strict=True)
        first, *others = (planes.gather(axis, at.long().expand(shape)) * weight for at, weight in taps)
        planes = sum(others, first)
    return planes


def mixed(matrix: Tensor, planes: Sequence[Tensor] | Tensor) -> Tensor:
    """From (batch, height, width) for each of the matrix's columns, to (batch, its rows, height, width)."""
    if torch.compiler.is_compiling():
        first, *others = (column[:, None, None] * planes[at][:, None] for at, column in enumerate(matrix.T))
        return sum(others, first)
    stacked = planes.transpose(0, 1) if isinstance(planes, Tensor) else torch.stack(list(planes), 1)
    return (matrix @ stacked.flatten(2)).unflatten(2, stacked.shape[2:])


def scaled_rgb(planes: Sequence[Tensor], tables: Sequence[Sequence[Table]], zeros: Tensor, matrix: Tensor) -> Tensor:
    centred = (plane.float().sub_(zero) for plane, zero in zip(planes, zeros, strict=True))
    return mixed(matrix, [filter_both(plane, *pair) for plane, pair in zip(centred, tables, strict=True)]).clamp_(0, 1)


def render(
    cuts: Sequence[Cut],
    device: torch.device,
    planes: Sequence[Tensor] | None = None,
    convert: Callable[..., Tensor] = scaled_rgb,
) -> Tensor:
    """Cuts of one kind as (cuts, 3, height, width) in 0..1. `planes` are theirs, if already on the device."""
    planes = planes or planes_on(device, cuts)
    by_plane = zip(*(cut.taps for cut in cuts), strict=True)
    tables = [[table_of(taps, device) for taps in zip(*pairs, strict=True)] for pairs in by_plane]
    color = cuts[0].color
    return convert(planes, tables, *(upload([values], device)[0] for values in (levels(color)[0], to_rgb(color))))
