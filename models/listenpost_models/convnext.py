"""A ConvNeXt (Liu et al. 2022), with its layers named as ImageNet weights files name them."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_EPSILON = 1e-6


class ConvNext(nn.Module):
    """Up to the last map of features. `blocks` counts each stage's, and later stages may be left out."""

    def __init__(self, width: int, blocks: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 4, 4), _Norm(width, _EPSILON))
        self.stages = nn.ModuleList()
        for stage, count in enumerate(blocks):
            self.channels = channels = width << stage
            halving = (_Norm(channels // 2, _EPSILON), nn.Conv2d(channels // 2, channels, 2, 2))
            parts = OrderedDict[str, nn.Module](
                downsample=nn.Sequential(*halving if stage else ()),
                blocks=nn.Sequential(*(_Block(channels) for _ in range(count))),
            )
            self.stages.append(nn.Sequential(parts))


class _Norm(nn.LayerNorm):
    """Over the channels at each place."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.norm = _Norm(channels, _EPSILON)
        widen, narrow = nn.Conv2d(channels, 4 * channels, 1), nn.Conv2d(4 * channels, channels, 1)
        self.mlp = nn.Sequential(OrderedDict[str, nn.Module](fc1=widen, act=nn.GELU(), fc2=narrow))
        self.gamma = nn.Parameter(torch.full((channels,), 0.1))

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.mlp(self.norm(self.conv_dw(features)))
        return features + change * self.gamma[:, None, None]
