"""ResNets (He et al. 2016), with their layers named as ImageNet weights files name them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class ResNet(nn.Module):
    """Up to the last map of features. `blocks` counts each stage's, and later stages may be left out."""

    def __init__(self, blocks: Sequence[int]) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.channels = 64
        self.stages: list[str] = []
        for stage, count in enumerate(blocks):
            before, self.channels = self.channels, 64 << stage
            rest = [_Block(self.channels, self.channels) for _ in range(count - 1)]
            self.stages.append(f"layer{stage + 1}")
            self.add_module(self.stages[-1], nn.Sequential(_Block(before, self.channels), *rest))

    def stem(self, pictures: Tensor) -> Tensor:
        features = self.bn1(self.conv1(pictures).contiguous(memory_format=torch.channels_last))
        return nn.functional.max_pool2d(features, 3, 2, 1).relu()

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.stem(pictures)
        for stage in self.stages:
            features = self.get_submodule(stage)(features)
        return features


class _Block(nn.Module):
    def __init__(self, before: int, channels: int) -> None:
        super().__init__()
        stride = channels // before
        self.conv1 = nn.Conv2d(before, channels, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels)
        self.conv2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(channels)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(
                nn.Conv2d(before, channels, 1, stride, bias=False), nn.BatchNorm2d(channels)
            )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return torch.relu_(change + self.downsample(features))
