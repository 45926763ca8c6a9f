"""Small networks that each miss one fold. They measure and calibrate a recipe on all the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from listenpost_edge.pipeline.frontend import Floats
from listenpost_proto.card import Target

from .bank import load_bank
from .calibration import fit_scale, with_thresholds
from .course import Course, Progress, stages
from .fitting import Plan, fit_small
from .held_out import Doubles, HeldOut, Scored, score_reviewed
from .networks import Blend, SmallNetwork, logits_of
from .parallel import map_in_halves
from .sources import Source
from .splits import Split, has_calls_to_measure, split_sources


@dataclass(frozen=True)
class Folds:
    """The logits in `held_out` are calibrated: a network's own, times `slopes`, plus `offsets`."""

    networks: list[SmallNetwork]
    held_out: HeldOut
    targets: list[Target]
    slopes: Doubles
    offsets: Doubles

    @property
    def calibrated(self) -> list[int]:
        return [column for column, target in enumerate(self.targets) if target.is_calibrated]

    def calibrate(self, members: Sequence[nn.Module], shares: Sequence[float], crops: Floats) -> Blend:
        """The members' weighted mean, brought to the scale that the folds' networks were calibrated to.

        Longer training spreads logits further, so their mean and spread are first matched on fresh crops.
        """
        slopes, offsets = np.ones_like(self.slopes), np.zeros_like(self.offsets)
        if columns := self.calibrated:
            own = sum(share * logits_of(x, crops) for x, share in zip(members, shares, strict=True))
            theirs = np.stack([logits_of(network, crops) for network in self.networks])
            spread = theirs.std(axis=1).mean(axis=0) / np.maximum(np.std(own, axis=0), 1e-6)
            shift = theirs.mean(axis=(0, 1)) - spread * np.mean(own, axis=0)
            slopes[columns] = (self.slopes * spread)[columns]
            offsets[columns] = (self.slopes * shift + self.offsets)[columns]
        return Blend(members, np.outer(shares, slopes), offsets)


def cross_validate(course: Course, presumed: Sequence[Source], plan: Plan, progress: Progress) -> Folds:
    """`presumed` negatives are trained on, and never measured on."""
    names, frame_s = course.names, course.front_end.frame_s
    is_worth_it = has_calls_to_measure(course.sources, names, frame_s)
    splits = split_sources(course.sources, names, frame_s, course.rng) if is_worth_it else []
    networks, parts = [], []
    for split, stage in zip(splits, stages(progress, *[1] * len(splits)), strict=True):
        bank = load_bank([*split.training, *presumed], names, course.front_end, course.rng)
        if (unlearnt := bank.lacks().any(axis=1)).all():
            continue
        networks.append(fit_small(bank, plan, course.rng, stage))
        for part in _score(networks[-1], split, course):
            part.logits[:, unlearnt] = np.nan
            parts.append(part)
    held_out = HeldOut(parts)
    if networks:
        note = (
            f"Measured on held-out {splits[0].units}, by {len(networks)} small networks that each trained "
            f"for {plan.steps} steps without a part of them. The detector itself learnt from all the labels."
        )
        held_out = replace(held_out, note=note)
    return _calibrated(networks, held_out, course)


def _score(network: SmallNetwork, split: Split, course: Course) -> list[Scored]:
    sources = [(x, True) for x in split.held_out] + [(x, False) for x in split.picked]
    return list(
        map_in_halves(lambda x: score_reviewed(network, x[0], course.names, course.front_end, x[1]), sources)
    )


def _calibrated(networks: list[SmallNetwork], held_out: HeldOut, course: Course) -> Folds:
    targets = list(course.targets)
    columns = [i for i, x in enumerate(targets) if held_out.can_tell(i, x.name, course.front_end.frame_s)]
    slopes, offsets = np.ones(len(targets)), np.zeros(len(targets))
    for column in columns:
        slopes[column], offsets[column] = fit_scale(*held_out.decided(column))
    held_out = held_out.rescaled(slopes, offsets)
    for column in columns:
        targets[column] = with_thresholds(targets[column], held_out, column)
        targets[column] = targets[column].model_copy(update={"is_calibrated": True})
    return Folds(networks, held_out, targets, slopes, offsets)
