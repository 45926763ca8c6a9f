"""Audio that nobody reviewed: a bounded sample of it, and what can be presumed of it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from listenpost_edge.recorders.audio import EmptyError
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import subtract

from .adoption import adopt
from .bank import Bank, load_bank
from .course import Course, Progress, stages
from .fitting import Plan, fit_small
from .held_out import Doubles, Scored, score_reviewed
from .material import LabelledAudio
from .sources import Source
from .splits import MIN_CALLS

MAX_FILES = 2000
MAX_FRAMES = 20_000
# A target with fewer frames' length of negatives than this takes more from unlabelled audio.
_FEW_NEGATIVES = 50
# The share of unlabelled frames that is most like the calls, and is not taken as negative.
SUSPECT_SHARE = 0.3
_SCREENINGS = 3
# Longer training would learn the calls hidden in the unlabelled audio as negatives.
_SCREENING_STEPS = 80


def sample_unlabelled(
    paths: Sequence[Path],
    labelled: Sequence[LabelledAudio],
    hop_s: float,
    seed: int,
    unreadable: Callable[[Path, str], None],
) -> list[LabelledAudio]:
    """Whole recordings at random, until there is more than a training can use. None is a labelled one."""
    taken = {audio.recording for audio in labelled}
    sample: dict[str, LabelledAudio] = {}
    seconds = 0.0
    for index in np.random.default_rng(seed).permutation(len(paths))[:MAX_FILES].tolist():
        try:
            recording = identify(paths[index])
        except EmptyError:
            continue
        except UnreadableError as error:
            unreadable(paths[index], str(error))
            continue
        if recording.id in taken:
            continue
        sample[recording.id] = LabelledAudio(paths[index], recording.id, recording.group)
        if (seconds := seconds + recording.duration_s) >= MAX_FRAMES * hop_s:
            break
    return list(sample.values())


def load_pool(audio: Sequence[Source], course: Course) -> Bank:
    """That audio, whatever is known of it, as a bank whose `negatives` are its frames."""
    sources = [x.bare().presuming({"any": [(0, x.duration_s)]}) for x in audio]
    return load_bank(sources, ["any"], course.front_end, course.rng)


def presume(course: Course, plan: Plan, progress: Progress) -> list[Source]:
    """For targets that lack negatives: unreviewed audio as negatives, less what is most like their calls.

    Where calls are few too, the very likest frames count as calls, which carries a detector to other singers.
    """
    frame_s, names = course.front_end.frame_s, course.names
    # However many picked frames were judged, they are all hard ones, and show nothing of ordinary audio.
    needy = [
        name
        for name in names
        if sum(x.typical_negative_s(name, frame_s) for x in course.sources) < _FEW_NEGATIVES * frame_s
    ]
    unreviewed = [x.unreviewed(needy, frame_s) for x in (*course.sources, *course.unlabelled)]
    presumed = unreviewed = [source for source in unreviewed if source.audio.reviewed]
    if not unreviewed:
        return []
    course.note(
        f"Little audio is known to be free of {', '.join(needy)}, so unreviewed audio stands in, less what "
        "is most like the calls. This is a first guess: check its detections, and train again on them."
    )
    plan = plan._replace(steps=min(plan.steps, _SCREENING_STEPS))
    few = [i for i, target in enumerate(course.targets) if target.name in needy and target.calls < MIN_CALLS]
    adopted = adopt(course, few, _bank(course, unreviewed), unreviewed) if few else []
    for stage in stages(progress, *[1] * _SCREENINGS):
        network = fit_small(_bank(course, [*presumed, *adopted]), plan, course.rng, stage)
        parts = [score_reviewed(network, source, names, course.front_end) for source in unreviewed]
        limits = np.quantile(np.concatenate([part.logits for part in parts]), 1 - SUSPECT_SHARE, axis=0)
        presumed = [_less_suspects(part, names, limits, frame_s) for part in parts]
    return [*presumed, *adopted]


def _bank(course: Course, others: Sequence[Source]) -> Bank:
    return load_bank([*course.sources, *others], course.names, course.front_end, course.rng).check(
        course.names
    )


def _less_suspects(part: Scored, targets: Sequence[str], limits: Doubles, frame_s: float) -> Source:
    negatives = {}
    for column, target in enumerate(targets):
        suspects = part.starts[part.logits[:, column] > limits[column]].tolist()
        negatives[target] = subtract(part.source.reviewed(target), [(x, x + frame_s) for x in suspects])
    return part.source.presuming(negatives)
