"""Compiling rendering, the pre-filter and the network into one graph, once enough work has come to repay it."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

Compute = Callable[[Any], list[list[Tensor]]]  # From nested lists and tuples of tensors to maps of energy.
WORTH_PIXELS = 2**36  # About 33,000 frames of 1080p. A minute of compiling is repaid by saving 2 ms on each.
AGREEMENT = 0.001
_MOST_KINDS = 8  # The last batch of a title is a kind of its own, and too rare to be compiled.


@dataclass
class _Kind:
    key: object
    batches: int = 0
    compiled: Callable[..., list[list[Tensor]]] | None = None
    refused: bool = False


class Fuser:
    """Runs batches plainly or compiled, each kind at its own fixed shapes. Any number of threads may call it."""

    def __init__(self, compiler: str | Callable[..., Any] = "inductor") -> None:
        self._compiler, self._lock = compiler, threading.Lock()
        self._kinds: list[_Kind] = []
        self._pixels = 0

    def expect(self, pixels: int) -> None:
        """Jobs add up, since a catalog's worker may score many short titles."""
        self._pixels += pixels

    def __call__(self, compute: Compute, inputs: Any, key: object) -> tuple[list[list[Tensor]], bool]:
        """The result, and whether compiled code gave it. `key` is all that `compute` depends on, beside `inputs`."""
        if self._pixels < WORTH_PIXELS:
            return compute(inputs), False
        # A tensor that serves twice is one input of the graph, so where it serves is part of the kind.
        distinct = {id(each): each for each in _leaves(inputs)}
        layout = [(list(distinct).index(id(each)), each.shape, each.dtype) for each in _leaves(inputs)]
        tensors = list(distinct.values())
        with self._lock:
            kind = self._kind((key, layout))
            if kind.compiled:
                return kind.compiled(*tensors), True
            plain = compute(inputs)
            # A batch without damage would agree with anything.
            if kind.batches > 1 and not kind.refused and all(each.any() for each in _leaves(plain)):
                kind.compiled = self._checked(compute, inputs, tensors, plain)
                kind.refused = kind.compiled is None
            return plain, False

    def _kind(self, key: object) -> _Kind:
        kind = next((each for each in self._kinds if each.key == key), None) or _Kind(key)
        others = [each for each in self._kinds if each is not kind]
        self._kinds = [kind, *sorted(others, key=lambda each: -each.batches)[: _MOST_KINDS - 1]]
        kind.batches += 1
        return kind

    def _checked(
        self, compute: Compute, inputs: Any, tensors: list[Tensor], plain: list[list[Tensor]]
    ) -> Callable[..., list[list[Tensor]]] | None:
        """The compiled graph, if it gives what the plain path gave. Tracing first leaves only tensors' operations."""

        def flat(*given: Tensor) -> list[list[Tensor]]:
            return compute(_replaced(inputs, dict(zip(map(id, tensors), given, strict=True))))

        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # They would round the pictures.
        try:
            graph = make_fx(flat)(*map(torch.clone, tensors))
            compiled = torch.compile(graph.forward, fullgraph=True, dynamic=False, backend=self._compiler)
            pairs = zip(_leaves(compiled(*tensors)), _leaves(plain), strict=True)
            # Energies are squares, so they may differ twice as much as scores.
            agree = all(abs(new.sum() / old.sum() - 1) <= 2 * AGREEMENT for new, old in pairs)
        except RuntimeError:  # Such as for want of a C compiler. The plain path needs none.
            return None
        return compiled if agree else None


def _leaves(nested: Any) -> list[Tensor]:
    return [nested] if isinstance(nested, Tensor) else [leaf for each in nested for leaf in _leaves(each)]


def _replaced(nested: Any, new: dict[int, Tensor]) -> Any:
    if isinstance(nested, Tensor):
        return new[id(nested)]
    parts = [_replaced(each, new) for each in nested]
    return parts if isinstance(nested, list) else type(nested)(*parts)
