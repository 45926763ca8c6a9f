"""The recipe `best`: pretrained networks, fine-tuned, teach the small network on all the audio."""

from collections.abc import Sequence

from ..bank import Bank, load_bank
from ..calibration import choose_context_weight
from ..course import Course, Fit, Progress, stages
from ..crops import sample_crops
from ..fitting import Plan, fit, fit_small, small_plan
from ..folds import cross_validate
from ..large_networks import LargeConvNext, LargeResNet
from ..networks import Locating, SmallNetwork, fastest_device
from ..pretrained import find_pretrained, joint_hash
from ..teaching import ask_teachers
from ..unlabelled import load_pool, presume
from .quick import Settings

__all__ = ["Settings", "train"]

_LARGE = (LargeResNet, LargeConvNext)
# Each as a share of the steps of `quick`.
_FOLD = 0.5
_LARGE_FOR_ONE_TARGET, _LARGE_FOR_SEVERAL = 0.35, 0.45
_STUDENT_FOR_ONE_TARGET, _STUDENT_FOR_SEVERAL = 1.5, 2.25
_STUDENT_UNTAUGHT = 2.5
# Frames that the large networks give their opinion of, for each step of the student.
_OPINIONS = 2.5
# With this many calls of each target, opinions of the labelled audio only blur its labels.
_MANY_CALLS = 200


def train(course: Course, settings: Settings, progress: Progress) -> Fit:
    pretrained = {kind: find_pretrained(kind.WEIGHTS, course.weights) for kind in _LARGE}
    large = [kind(len(course.targets), x).to(fastest_device()) for kind, x in pretrained.items()]
    plan, rng = small_plan(len(course.targets), settings.steps), course.rng
    presuming, measuring, tuning, learning = stages(progress, 1, 8, 34, 15)

    presumed = presume(course, plan, presuming)
    bank = load_bank([*course.sources, *presumed], course.names, course.front_end, rng).check(course.names)
    folds = cross_validate(course, presumed, plan.times(_FOLD), measuring)
    # They teach too, so one is needed even where there are too few calls to hold any out.
    small = folds.networks or [fit_small(bank, plan.times(_FOLD), rng, measuring)]
    share = _LARGE_FOR_ONE_TARGET if len(course.targets) == 1 else _LARGE_FOR_SEVERAL
    for network, stage in zip(large, stages(tuning, *[1] * len(large)), strict=True):
        gentle = plan._replace(crops=16, adam_rate=network.ADAM_RATE, muon_rate=0)
        fit(network, bank, gentle.times(share * network.STEPS), rng, stage)
    student = _teach(course, bank, plan, large, small, learning)

    crops = sample_crops(bank, rng)
    members = [*(network.cpu() for network in large), student]
    return Fit(
        network=folds.calibrate([student], [1], crops),
        verifier=folds.calibrate(members, [1 / len(members)] * len(members), crops),
        targets=folds.targets,
        held_out=folds.held_out,
        examples=crops,
        context_weight=choose_context_weight(folds.held_out, folds.calibrated),
        weights=joint_hash(pretrained.values()),
    )


def _teach(
    course: Course,
    bank: Bank,
    plan: Plan,
    large: Sequence[Locating],
    small: Sequence[Locating],
    progress: Progress,
) -> SmallNetwork:
    is_one = len(course.targets) == 1
    # One target is soon learnt. After that, Muon's quicker steps only learn the labels' mistakes.
    plan = plan._replace(muon_rate=0) if is_one else plan
    has_many = all(target.calls >= _MANY_CALLS for target in course.targets)
    pool = load_pool([*(() if has_many else course.sources), *course.unlabelled], course)
    if not len(pool.negatives):
        # The time that opinions would take goes to more steps, and stripes keep those from learning by heart.
        plan = plan._replace(has_stripes=True).times(_STUDENT_UNTAUGHT)
        return fit_small(bank, plan, course.rng, progress)
    plan = plan.times(_STUDENT_FOR_ONE_TARGET if is_one else _STUDENT_FOR_SEVERAL)
    asking, learning = stages(progress, 2, 3)
    opinions = ask_teachers(large, small, pool, round(_OPINIONS * plan.steps), course.rng, asking)
    return fit_small(bank, plan, course.rng, learning, opinions)
