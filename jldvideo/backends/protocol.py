"""What a backend supplies. All else is done with the operators and methods that both kinds of array share."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

Array = Any  # A NumPy array or a torch tensor.


class Backend(Protocol):
    device: str
    precision: str  # Of the network's matrix products.
    batch_tokens: int  # How many to run through a block at once, and
    batch_pixels: int  # how many to render at once, of all streams together.
    turn: AbstractContextManager[object]  # To hold while computing a batch that has been loaded.

    def scoring(self, threads: int) -> AbstractContextManager[object]:
        """For the calling thread to score a batch in."""

    def put(self, values: np.ndarray) -> Array: ...

    def stacked(self, arrays: Sequence[np.ndarray]) -> Array:
        """As `put`, of arrays of one shape, along a new first axis."""

    def constant(self, values: np.ndarray) -> Array:
        """As `put`, for what many batches share. It stays on the device, and must not be changed."""

    def get(self, values: Array) -> np.ndarray: ...

    def weight(self, matrix: np.ndarray) -> Array:
        """From (outputs, inputs) to what `linear` takes."""

    def linear(self, values: Array, weight: Array) -> Array:
        """In float32, whatever the precision of the product."""

    def float32(self, values: Array) -> Array: ...

    def concat(self, arrays: Sequence[Array], axis: int) -> Array: ...

    def permute(self, values: Array, axes: tuple[int, ...]) -> Array: ...

    def root(self, squares: Array) -> Array:
        """A square root whose gradient at 0 is 0."""

    def normalize(self, values: Array, epsilon: float) -> Array:
        """To a mean of 0 and a variance of 1 along the last axis."""

    def gelu(self, values: Array) -> Array: ...

    def sigmoid(self, values: Array) -> Array: ...

    def attention(self, query: Array, key: Array, value: Array) -> Array:
        """Each is (batch, heads, tokens, width)."""
