"""A check for what an audit cannot see.

An audit takes few of the frames that its detector scored low. A candidate may raise thousands of
false alarms among those and have none in the sample. Unlabelled held-out audio shows whether it does.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from sqlalchemy import select

from listenpost_edge.pipeline.detector import Detector, Scores
from listenpost_edge.recorders.audio import open_audio
from listenpost_models.audit.designs import Bools
from listenpost_models.comparison import Array, Comparison, Judged, side_by_side
from listenpost_models.splits import MIN_CALLS
from listenpost_proto.errors import UnreadableError

from ..archives.examining import score_between
from ..archives.sources import Sources
from ..archives.tables import IS_READ, ArchiveFile
from ..audits.scope import admitting
from ..results.tables import Group, RecordingRow
from ..study import Study
from .detectors import open_detector
from .tables import DetectorRow

_SCREENED_S = 3 * 3600
# Of each recording, at least: more where there are few.
_STRETCH_S = 120
# Flags that the current detector calls no matter if they are this share of the candidate's.
_NEW_SHARE = 0.2


def screen(
    study: Study, rows: Sequence[DetectorRow], judged: dict[str, Judged], found: dict[str, Comparison]
) -> dict[str, Comparison]:
    """The comparisons that must become "cannot tell". `rows` are the current detector and the candidate."""
    targets = [target for target, one in found.items() if one.is_no_worse]
    pair, counts = [open_detector(study, row) for row in rows], defaultdict[str, Counter[str]](Counter)
    for scored in _held_out_scores(study, rows, pair) if targets else ():
        for target in targets:
            flagged, new = _flags(pair, target, side_by_side(pair, scored, target))
            counts[target].update(frames=len(new), flagged=int(flagged.sum()), new=int(new.sum()))
    doubted = {}
    for target, count in counts.items():
        is_new = _flags(pair, target, judged[target].scores)[1]
        # Enough of such frames have been judged, or about as many as the sample should hold.
        expected = np.average(is_new, weights=judged[target].weights) * count["frames"]
        is_covered = is_new.sum() >= MIN_CALLS or 2 * expected >= count["new"]
        if count["new"] >= max(MIN_CALLS, _NEW_SHARE * count["flagged"]) and not is_covered:
            reason = (
                f"In unlabelled held-out audio, {count['new']:,} of the {count['flagged']:,} frames "
                "that it flags are ones that the current detector calls no, and the audit holds too few "
                "like them. Audit the candidate, and compare again."
            )
            doubted[target] = found[target].model_copy(update={"verdict": "cannot tell", "reason": reason})
    return doubted


def _flags(pair: Sequence[Detector], target: str, scores: Array) -> tuple[Bools, Bools]:
    """The frames that the candidate flags, and those of them that the current detector calls no."""
    old, new = (one.card.targets[one.card.target_names.index(target)] for one in pair)
    flagged = scores[:, 1] >= new.yes_from
    return flagged, flagged & (scores[:, 0] < old.no_below)


def _held_out_scores(
    study: Study, rows: Sequence[DetectorRow], pair: Sequence[Detector]
) -> Iterator[list[Scores]]:
    """Both detectors' scores of random stretches of archives. A device's audio is not on the server."""
    admits, sources, chance = admitting("test", *rows), Sources(study), random.Random(0)
    in_archive = RecordingRow.id.in_(select(ArchiveFile.recording_id).where(IS_READ))
    query = select(RecordingRow.id, Group.id, Group.side).join(Group).filter_by(side="test").where(in_archive)
    with study.read() as session:
        # Ids are hashes, so this order is a random one.
        recordings = [row[0] for row in session.execute(query.order_by(RecordingRow.id)) if admits(*row)]
    left_s, stretch_s = float(_SCREENED_S), max(_STRETCH_S, _SCREENED_S / max(1, len(recordings)))
    for recording in recordings:
        if left_s <= 0:
            return
        if isinstance(path := sources.find(recording), str):
            continue
        with suppress(UnreadableError, OSError), open_audio(path) as audio:
            length = min(audio.length, round(stretch_s * audio.sample_rate))
            first, channel = chance.randint(0, audio.length - length), chance.randrange(audio.channels)
            scored = [score_between(one, audio, channel, first, first + length) for one in pair]
            left_s -= length / audio.sample_rate
            if all(map(len, scored)):
                yield scored
