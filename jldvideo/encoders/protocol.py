"""What an encoder supplies: its checkpoint's tensors, sorted into the parts of a pre-norm transformer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from jldvideo.encoders.weights import Checkpoint

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
Grid = tuple[int, int, int]  # Tokens in time, down and across.


class Affine(NamedTuple):
    """A linear layer, or the scale and shift of a norm."""

    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Stem:
    """From pixels to tokens."""

    projection: Affine  # Weight: (width, 3, frames, patch, patch).
    mean_and_deviation: tuple[tuple[float, ...], tuple[float, ...]]
    position_table: Tensor  # (time, down, across, width)
    class_token: Tensor | None = None  # With its position added.
    norm: Affine | None = None

    def tensors(self) -> Iterator[Tensor]:
        yield from self.projection
        if self.class_token is not None:  # Without one, the table is computed rather than learned.
            yield from (self.class_token, self.position_table)
        yield from self.norm or ()


class Block(NamedTuple):
    """One transformer block, with any layer scale already multiplied into `mix` and `contract`."""

    attention_norm: Affine
    qkv: Affine
    mix: Affine
    mlp_norm: Affine
    expand: Affine
    contract: Affine


class Encoder(Protocol):
    """One family of checkpoints. `encoders.table` lists them."""

    activation: str
    norm_epsilon: float
    window: tuple[int, int]  # Frames and side of the crops that a lens is fitted on.

    def __init__(self, checkpoint: Checkpoint) -> None: ...

    def stem(self) -> Stem: ...

    def block(self, index: int) -> Block: ...

    def positions(self, table: Tensor, grid: Grid) -> Tensor:
        """The position table for another grid, as (tokens, width)."""

    def output(self, tokens: Tensor) -> Tensor:
        """The network's final vector, from the last block's (batch, tokens, width)."""


def affine(checkpoint: Checkpoint, name: str) -> Affine:
    weight = checkpoint[f"{name}.weight"]
    has_bias = f"{name}.bias" in checkpoint
    return Affine(weight, checkpoint[f"{name}.bias"] if has_bias else weight.new_zeros(len(weight)))


def fused(checkpoint: Checkpoint, *names: str) -> Affine:
    weights, biases = zip(*(affine(checkpoint, name) for name in names), strict=True)
    return Affine(torch.cat(weights), torch.cat(biases))


def normed(tokens: Tensor, norm: Affine, epsilon: float) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:], norm.weight.to(tokens), norm.bias.to(tokens), epsilon)
