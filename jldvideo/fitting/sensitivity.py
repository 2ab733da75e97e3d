"""Estimating M = E[J^T J] with random probes, without ever forming a Jacobian."""

import torch
from torch import Tensor

from jldvideo.encoders.network import Network


def probe(network: Network, crops: Tensor, block: int, probes: int, generator: torch.Generator) -> Tensor:
    """The mean of g g^T over the tokens of `crops` and over probes, where g = d(v.z)/dh for a Gaussian v."""
    with torch.no_grad():
        (tokens,) = network.run(network.embed([crops]), stop=block)
    total = torch.zeros(network.width, network.width, dtype=torch.float64)
    with torch.enable_grad():
        tokens.requires_grad_()
        output = network.output(network.run([tokens], start=block)[0])
        for _ in range(probes):
            direction = torch.randn(output.shape, generator=generator).to(output)
            (gradient,) = torch.autograd.grad(output, tokens, direction, retain_graph=True)
            rows = network.patch_tokens(gradient).flatten(0, 1)
            total += (rows.T @ rows).cpu() / len(rows)
    return total / probes
