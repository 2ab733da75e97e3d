"""VideoMAE: the self-supervised checkpoints, and those fine-tuned on Kinetics."""

import torch
from torch import Tensor
from torch.nn import functional

from jldvideo.encoders.protocol import IMAGENET, Affine, Grid, Stem, affine, normed
from jldvideo.encoders.vit import ViT
from jldvideo.encoders.weights import Checkpoint

_FC_NORM_EPSILON = 1e-5  # The classifier's norm ignores the configured value.


class VideoMae(ViT):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.window = (checkpoint.config["num_frames"], checkpoint.config["image_size"])

    def stem(self) -> Stem:
        projection = affine(self.checkpoint, "embeddings.patch_embeddings.projection")
        width, _, tubelet, patch, _ = projection.weight.shape
        times, side = self.window[0] // tubelet, self.window[1] // patch
        wavelengths = 10000 ** (torch.arange(0, width, 2, dtype=torch.float64) / width)
        angles = torch.arange(times * side * side)[:, None] / wavelengths
        table = torch.stack([angles.sin(), angles.cos()], -1).float()
        return Stem(projection, IMAGENET, table.reshape(times, side, side, width))

    def _qkv(self, layer: str) -> Affine:
        weight, bias = super()._qkv(layer)
        prefix = f"{layer}.attention.attention"
        if f"{prefix}.q_bias" in self.checkpoint:
            query, value = self.checkpoint[f"{prefix}.q_bias"], self.checkpoint[f"{prefix}.v_bias"]
            bias = torch.cat([query, torch.zeros_like(query), value])
        return Affine(weight, bias)

    def positions(self, table: Tensor, grid: Grid) -> Tensor:
        # A short or small window is the first corner of a full one, so neighbours keep their spacing.
        return table[: grid[0], : grid[1], : grid[2]].flatten(0, 2)

    def output(self, tokens: Tensor) -> Tensor:
        if "layernorm.weight" in self.checkpoint:
            tokens = normed(tokens, affine(self.checkpoint, "layernorm"), self.norm_epsilon)
        pooled = tokens.mean(1)
        if "fc_norm.weight" in self.checkpoint:
            pooled = normed(pooled, affine(self.checkpoint, "fc_norm"), _FC_NORM_EPSILON)
        if "classifier.weight" not in self.checkpoint:
            return pooled
        weight, bias = affine(self.checkpoint, "classifier")
        return functional.linear(pooled, weight.to(pooled), bias.to(pooled))
