"""The distance between pictures, patch by patch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from jldvideo.encoders.network import Carried, FoldedBlock, Network
from jldvideo.encoders.weights import Checkpoint
from jldvideo.errors import SetupError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.scoring.grid import Axis
from jldvideo.scoring.prefilter import prefilter

_CPU_TOKENS = 600  # Batches this small stay in cache.
_GPU_TOKENS = 2**17
_GPU_BYTES_PER_FEATURE = 96  # Of the live tensors in a block, for each stream.


class Distance(nn.Module):
    basis: Tensor
    read_hidden: Tensor

    def __init__(
        self,
        lens: Lens,
        variant: Variant,
        weights: str | None = None,
        dtype: torch.dtype = torch.float32,
        full_matrix: bool = False,
    ) -> None:
        super().__init__()
        origin = lens.origin
        checkpoint = Checkpoint(weights) if weights else Checkpoint(origin.encoder, origin.revision)
        self.variant = variant
        self.block = origin.block
        self.network = Network(checkpoint, None if variant.output_term else origin.block, dtype)
        self.weights_sha256 = origin.all_weights_sha256 if variant.output_term else origin.weights_sha256
        if self.network.fingerprint(len(self.network.blocks)) != self.weights_sha256:
            raise SetupError(
                f"{checkpoint.name}: these are not the weights that the lens was fitted on ({origin.encoder})"
            )
        if (self.network.patch, self.network.tubelet, self.network.width) != (
            origin.patch,
            origin.tubelet,
            len(lens.basis),
        ):
            raise SetupError(f"the lens file is damaged: its sizes are not those of {checkpoint.name}")
        basis = torch.from_numpy(_basis(lens, variant, full_matrix))
        self.register_buffer("basis", basis, persistent=False)
        if self.block and not variant.output_term:
            # The last product of the last block then ends in the lens's few columns.
            contract = self.network.encoder.block(self.block - 1).contract.weight
            self.register_buffer("read_hidden", contract.T @ basis, persistent=False)

    def forward(self, pictures: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Compare the first of `pictures` with each of the others.

        Each is (batch, frames, 3, height, width) in 0..1: whole patches, with the pre-filter's margin around them
        if the variant has one. Returns d^2 as (batch, times, rows, columns), and the output term as (batch,).
        """
        if self.variant.prefilter:
            pictures = [prefilter(each.flatten(0, 1)).unflatten(0, each.shape[:2]) for each in pictures]
        reference, *others = pictures
        rows, columns = (Axis(n, self.network.patch, self.variant.tile_patches) for n in reference.shape[3:])
        streams = [_tiled(each, rows, columns) for each in (reference, *(other - reference for other in others))]
        at_once = self._tiles_at_once(streams)
        batches = [self._read(list(batch)) for batch in zip(*(s.split(at_once) for s in streams), strict=True)]
        results = []
        for parts in zip(*batches, strict=True):
            energies, terms = (torch.cat(each) for each in zip(*parts, strict=True))
            results.append((_untiled(energies, rows, columns), terms.view(len(reference), -1).mean(1)))
        return results

    def _tiles_at_once(self, streams: Carried) -> int:
        tiles, tokens = streams[0], _CPU_TOKENS
        if tiles.is_cuda:
            free = torch.cuda.mem_get_info(tiles.device)[0] + torch.cuda.memory_reserved(tiles.device)
            tokens = min(_GPU_TOKENS, free // (2 * _GPU_BYTES_PER_FEATURE * self.network.width * len(streams)))
        return max(1, tokens // int(np.prod(self.network.grid(tiles))))

    def _read(self, pixels: Carried) -> list[tuple[Tensor, Tensor]]:
        network = self.network
        tokens = network.embed(pixels)
        terms = [tokens[0].new_zeros(len(tokens[0]))] * (len(tokens) - 1)
        if self.block and not self.variant.output_term:
            last = network.blocks[-1]
            assert isinstance(last, FoldedBlock)
            tokens, hidden = last.before_contraction(network.run(tokens, stop=-1))
            moves = [t @ self.basis + h @ self.read_hidden for t, h in zip(tokens[1:], hidden[1:], strict=True)]
        else:
            tokens = network.run(tokens, stop=self.block)
            moves = [difference @ self.basis for difference in tokens[1:]]
        if self.variant.output_term:
            first, *differences = network.run(tokens, start=self.block)
            outputs = [
                functional.normalize(network.encoder.output(t)) for t in (first, *(first + d for d in differences))
            ]
            # Equal to (1 - cos) / 2, and exactly 0 for equal pictures.
            terms = [(output - outputs[0]).square().sum(1) / 4 for output in outputs[1:]]
        grid = network.grid(pixels[0])
        energies = (network.patch_tokens(move).square().sum(-1).unflatten(1, grid) for move in moves)
        return list(zip(energies, terms, strict=True))


def _basis(lens: Lens, variant: Variant, full_matrix: bool) -> np.ndarray:
    if not variant.uses_lens:
        return np.eye(len(lens.basis), dtype=np.float32)
    basis = lens.basis[:, : variant.directions]
    if not full_matrix:
        return basis.copy()
    # d^2 = h' M h, scaled so that the lens's own directions weigh 1 on average.
    values, vectors = np.linalg.eigh(lens.sensitivity.astype(np.float64))
    return (vectors * np.sqrt(values.clip(min=0) / lens.eigenvalues[: basis.shape[1]].mean())).astype(np.float32)


def _tiled(pictures: Tensor, rows: Axis, columns: Axis) -> Tensor:
    """As (batch * tiles, frames, 3, tile height, tile width)."""
    if len(rows.starts) == len(columns.starts) == 1:
        return pictures
    strips = torch.stack([pictures[..., slice(*rows.pixels(i)), :] for i in range(len(rows.starts))], 1)
    tiles = torch.stack([strips[..., slice(*columns.pixels(i))] for i in range(len(columns.starts))], 2)
    return tiles.flatten(0, 2)


def _untiled(energies: Tensor, rows: Axis, columns: Axis) -> Tensor:
    """Each patch's value, from the one tile that owns it."""
    tiles = energies.unflatten(0, (-1, len(rows.starts), len(columns.starts)))
    joined = tiles.permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
    for dimension, axis in ((2, rows), (3, columns)):
        if repeated := axis.per_tile - int(axis.owned[-1]):
            before, _, after = joined.split([int(axis.owned_from[-1]), repeated, int(axis.owned[-1])], dimension)
            joined = torch.cat([before, after], dimension)
    return joined
