"""VideoMAE: the self-supervised checkpoints, and those fine-tuned on Kinetics."""

import numpy as np

from jldvideo.encoders.protocol import IMAGENET, Affine, Grid, Head, Stem, affine, optional
from jldvideo.encoders.vit import ViT
from jldvideo.encoders.weights import Checkpoint


class VideoMae(ViT):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.window = (checkpoint.config["num_frames"], checkpoint.config["image_size"])

    def stem(self) -> Stem:
        projection = affine(self.checkpoint, "embeddings.patch_embeddings.projection")
        width, _, tubelet, patch, _ = projection.weight.shape
        times, side = self.window[0] // tubelet, self.window[1] // patch
        wavelengths = 10000 ** (np.arange(0, width, 2) / width)
        angles = np.arange(times * side * side)[:, None] / wavelengths
        table = np.stack([np.sin(angles), np.cos(angles)], -1).astype(np.float32)
        return Stem(projection, IMAGENET, table.reshape(times, side, side, width))

    def _qkv(self, layer: str) -> Affine:
        weight, bias = super()._qkv(layer)
        prefix = f"{layer}.attention.attention"
        if f"{prefix}.q_bias" in self.checkpoint:
            query, value = self.checkpoint[f"{prefix}.q_bias"], self.checkpoint[f"{prefix}.v_bias"]
            bias = np.concatenate([query, np.zeros_like(query), value])
        return Affine(weight, bias)

    def positions(self, table: np.ndarray, grid: Grid) -> np.ndarray:
        # A short or small window is the first corner of a full one, so neighbours keep their spacing.
        return table[: grid[0], : grid[1], : grid[2]].reshape(-1, table.shape[-1])

    def head(self) -> Head:
        return Head(*(optional(self.checkpoint, name) for name in ("layernorm", "fc_norm", "classifier")))
