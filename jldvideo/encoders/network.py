"""The transformer itself, with its weights folded and differences carried.

Every value is a list: the reference `x` first, then `y - x` for each picture compared with it. Matrix
products are linear, so they take the differences as they are, and rounding in low precision stays
proportional to the difference rather than to the picture. With `[x]` alone this is the plain network.
"""

import platform
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from jldvideo.encoders.protocol import Affine, Block, Grid, normed
from jldvideo.encoders.table import encoder_for
from jldvideo.encoders.weights import Checkpoint, fingerprint
from jldvideo.errors import JldError

Carried = list[Tensor]
_HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_LONG_SEQUENCE, _ATTENTION_CELLS = 256, 2**20


def _swiglu(values: Tensor) -> Tensor:
    gate, value = values.chunk(2, -1)
    return functional.silu(gate) * value


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "quick_gelu": lambda values: values * torch.sigmoid(1.702 * values),
    "swiglu": _swiglu,
}


def through(function: Callable[[Tensor], Tensor], values: Carried) -> Carried:
    """Apply a non-linear step in float32: rebuild each `y`, and take the difference again."""
    reference, *differences = values
    result = function(reference)
    return [result, *(function(reference + difference).sub_(result) for difference in differences)]


class Linear(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, layer: Affine, dtype: torch.dtype, norm: Affine | None = None) -> None:
        """`norm` is a scale and shift that comes just before the layer, and is folded into it."""
        super().__init__()
        weight, bias = layer
        if norm is not None:
            weight, bias = weight * norm.weight, bias + weight @ norm.bias
        self.register_buffer("weight", weight.to(dtype), persistent=False)
        # Rounded to bfloat16, DINOv2's large biases alone would move scores by 0.4%.
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, values: Carried) -> Carried:
        reference, *differences = (_product(value.to(self.weight.dtype), self.weight) for value in values)
        return [reference.float().add_(self.bias), *differences]


def _suits_onednn(values: Tensor) -> bool:
    """torch would send float32 to MKL, which runs at half of oneDNN's speed on AMD processors."""
    return _HAS_ONEDNN and values.is_cpu and values.dtype == torch.float32 and torch.is_inference_mode_enabled()


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Each is (batch, heads, tokens, width)."""
    if not (_suits_onednn(query) and query.shape[2] > _LONG_SEQUENCE):
        return functional.scaled_dot_product_attention(query, key, value)
    heads = (each.flatten(0, 1).contiguous() for each in (query * query.shape[-1] ** -0.5, key, value.mT))
    rows = max(_ATTENTION_CELLS // query.shape[2], _LONG_SEQUENCE)
    parts = [
        _product(_product(some, k).softmax(-1), v) for q, k, v in zip(*heads, strict=True) for some in q.split(rows)
    ]
    return torch.cat(parts).view(query.shape)


def _product(values: Tensor, weight: Tensor) -> Tensor:
    if _suits_onednn(values):
        product: Tensor = torch.ops.mkldnn._linear_pointwise(values, weight, None, "none", [], "")
        return product
    return functional.linear(values, weight)


class FoldedBlock(nn.Module):
    def __init__(self, block: Block, heads: int, epsilon: float, activation: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.heads = heads
        self.activation = activation
        self.norm = partial(functional.layer_norm, normalized_shape=block.mix.bias.shape, eps=epsilon)
        self.qkv = Linear(block.qkv, dtype, block.attention_norm)
        self.mix = Linear(block.mix, dtype)
        self.expand = Linear(block.expand, dtype, block.mlp_norm)
        self.contract = Linear(block.contract, dtype)

    def _attend(self, qkv: Tensor) -> Tensor:
        query, key, value = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if qkv.is_cuda and qkv.shape[1] > _LONG_SEQUENCE and self.qkv.weight.dtype != torch.float32:
            # The fast kernels need 16 bits, and these round eight times finer than bfloat16.
            query, key, value = query.half(), key.half(), value.half()
        attended = _attention(query, key, value).float().transpose(1, 2).flatten(2)
        # Attention keeps its output for the backward pass, and `through` subtracts in place.
        return attended.clone() if attended.requires_grad else attended

    def before_contraction(self, tokens: Carried) -> tuple[Carried, Carried]:
        """The residual stream and the MLP's hidden layer, from which a lens can read directly."""
        attended = through(self._attend, self.qkv(through(self.norm, tokens)))
        tokens = _added(tokens, self.mix(attended))
        return tokens, through(_ACTIVATIONS[self.activation], self.expand(through(self.norm, tokens)))

    def forward(self, tokens: Carried) -> Carried:
        tokens, hidden = self.before_contraction(tokens)
        return _added(tokens, self.contract(hidden))


