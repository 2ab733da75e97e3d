"""The plain Vision Transformer, as in google/vit-base-patch16-224."""

import math

from torch import Tensor
from torch.nn import functional

from jldvideo.encoders.protocol import Affine, Block, Grid, Stem, affine, fused, normed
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

    def _stem(self, projection: Affine, table: Tensor, class_token: Tensor, norm: Affine | None = None) -> Stem:
        side = math.isqrt(len(table) - 1)
        return Stem(
            Affine(projection.weight.unsqueeze(2), projection.bias),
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

    def positions(self, table: Tensor, grid: Grid) -> Tensor:
        # Antialiased, as in the JLD paper; transformers resizes without, which moves `raw` by 0.4%.
        planes = functional.interpolate(table.permute(0, 3, 1, 2), grid[1:], mode="bicubic", antialias=True)
        return planes[0].flatten(1).T

    def output(self, tokens: Tensor) -> Tensor:
        return normed(tokens[:, 0], affine(self.checkpoint, "layernorm"), self.norm_epsilon)
