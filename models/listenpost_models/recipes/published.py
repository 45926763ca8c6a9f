"""What both published methods do: one split, epochs of Adam on cross-entropy, and scores left as they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from listenpost_proto.errors import ListenpostError

from ..calibration import with_reject_band
from ..course import Course, Fit, Progress
from ..frame_sets import FrameSet, load_frames, scan_inputs
from ..held_out import HeldOut, Scored, verdicts_of
from ..networks import device_of, logits_of
from ..sources import Source
from ..splits import Split, split_sources

_EXAMPLES = 4


@dataclass(frozen=True)
class Sides:
    split: Split
    training: FrameSet
    validation: FrameSet


def split_frames(course: Course) -> Sides:
    """About 70 to 30, and never through a recording that can stay whole."""
    for split in split_sources(course.sources, course.names, course.front_end.frame_s, course.rng):
        training = load_frames(split.training, course.names, course.front_end, course.rng)
        validation = load_frames(split.held_out + split.picked, course.names, course.front_end, course.rng)
        if not lacking(training, course) and validation.is_positive.any():
            return Sides(split, training, validation)
    raise ListenpostError(
        "This recipe needs calls and negatives both to train on and to validate on, in different recordings "
        "or parts of one. Label more audio, or use the recipe best."
    )


def lacking(frames: FrameSet, course: Course) -> list[str]:
    """The targets without positives or without negatives."""
    has_both = (frames.truth > 0).any(axis=0) & (frames.truth == 0).any(axis=0)
    return [name for name, fine in zip(course.names, has_both, strict=True) if not fine]


def run_epoch(
    network: nn.Module,
    adam: torch.optim.Optimizer,
    frames: FrameSet,
    order: NDArray[np.int64],
    batch: int,
    progress: Progress,
) -> None:
    device = device_of(network.train())
    # Batch norm needs two frames, so a single one that is left over waits for another epoch.
    for first in range(0, len(order) - 1, batch):
        some = frames[order[first : first + batch]]
        adam.zero_grad()
        cross_entropy(network(torch.from_numpy(some.inputs).to(device)).cpu(), some.truth).backward()
        adam.step()
        progress(min(1, (first + batch) / len(order)))


def cross_entropy(logits: Tensor, truth: NDArray[np.float32]) -> Tensor:
    known = torch.from_numpy(~np.isnan(truth))
    return nn.functional.binary_cross_entropy_with_logits(logits[known], torch.from_numpy(truth)[known])


def hold_out(network: nn.Module, sources: Sequence[Source], course: Course, note: str) -> HeldOut:
    parts = []
    for source in sources:
        for starts, inputs in scan_inputs(source, course.front_end):
            verdicts = verdicts_of(source, course.names, starts, course.front_end)
            if (known := ~np.isnan(verdicts).all(axis=1)).any():
                logits = logits_of(network, inputs[known])
                parts.append(Scored(source, starts[known], logits, verdicts[known], is_typical=True))
    return HeldOut(parts, note)


def as_fit(network: nn.Module, held_out: HeldOut, frames: FrameSet, course: Course) -> Fit:
    """Rebalancing inflates scores, so 0.5 is a working threshold and no chance."""
    targets = [with_reject_band(target, held_out, column) for column, target in enumerate(course.targets)]
    order = np.argsort(frames.is_positive, kind="stable")
    return Fit(network.cpu(), targets, held_out, frames.inputs[np.r_[order[:_EXAMPLES], order[-_EXAMPLES:]]])
