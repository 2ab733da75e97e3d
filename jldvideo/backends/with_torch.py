"""torch, for GPUs, low precision, attention over whole frames, and gradients."""

import platform
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jldvideo.backends.settings import SharedSetting
from jldvideo.backends.with_numpy import CPU_PIXELS, CPU_TOKENS
from jldvideo.errors import SetupError

_HAS_ONEDNN = platform.machine() in ("x86_64", "AMD64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_LONG_SEQUENCE, _ATTENTION_CELLS = 256, 2**20
_GPU_PIXELS, _GPU_BYTES_PER_PIXEL = 2**26, 512  # The bytes leave room for two batches and the network.
_GPU_TOKENS, _GPU_BYTES_PER_TOKEN = 2**17, 2**19  # Of the live tensors in a block, at Base width.
_CONSTANTS = 512
_thread_setting = threading.Lock()


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (number or "0").isdecimal()):
        raise SetupError(f"device {name!r} is not one of auto, cpu, cuda, cuda:N")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise SetupError(f"device {name!r} is not available: torch sees {torch.cuda.device_count()} CUDA devices")
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """Low precision only where the hardware has it: emulated, it is slower than float32."""
    if name != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def _unrounded_products() -> Iterator[None]:
    """Training scripts often let torch round float32 products. Pictures would lose their finest differences."""
    backends: Any = torch.backends  # Its settings are made at run time, and have no types.
    libraries = backends.cuda.matmul, backends.mkldnn.matmul
    theirs = [library.fp32_precision for library in libraries]
    if set(theirs) <= {"none", "ieee"}:
        yield
        return
    # torch has a second way to say this, which it refuses to read while the two disagree.
    for library in libraries:
        library.fp32_precision = "ieee"
    overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for library, precision in zip(libraries, theirs, strict=True):
            library.fp32_precision = precision


true_float32 = SharedSetting(_unrounded_products)


class TorchBackend:
    def __init__(self, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> None:
        self._device, self._dtype = torch.device(device), dtype
        self.device, self.precision = self._device.type, str(dtype).removeprefix("torch.")
        self.batch_tokens, self.batch_pixels = CPU_TOKENS, CPU_PIXELS
        self.turn: AbstractContextManager[object] = nullcontext()
        self._kept = lru_cache(_CONSTANTS)(lambda data, kind, shape: self.put(np.frombuffer(data, kind).reshape(shape)))
        if self.device == "cuda":
            free = torch.cuda.mem_get_info(self._device)[0]
            self.batch_tokens = min(_GPU_TOKENS, free // _GPU_BYTES_PER_TOKEN)
            self.batch_pixels = min(_GPU_PIXELS, free // _GPU_BYTES_PER_PIXEL)
            # Two batches keep the device busy; more would only take memory.
            self.turn = threading.Semaphore(2)

    @contextmanager
    def scoring(self, threads: int) -> Iterator[None]:
        _use_threads(threads)
        with true_float32, torch.inference_mode():
            yield

    def put(self, values: np.ndarray) -> Tensor:
        with torch.inference_mode(False):
            return self.stacked([values])[0]

    def stacked(self, arrays: Sequence[np.ndarray]) -> Tensor:
        """To a GPU through pinned memory, so that the copy overlaps other work."""
        # torch cannot index unsigned 16-bit values on every device.
        kind = torch.int32 if arrays[0].dtype == np.uint16 else getattr(torch, arrays[0].dtype.name)
        with torch.inference_mode(False):  # A cached table may serve a backward pass later.
            shape, pinned = (len(arrays), *arrays[0].shape), self.device == "cuda"
            host = torch.empty(shape, dtype=kind, device="cpu", pin_memory=pinned)
            np.stack(arrays, out=host.numpy())
            return host.to(self._device, non_blocking=pinned)

    def constant(self, values: np.ndarray) -> Tensor:
        return self._kept(values.tobytes(), values.dtype, values.shape)

    def get(self, values: Tensor) -> np.ndarray:
        return values.detach().cpu().numpy()

    def weight(self, matrix: np.ndarray) -> Tensor:
        return torch.from_numpy(matrix.copy()).to(self._device, self._dtype)

    def linear(self, values: Tensor, weight: Tensor) -> Tensor:
        return _product(values.to(self._dtype), weight).float()

    def float32(self, values: Tensor) -> Tensor:
        return values.float()

    def concat(self, arrays: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(arrays), axis)

    def permute(self, values: Tensor, axes: tuple[int, ...]) -> Tensor:
        return values.permute(axes)

    def root(self, squares: Tensor) -> Tensor:
        zero = squares == 0
        return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)

    def normalize(self, values: Tensor, epsilon: float) -> Tensor:
        return functional.layer_norm(values, values.shape[-1:], eps=epsilon)

    def gelu(self, values: Tensor) -> Tensor:
        return functional.gelu(values)

    def sigmoid(self, values: Tensor) -> Tensor:
        return values.sigmoid()

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        long = query.shape[2] > _LONG_SEQUENCE
        if long and query.is_cuda and self._dtype != torch.float32:
            # The fast kernels need 16 bits, and these round eight times finer than bfloat16.
            query, key, value = query.half(), key.half(), value.half()
        if not (long and _suits_onednn(query)):
            return functional.scaled_dot_product_attention(query, key, value).float()
        heads = (each.flatten(0, 1).contiguous() for each in (query * query.shape[-1] ** -0.5, key, value.mT))
        rows = max(_ATTENTION_CELLS // query.shape[2], _LONG_SEQUENCE)
        # Filled in place: small results kept between the large scores would fragment the heap by gigabytes.
        result = query.new_empty(query.shape)
        for out, q, k, v in zip(result.flatten(0, 1), *heads, strict=True):
            for part, some in zip(out.split(rows), q.split(rows), strict=True):
                part.copy_(_product(_product(some, k).softmax(-1), v))
        return result


def _suits_onednn(values: Tensor) -> bool:
    """torch would send float32 to MKL, which runs at half of oneDNN's speed on AMD processors."""
    return _HAS_ONEDNN and values.is_cpu and values.dtype == torch.float32 and torch.is_inference_mode_enabled()


def _product(values: Tensor, weight: Tensor) -> Tensor:
    if _suits_onednn(values):
        product: Tensor = torch.ops.mkldnn._linear_pointwise(values, weight, None, "none", [], "")
        return product
    return functional.linear(values, weight)


def _use_threads(count: int) -> None:
    """Set torch's thread count for the calling thread alone."""
    with _thread_setting:
        if torch.get_num_threads() != count:
            with ThreadPoolExecutor(1) as other:
                default = other.submit(torch.get_num_threads).result()
                torch.set_num_threads(count)
                # That also changed what new threads start with; another thread puts it back without touching ours.
                other.submit(torch.set_num_threads, default)
