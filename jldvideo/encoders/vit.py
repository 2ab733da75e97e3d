"""The plain Vision Transformer, as in google/vit-base-patch16-224."""

import math

import numpy as np

from jldvideo.backends.with_numpy import cubic
from jldvideo.encoders.protocol import Affine, Block, Grid, Head, Stem, affine, fused
from jldvideo.encoders.weights import Checkpoint


class ViT:
    """Also the base of the other families, which differ in a few names and parts."""

    mean_and_deviation: tuple[tuple[float, ...], tuple[float, ...]] = ((0.5,) * 3, (0.5,) * 3)
    default_activation = "gelu"
    default_epsilon = 1e-12

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.activation: str = checkpoint.config.get("hidden_act", self.default_activation)
        self.norm_epsilon: float = checkpoint.config.get("layer_norm_eps", self.default_epsilon)
        self.window: tuple[int, int] = (1, min(224, checkpoint.config.get("image_size", 224)))

    def stem(self) -> Stem:
        return self._stem(
            affine(self.checkpoint, "embeddings.patch_embeddings.projection"),
            self.checkpoint["embeddings.position_embeddings"][0],
            self.checkpoint["embeddings.cls_token"][0, 0],
        )

    def _stem(self, projection: Affine, table: np.ndarray, class_token: np.ndarray, norm: Affine | None = None) -> Stem:
        side = math.isqrt(len(table) - 1)
        return Stem(
            Affine(projection.weight[:, :, None], projection.bias),
            self.mean_and_deviation,
            table[1:].reshape(1, side, side, -1),
            class_token + table[0],
            norm,
        )

    def block(self, index: int) -> Block:
        layer = f"encoder.layer.{index}"
        return Block(
            affine(self.checkpoint, f"{layer}.layernorm_before"),
            self._qkv(layer),
            affine(self.checkpoint, f"{layer}.attention.output.dense"),
            affine(self.checkpoint, f"{layer}.layernorm_after"),
            affine(self.checkpoint, f"{layer}.intermediate.dense"),
            affine(self.checkpoint, f"{layer}.output.dense"),
        )

    def _qkv(self, layer: str) -> Affine:
        return fused(self.checkpoint, *(f"{layer}.attention.attention.{n}" for n in ("query", "key", "value")))

    def positions(self, table: np.ndarray, grid: Grid) -> np.ndarray:
        # Antialiased, as in the JLD paper; transformers resizes without, which moves `raw` by 0.4%.
        down, across = (_resizing(table.shape[1], length) for length in grid[1:])
        rows: np.ndarray = np.tensordot(down, table[0], 1)
        return (across @ rows).reshape(-1, table.shape[-1])

    def head(self) -> Head:
        return Head(affine(self.checkpoint, "layernorm"))


def _resizing(old: int, new: int) -> np.ndarray:
    """Pillow's bicubic, as a matrix."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    weights = cubic((np.arange(old) - centres) / max(old / new, 1), -0.5)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
