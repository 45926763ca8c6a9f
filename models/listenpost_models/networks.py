"""The detector's network, and what all share. Each maps frames (n, columns, bands) to logits (n, targets)."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

# Each convolution's kernel size and stride, and the pooling after it in time and frequency.
# Pooling, unlike a longer stride, need not learn from a few calls that a note is the same a cell later.
_LAYERS = ((4, 2, (2, 2)), (3, 1, (2, 2)), (3, 1, (1, 2)), (1, 1, None))
_CHANNELS_FOR_ONE_TARGET = (16, 32, 32, 96)
_CHANNELS_FOR_SEVERAL = (16, 64, 64, 128)
# What lies under a band's mean is only the grain of noise, which a network would learn by heart.
FLOOR = -0.1
_DROPOUT = 0.2
_BATCH = 32


class Locating(nn.Module):
    """Tells from `features`, shaped (n, channels, time, frequency), whether there is a call, and when."""

    def __init__(self, channels: int, targets: int) -> None:
        super().__init__()
        self.head = nn.Linear(2 * channels, targets)
        self.locator = nn.Linear(channels, targets)

    def features(self, frames: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.head(_pool(self.features(frames)))
        return logits

    def locate(self, frames: Tensor, dropout: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """The frames' logits, and logits (n, targets, moments) of when in them a call is."""
        features = self.features(frames)
        pooled = _pool(features)
        if dropout:
            kept = torch.rand(pooled.shape, generator=dropout) >= _DROPOUT
            pooled = pooled * kept.to(pooled.device) / (1 - _DROPOUT)
        return self.head(pooled), self.locator(features.amax(3).mT).mT


class SmallNetwork(Locating):
    def __init__(self, targets: int) -> None:
        widths = _CHANNELS_FOR_ONE_TARGET if targets == 1 else _CHANNELS_FOR_SEVERAL
        super().__init__(widths[-1], targets)
        sizes = zip((1, *widths), widths, _LAYERS, strict=False)
        self.body = nn.Sequential(*(_Layer(before, channels, *layer) for before, channels, layer in sizes))

    def features(self, frames: Tensor) -> Tensor:
        features: Tensor = self.body(as_pictures(frames.clamp(min=FLOOR)))
        return features


class _Layer(nn.Module):
    def __init__(
        self, before: int, channels: int, size: int, stride: int, pooling: tuple[int, int] | None
    ) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(before, channels, size, stride, (size - stride + 1) // 2, bias=False)
        # Before the batch norm, which then has less to do.
        self.pool = nn.MaxPool2d(pooling) if pooling else nn.Identity()
        # Convolutions are the same at any pitch, and calls are not.
        self.pitch = nn.Parameter(0.3 * torch.randn(channels)) if before == 1 else None
        self.norm: nn.BatchNorm2d | None = nn.BatchNorm2d(channels)

    def forward(self, pictures: Tensor) -> Tensor:
        features: Tensor = self.convolve(pictures)
        if self.norm is None and self.pitch is None:
            # The same in either order, but onnxruntime does the ReLU within the convolution.
            pooled: Tensor = self.pool(features.relu())
            return pooled
        features = self.pool(features)
        if self.pitch is not None:
            ramps = self.pitch[:, None, None] * torch.linspace(-1, 1, features.shape[3])
            # Spelt out, as onnxruntime adds a whole plane several times as fast as a row.
            features = features + ramps.expand(features.shape[1:])
        return torch.relu_(features if self.norm is None else self.norm(features))

    @torch.no_grad()
    def fold_norm(self) -> None:
        """A maximum commutes only with a positive scale. Nearly all are."""
        if (norm := self.norm) and norm.running_var is not None and (norm.weight > 0).all():
            self.convolve, self.norm = nn.utils.fuse_conv_bn_eval(self.convolve, norm), None
            if self.pitch is not None:
                self.pitch.mul_(norm.weight / (norm.running_var + norm.eps).sqrt())


def streamlined(network: nn.Module) -> nn.Module:
    """A copy of a trained network that scores alike in fewer steps, and can learn no more."""
    network = deepcopy(network).eval()
    for layer in [module for module in network.modules() if isinstance(module, _Layer)]:
        layer.fold_norm()
    return network


def as_pictures(frames: Tensor) -> Tensor:
    """One channel, laid out last, which is the quicker way for Torch's convolutions on a CPU."""
    return frames[:, None] if torch.onnx.is_in_onnx_export() else frames[..., None].permute(0, 3, 1, 2)


class Blend(nn.Module):
    """Networks' logits, each times its slopes, plus offsets: a weighted mean, a calibration, or both."""

    slopes: Tensor
    offsets: Tensor

    def __init__(
        self, members: Sequence[nn.Module], slopes: NDArray[np.float64], offsets: NDArray[np.float64]
    ) -> None:
        """`slopes` is shaped (members, targets)."""
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("slopes", torch.tensor(slopes, dtype=torch.float32))
        self.register_buffer("offsets", torch.tensor(offsets, dtype=torch.float32))

    def forward(self, frames: Tensor) -> Tensor:
        logits = self.offsets
        for index, member in enumerate(self.members):
            logits = logits + member(frames) * self.slopes[index]
        return logits


def _pool(features: Tensor) -> Tensor:
    return torch.cat([features.amax((2, 3)), features.mean((2, 3))], dim=1)


def fastest_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def quick_precision(network: nn.Module) -> torch.autocast:
    """Large networks train nearly twice as fast in bfloat16 if the CPU has it, and far slower if not."""
    is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=network.training and is_native)


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def logits_of(network: nn.Module, inputs: Floats) -> NDArray[np.float64]:
    """Shaped (n, targets), from a trained network."""
    network.eval()
    with torch.no_grad():
        logits = [network(some.to(device_of(network))) for some in torch.from_numpy(inputs).split(_BATCH)]
    return torch.cat(logits).cpu().double().numpy()
