"""NumPy, which runs small tiles on a CPU as fast as torch does, and starts a second sooner."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from jldvideo.backends.settings import SharedSetting

CPU_TOKENS, CPU_PIXELS = 600, 2**17  # Batches this small stay in cache.
_GELU = -1.595, -0.07402, 0.000703  # 1 / (1 + exp(x (a + b x^2 + c x^4))) is the normal distribution to 6e-5.
_GELU_REACH = 6  # Past it that is 0 or 1, and the polynomial would turn round.
_CACHED_VALUES = 2**15


def cubic(distance: np.ndarray, sharpness: float) -> np.ndarray:
    """Keys's kernel, for bicubic scaling."""
    x, a = np.abs(distance), sharpness
    return np.where(x < 1, ((a + 2) * x - a - 3) * x * x + 1, np.where(x < 2, a * (((x - 5) * x + 8) * x - 4), 0))


_pools = cache(ThreadpoolController)
one_blas_thread = SharedSetting(lambda: _pools().limit(limits=1, user_api="blas"))  # Our own threads fill the cores.


class NumpyBackend:
    device, precision = "cpu", "float32"
    batch_tokens, batch_pixels = CPU_TOKENS, CPU_PIXELS
    concat, permute, root = staticmethod(np.concatenate), staticmethod(np.transpose), staticmethod(np.sqrt)
    turn: AbstractContextManager[object] = nullcontext()

    @contextmanager
    def scoring(self, threads: int) -> Iterator[None]:
        with np.errstate(all="ignore"):  # What overflows is reported as an error, once.
            yield

    def put(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values)

    constant = get = put

    def stacked(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(arrays)

    def weight(self, matrix: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(matrix.T)

    def linear(self, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return (values.reshape(-1, len(weight)) @ weight).reshape(*values.shape[:-1], -1)

    def float32(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32, copy=False)

    def normalize(self, values: np.ndarray, epsilon: float) -> np.ndarray:
        width = values.shape[-1]
        centred = values - np.einsum("...i->...", values)[..., None] / width
        centred *= (np.vecdot(centred, centred)[..., None] / width + epsilon) ** -0.5
        return centred

    def gelu(self, values: np.ndarray) -> np.ndarray:
        """NumPy has no erf, and its tanh takes twice as long as its exp."""
        result = np.empty(values.shape, np.float32)
        inputs, outputs = values.reshape(-1), result.reshape(-1)
        for start in range(0, values.size, _CACHED_VALUES):
            x, y = inputs[start : start + _CACHED_VALUES], outputs[start : start + _CACHED_VALUES]
            near = x.clip(-_GELU_REACH, _GELU_REACH)
            square = near * near
            np.multiply(square, _GELU[2], out=y)
            y += _GELU[1]
            y *= square
            y += _GELU[0]
            y *= near
            np.exp(y, out=y)
            y += 1
            np.divide(x, y, out=y)
        return result

    def sigmoid(self, values: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * values)

    def attention(self, query: np.ndarray, key: np.ndarray, value: np.ndarray) -> np.ndarray:
        # Keys run down the rows, since NumPy reduces over whole rows far faster than within short ones.
        weights = key @ (query * query.shape[-1] ** -0.5).mT
        weights -= weights.max(-2, keepdims=True)
        np.exp(weights, out=weights)
        weights /= weights.sum(-2, keepdims=True)
        return weights.mT @ value
