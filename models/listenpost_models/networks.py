"""The detector's network. It maps frames (n, columns, bands) to logits (n, targets)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

# Channels of each convolution, then its kernel size and its stride in time and in frequency.
_LAYERS = ((32, (6, 6), (4, 4)), (48, (3, 3), (2, 2)), (48, (3, 3), (1, 2)), (96, (3, 1), (1, 1)))
# What lies under a band's mean is only the grain of noise, which a network would learn by heart.
_FLOOR = -0.1
_DROPOUT = 0.2
_BATCH = 64


class SmallNetwork(nn.Module):
    def __init__(self, targets: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 2
        for channels, size, stride in _LAYERS:
            padding = (size[0] - stride[0] + 1) // 2, (size[1] - stride[1] + 1) // 2
            convolution = nn.Conv2d(before, channels, size, stride, padding, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            before = channels
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(2 * before, targets)
        self.locator = nn.Linear(before, targets)

    def forward(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.head(_pool(self._features(frames)))
        return logits

    def locate(self, frames: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """For training: the frames' logits, and logits (n, targets, moments) of when in them a call is."""
        features = self._features(frames)
        pooled = _pool(features)
        kept = torch.rand(pooled.shape, generator=random) >= _DROPOUT
        return self.head(pooled * kept / (1 - _DROPOUT)), self.locator(features.amax(3).mT).mT

    def _features(self, frames: Tensor) -> Tensor:
        pitch = torch.linspace(-1, 1, frames.shape[2]).expand_as(frames)
        planes = torch.stack([frames.clamp(min=_FLOOR), pitch], dim=1)
        features: Tensor = self.body(planes.contiguous(memory_format=torch.channels_last))
        return features


def _pool(features: Tensor) -> Tensor:
    return torch.cat([features.amax((2, 3)), features.mean((2, 3))], dim=1)


def predict(network: nn.Module, inputs: Floats) -> NDArray[np.float64]:
    """The scores (n, targets) of a trained network."""
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(some) for some in torch.from_numpy(inputs).split(_BATCH)])
    return logits.double().sigmoid().numpy()
