"""The recipe `quick`: the small network, from scratch, on augmented crops."""

from pydantic import Field

from ..bank import load_bank
from ..course import Course, Fit, Progress, RecipeSettings, stages
from ..crops import sample_crops
from ..fitting import fit_small, small_plan
from ..folds import cross_validate
from ..unlabelled import presume

# Of the steps, for each network that only measures.
_BRIEF = 0.25


class Settings(RecipeSettings):
    steps: int | None = Field(default=None, ge=1, le=1_000_000)


def train(course: Course, settings: Settings, progress: Progress) -> Fit:
    plan = small_plan(len(course.targets), settings.steps)
    presuming, learning, measuring = stages(progress, 0.1, 1, 1)
    presumed = presume(course, plan, presuming)
    bank = load_bank([*course.sources, *presumed], course.names, course.front_end, course.rng)
    network = fit_small(bank.check(course.names), plan, course.rng, learning)
    folds = cross_validate(course, presumed, plan.times(_BRIEF), measuring)
    crops = sample_crops(bank, course.rng)
    return Fit(folds.calibrate([network], [1], crops), folds.targets, folds.held_out, crops)
