"""ResNets (He et al. 2016), with their layers named as ImageNet weights files name them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .networks import FLOOR, Locating
from .pretrained import Pretrained

VERIFIER_WEIGHTS = "timm/resnet18.a1_in1k"
# Without its first strides a ResNet would see fine notes, but at four times the cost. This is between.
_VERIFIER_ZOOM = 1.5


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


class LargeNetwork(Locating):
    """The verifier's core: three stages of a ResNet-18, of which the first keeps its pretrained weights."""

    def __init__(self, targets: int, pretrained: Pretrained) -> None:
        body = ResNet((2, 2, 2))
        super().__init__(body.channels, targets)
        pretrained.load_into(body)
        # A grey picture needs only the sum of the colours' filters.
        body.conv1.weight = nn.Parameter(body.conv1.weight.detach().sum(1, keepdim=True))
        if pretrained.sha256:
            for part in (body.conv1, body.bn1, body.get_submodule("layer1")):
                part.requires_grad_(False)
        self.body = body
        for layer in (self.head, self.locator):
            nn.init.zeros_(layer.weight)
            nn.init.constant_(layer.bias, -1.5 if targets == 1 else -3)
        # Pictures are the same anywhere, and calls are not.
        self.pitch = nn.Parameter(torch.zeros(2, body.channels // 2))

    def features(self, frames: Tensor) -> Tensor:
        size = [round(_VERIFIER_ZOOM * side) for side in frames.shape[1:]]
        pictures = nn.functional.interpolate(frames.clamp(min=FLOOR)[:, None], size, mode="bilinear")
        first, second, third = map(self.body.get_submodule, self.body.stages)
        features = second(first(self.body.stem(pictures)))
        heights = torch.linspace(-1, 1, features.shape[3], device=frames.device)
        pitch = 10 * torch.stack([heights, torch.cos(torch.pi * heights)], dim=1) @ self.pitch
        deepest: Tensor = third(features + pitch.T[:, None, :])
        return deepest
