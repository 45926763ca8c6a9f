"""The verifier's two pretrained networks. Being of different kinds, they make different mistakes."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from .convnext import ConvNext
from .networks import FLOOR, Locating, as_pictures, quick_precision
from .pretrained import Pretrained
from .resnet import ResNet

# Without their first strides they would see fine notes, but at four times the cost. This is between.
_ZOOM_IN_TIME, _ZOOM_IN_PITCH = 2.25, 1.5


class LargeNetwork(Locating):
    """Three stages of a network for photographs, of which the first keeps its pretrained weights."""

    WEIGHTS: ClassVar[str]
    ADAM_RATE: ClassVar[float]
    # Relative to each other, so that both take about as long.
    STEPS: ClassVar[float]

    def __init__(self, channels: int, targets: int) -> None:
        super().__init__(channels, targets)
        for layer in (self.head, self.locator):
            nn.init.zeros_(layer.weight)
            nn.init.constant_(layer.bias, -1.5 if targets == 1 else -3)
        # Pictures are the same anywhere, and calls are not.
        self.pitch = nn.Parameter(torch.zeros(2, channels // 2))

    def early(self, pictures: Tensor) -> Tensor:
        raise NotImplementedError

    def late(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def features(self, frames: Tensor) -> Tensor:
        size = round(_ZOOM_IN_TIME * frames.shape[1]), round(_ZOOM_IN_PITCH * frames.shape[2])
        zoomed = nn.functional.interpolate(frames.clamp(min=FLOOR)[:, None], size, mode="bilinear")
        with quick_precision(self):
            features = self.early(as_pictures(zoomed[:, 0]))
            heights = torch.linspace(-1, 1, features.shape[3], device=frames.device)
            pitch = 10 * torch.stack([heights, torch.cos(torch.pi * heights)], dim=1) @ self.pitch
            return self.late(features + pitch.T[:, None, :].to(features.dtype)).float()


class LargeResNet(LargeNetwork):
    WEIGHTS = "timm/resnet18.a1_in1k"
    ADAM_RATE = 1e-3
    STEPS = 1

    def __init__(self, targets: int, pretrained: Pretrained) -> None:
        body = ResNet((2, 2, 2))
        super().__init__(body.channels, targets)
        _prepare(body, pretrained, body.conv1, [body.conv1, body.bn1, body.get_submodule("layer1")])
        self.body = body

    def early(self, pictures: Tensor) -> Tensor:
        first, second, _ = map(self.body.get_submodule, self.body.stages)
        features: Tensor = second(first(self.body.stem(pictures)))
        return features

    def late(self, features: Tensor) -> Tensor:
        deepest: Tensor = self.body.get_submodule(self.body.stages[2])(features)
        return deepest


class LargeConvNext(LargeNetwork):
    WEIGHTS = "timm/convnext_atto.d2_in1k"
    ADAM_RATE = 5e-4
    STEPS = 1.4

    def __init__(self, targets: int, pretrained: Pretrained) -> None:
        body = ConvNext(40, (2, 2, 6))
        super().__init__(body.channels, targets)
        # The gradients of the wide filters would take a quarter of the time.
        wide = [x for name, x in body.named_modules() if name.endswith("conv_dw")]
        _prepare(body, pretrained, body.get_submodule("stem.0"), [body.stem, body.stages[0], *wide])
        self.body = body
        self.norm = nn.BatchNorm2d(body.channels)

    def early(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.body.stages[1](self.body.stages[0](self.body.stem(pictures)))
        return features

    def late(self, features: Tensor) -> Tensor:
        deepest: Tensor = self.norm(self.body.stages[2](features).float())
        return deepest


def _prepare(body: nn.Module, pretrained: Pretrained, first: nn.Module, kept: list[nn.Module]) -> None:
    pretrained.load_into(body)
    # A grey picture needs only the sum of the colours' filters.
    first.weight = nn.Parameter(first.get_parameter("weight").detach().sum(1, keepdim=True))
    for part in kept if pretrained.sha256 else ():
        part.requires_grad_(False)