def _added(tokens: Carried, updates: Carried) -> Carried:
    return [token + update for token, update in zip(tokens, updates, strict=True)]


class Network(nn.Module):
    """The first `depth` blocks of a checkpoint, or all of them."""

    def __init__(self, checkpoint: Checkpoint, depth: int | None = None, dtype: torch.dtype = torch.float32):
        super().__init__()
        self.encoder = encoder_for(checkpoint)
        if self.encoder.activation not in _ACTIVATIONS:
            raise JldError(f"{checkpoint.name}: activation {self.encoder.activation!r} is not supported")
        self.stem = self.encoder.stem()
        weight, bias = self.stem.projection
        self.width, _, self.tubelet, self.patch, _ = weight.shape
        # Pixels are centred on grey, where low precision rounds least.
        mean, deviation = (
            weight.new_tensor(v).repeat_interleave(weight[0, 0].numel()) for v in self.stem.mean_and_deviation
        )
        self.project = Linear(Affine(weight.flatten(1), bias), dtype, Affine(1 / deviation, (0.5 - mean) / deviation))
        count = checkpoint.config.get("num_hidden_layers", 12) if depth is None else depth
        heads = checkpoint.config.get("num_attention_heads", 12)
        self.blocks = nn.ModuleList(
            FoldedBlock(self.encoder.block(index), heads, self.encoder.norm_epsilon, self.encoder.activation, dtype)
            for index in range(count)
        )
        self._positions: dict[tuple[Grid, torch.device], Tensor] = {}

    def fingerprint(self, depth: int) -> str:
        """Identifies the weights up to and including block `depth`."""
        blocks = (self.encoder.block(index) for index in range(depth))
        return fingerprint([*self.stem.tensors(), *(t for block in blocks for layer in block for t in layer)])

    def grid(self, pixels: Tensor) -> Grid:
        return pixels.shape[1] // self.tubelet, pixels.shape[3] // self.patch, pixels.shape[4] // self.patch

    def patches(self, pixels: Tensor) -> Tensor:
        """From (batch, frames, 3, height, width) to (batch, tokens, pixels of a token)."""
        times, rows, columns = self.grid(pixels)
        cells = pixels.reshape(-1, times, self.tubelet, 3, rows, self.patch, columns, self.patch)
        return cells.permute(0, 1, 4, 6, 3, 2, 5, 7).reshape(len(pixels), times * rows * columns, -1)

    def embed(self, pixels: Carried) -> Carried:
        """Tokens for RGB in 0..1, with the class token first where there is one."""
        centred = [pixels[0] - 0.5, *pixels[1:]]
        reference, *differences = self.project([self.patches(p.to(self.project.weight.dtype)) for p in centred])
        tokens = [reference + self._position_table(self.grid(pixels[0]), reference.device)]
        tokens += [difference.float() for difference in differences]
        if self.stem.class_token is not None:
            first = self.stem.class_token.to(reference.device).expand(len(reference), 1, -1)
            tokens = [torch.cat([first, tokens[0]], 1), *(functional.pad(d, (0, 0, 1, 0)) for d in tokens[1:])]
        if self.stem.norm is not None:
            tokens = through(partial(normed, norm=self.stem.norm, epsilon=self.encoder.norm_epsilon), tokens)
        return tokens

    def _position_table(self, grid: Grid, device: torch.device) -> Tensor:
        if (grid, device) not in self._positions:
            with torch.inference_mode(False):  # The cached table may serve a backward pass later.
                table = self.encoder.positions(self.stem.position_table, grid)
                self._positions[grid, device] = table.contiguous().to(device)
        return self._positions[grid, device]

    def run(self, tokens: Carried, start: int = 0, stop: int | None = None) -> Carried:
        for block in list(self.blocks)[start:stop]:
            tokens = block(tokens)
        return tokens

    def patch_tokens(self, tokens: Tensor) -> Tensor:
        return tokens if self.stem.class_token is None else tokens[:, 1:]
