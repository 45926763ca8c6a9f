"""The detector's network. It maps frames (n, columns, bands) to logits (n, targets)."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

# Channels and stride of each 3 x 3 convolution.
_LAYERS = ((16, 2), (32, 2), (48, 2), (48, 1), (96, 2))
_BATCH = 64


class SmallNetwork(nn.Module):
    def __init__(self, targets: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        before = 2
        for channels, stride in _LAYERS:
            convolution = nn.Conv2d(before, channels, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            before = channels
        self.body = nn.Sequential(*layers)
        self.head = nn.Linear(2 * before, targets)

    def forward(self, frames: Tensor) -> Tensor:
        pitch = torch.linspace(-1, 1, frames.shape[2]).expand_as(frames)
        features = self.body(torch.stack([frames, pitch], dim=3).permute(0, 3, 1, 2))
        logits: Tensor = self.head(torch.cat([features.amax((2, 3)), features.mean((2, 3))], dim=1))
        return logits


def predict(network: nn.Module, inputs: Floats) -> NDArray[np.float64]:
    """The scores (n, targets) of a trained network."""
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(some) for some in torch.from_numpy(inputs).split(_BATCH)])
    return logits.double().sigmoid().numpy()
