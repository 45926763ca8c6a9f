"""Muon (Keller Jordan and others, 2024): momentum, with each layer's update made nearly orthogonal.

`torch.optim.Muon` takes no convolutions, and works in bfloat16, which most CPUs lack.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9
# Of the polynomial that, applied a few times, takes every singular value close to 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ITERATIONS = 5


class Muon:
    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        self._weights = weights
        self._decay = decay
        self._velocities = [torch.zeros_like(weight) for weight in weights]

    def step(self, rate: float) -> None:
        with torch.no_grad():
            for weight, velocity in zip(self._weights, self._velocities, strict=True):
                assert weight.grad is not None
                velocity.mul_(_MOMENTUM).add_(weight.grad)
                update = _orthogonalise(weight.grad.add(velocity, alpha=_MOMENTUM).flatten(1))
                weight.mul_(1 - rate * self._decay).sub_(update.reshape(weight.shape), alpha=rate)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), matrix, beta=_LINEAR
        )
    return matrix
