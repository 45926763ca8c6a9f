import copy

import torch

from listenpost_models.networks import SmallNetwork
from listenpost_models.parallel import backward_in_halves, one_thread


def test_a_fused_step_from_two_halves_equals_a_plain_one():
    """Fused optimisers read a gradient's memory in the order of its weight's, whatever its own."""
    torch.manual_seed(0)
    halves, ours = torch.randn(2, 8, 64, 64), SmallNetwork(1)
    plain = copy.deepcopy(ours)

    def loss(network, half):
        return sum(logits.square().mean() for logits in network.locate(halves[half], torch.Generator()))

    with backward_in_halves(ours, loss) as backward:
        backward()
    torch.optim.SGD(ours.parameters(), 1, fused=True).step()
    # Other rounding could tip a ReLU.
    with one_thread():
        ((loss(plain, 0) + loss(plain, 1)) / 2).backward()
    torch.optim.SGD(plain.parameters(), 1).step()
    torch.testing.assert_close(list(ours.parameters()), list(plain.parameters()), atol=1e-4, rtol=1e-3)
