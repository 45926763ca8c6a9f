"""Audio that nobody reviewed: a bounded sample of it, and the negatives that it can stand in for."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import subtract

from .bank import Bank, load_bank
from .course import Course, Progress, stages
from .fitting import Plan, fit_small
from .held_out import score_reviewed
from .material import LabelledAudio
from .sources import Source

MAX_FILES = 2000
MAX_FRAMES = 20_000
# A target with fewer frames' length of negatives than this takes more from unlabelled audio.
_FEW_NEGATIVES = 50
# The share of unlabelled frames that is most like the calls, and is not taken as negative.
_SUSPECT_SHARE = 0.2
_ROUNDS = 2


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
    for index in np.random.default_rng(seed).permutation(len(paths))[:MAX_FILES]:
        try:
            recording = identify(paths[index])
        except UnreadableError as error:
            unreadable(paths[index], str(error))
            continue
        if recording.id in taken:
            continue
        sample[recording.id] = LabelledAudio(paths[index], recording.id, recording.group)
        if (seconds := seconds + recording.duration_s) >= MAX_FRAMES * hop_s:
            break
    return list(sample.values())


def load_pool(course: Course) -> Bank:
    """All audio, whatever is known of it, as a bank whose `negatives` are its frames."""
    sources = [_wholly_negative(x.bare(), ["any"]) for x in (*course.sources, *course.unlabelled)]
    return load_bank(sources, ["any"], course.front_end, course.rng)


def presume_negatives(course: Course, plan: Plan, progress: Progress) -> list[Source]:
    """For targets that lack negatives: the unreviewed audio, less what is most like their calls."""
    frame_s = course.front_end.frame_s
    needy = [x.name for x in course.targets if x.negative_s < _FEW_NEGATIVES * frame_s]
    unreviewed = [x.unreviewed(needy, frame_s) for x in (*course.sources, *course.unlabelled)]
    presumed = unreviewed = [source for source in unreviewed if source.audio.reviewed]
    if not unreviewed:
        return []
    course.note(
        f"Little audio is known to be free of {', '.join(needy)}, so unreviewed audio stands in, "
        f"less the {_SUSPECT_SHARE:.0%} of it that is most like the calls."
    )
    for stage in stages(progress, *[1] * _ROUNDS):
        bank = load_bank([*course.sources, *presumed], course.names, course.front_end, course.rng)
        network = fit_small(bank.check(course.names), plan, course.rng, stage)
        parts = [score_reviewed(network, source, course.names, course.front_end) for source in unreviewed]
        limits = np.quantile(np.concatenate([part.logits for part in parts]), 1 - _SUSPECT_SHARE, axis=0)
        presumed = [
            part.source.presuming(
                {
                    name: subtract(part.source.reviewed(name), [(x, x + frame_s) for x in suspects.tolist()])
                    for column, name in enumerate(course.names)
                    for suspects in [part.starts[part.logits[:, column] > limits[column]]]
                }
            )
            for part in parts
        ]
    return presumed


def _wholly_negative(source: Source, targets: Sequence[str]) -> Source:
    return source.presuming({target: [(0, source.duration_s)] for target in targets})
