"""What every recipe is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from pydantic import ConfigDict
from torch import nn

from listenpost_edge.pipeline.frontend import Floats
from listenpost_proto.base import Record
from listenpost_proto.card import FrontEnd, Target

from .held_out import HeldOut
from .sources import Source

Progress = Callable[[float], None]


class RecipeSettings(Record):
    """What `--set` can change. Each recipe has its own."""

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Course:
    """`weights` is a file or folder of pretrained weights, "none" for random ones, or None to fetch them."""

    sources: Sequence[Source]
    unlabelled: Sequence[Source]
    targets: Sequence[Target]
    front_end: FrontEnd
    rng: np.random.Generator
    weights: str | None
    note: Callable[[str], None]

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.targets]


@dataclass(frozen=True)
class Fit:
    """`examples` are a few inputs, with calls and without, for the export to check itself on."""

    network: nn.Module
    targets: Sequence[Target]
    held_out: HeldOut
    examples: Floats
    verifier: nn.Module | None = None
    context_weight: float = 0
    # The hash of the pretrained weights.
    weights: str | None = None
    # Settings that the recipe searched for.
    chosen: dict[str, float] = field(default_factory=dict)


def stages(progress: Progress, *costs: float) -> list[Progress]:
    """One for each stage, that moves `progress` through the stage's share of all the costs."""
    edges = (np.cumsum([0, *costs]) / (sum(costs) or 1)).tolist()

    def stage(first: float, last: float) -> Progress:
        return lambda share: progress(first + (last - first) * share)

    return [stage(first, last) for first, last in pairwise(edges)]
