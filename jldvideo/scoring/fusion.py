"""Fusing a GPU's many small steps into few kernels."""

import warnings
from collections.abc import Callable
from typing import Any

import torch


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, compiled on its first call; or as it is, on a machine with no C compiler or no Triton."""
    warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # They would blur small differences.
    current = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except torch._dynamo.exc.TorchDynamoException:
            current = function
            return function(*arguments)

    return call
