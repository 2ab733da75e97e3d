"""The vision tower of CLIP."""

from jldvideo.encoders.protocol import Block, Head, Stem, affine, fused, optional
from jldvideo.encoders.vit import ViT


class Clip(ViT):
    mean_and_deviation = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
    default_activation = "quick_gelu"
    default_epsilon = 1e-5

    def stem(self) -> Stem:
        return self._stem(
            affine(self.checkpoint, "embeddings.patch_embedding"),
            self.checkpoint["embeddings.position_embedding.weight"],
            self.checkpoint["embeddings.class_embedding"],
            affine(self.checkpoint, "pre_layrnorm"),  # The published spelling.
        )

    def block(self, index: int) -> Block:
        layer = f"encoder.layers.{index}"
        return Block(
            affine(self.checkpoint, f"{layer}.layer_norm1"),
            fused(self.checkpoint, *(f"{layer}.self_attn.{name}_proj" for name in "qkv")),
            affine(self.checkpoint, f"{layer}.self_attn.out_proj"),
            affine(self.checkpoint, f"{layer}.layer_norm2"),
            affine(self.checkpoint, f"{layer}.mlp.fc1"),
            affine(self.checkpoint, f"{layer}.mlp.fc2"),
        )

    def head(self) -> Head:
        return Head(affine(self.checkpoint, "post_layernorm"), None, optional(self.checkpoint, "visual_projection"))
