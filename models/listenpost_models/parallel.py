"""Gradients from two halves of a batch at once.

Torch's own threads meet after every layer and spin while they wait, so other busy programs make a small
network train several times slower. These meet once a step, and give the same result on any number of cores.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor, nn

HALVES = 2


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def map_in_halves[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    with ThreadPoolExecutor(HALVES, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        yield from pool.map(function, items)


@contextmanager
def backward_in_halves[Network: nn.Module](
    network: Network, loss: Callable[[Network, int], Tensor]
) -> Iterator[Callable[[], None]]:
    """Yields a function that sets the network's gradients to the mean of those of `loss(network, half)`.

    Each half needs random numbers of its own, as the threads would race for torch's.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    # The twin shares the weights, but keeps its own batch norm statistics.
    twins = [network, copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})]

    def gradients(half: int) -> tuple[Tensor, ...]:
        return torch.autograd.grad(loss(twins[half], half) / HALVES, weights)

    with one_thread(), ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as pool:

        def backward() -> None:
            second = pool.submit(gradients, 1)
            for weight, ours, theirs in zip(weights, gradients(0), second.result(), strict=True):
                # A convolution's gradient is laid out like its input, and fused optimisers ignore layouts.
                weight.grad = torch.add(ours, theirs, out=torch.empty_like(weight))

        yield backward
