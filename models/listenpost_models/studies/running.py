"""From labelled audio to a study's result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..evaluation.people import aliases
from ..evaluation.units import Piece, Units, lay_out
from ..panel.ratings import YES
from ..splits import MIN_CALLS
from .frames import hold_out, load_frames
from .plans import MOST_PEOPLE, Plan
from .results import Result
from .untrained import study_labels


def run_study(
    plan: Plan,
    pieces: Sequence[Piece],
    target: str,
    expert: str,
    front_end: FrontEnd,
    *,
    test: Sequence[Piece] = (),
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Result, dict[str, str]]:
    """Also returns who each alias is. Unless `test` has ten calls, the test is a third of `pieces`."""
    units = lay_out(pieces, target, front_end.frame_s)
    if expert not in units.people or not (units.ratings.by(units.people.index(expert)) == YES).any():
        raise ListenpostError(f'{expert} has said yes to no "{target}" here, and so cannot be the expert.')
    person, names = units.people.index(expert), aliases(units.people, "Annotator")
    judged = units.judged_by(person)
    made_with = {"Listenpost": version("listenpost"), "Seed": str(plan.seed), "Labels, SHA-256": units.sha256}
    if plan.kind == "panel-labels":
        others = units.ratings.where(units.ratings.annotator != person)
        blocks, blocks_are = judged.blocks
        result = study_labels(others, judged.reference, blocks, plan, target)
        method = f"Intervals are 95% percentile limits from resampling {blocks_are} 10,000 times."
        result = replace(result, method=f"{result.method} {method}")
    else:
        tested = lay_out(test, target, front_end.frame_s)
        result = _train(plan, units, tested, person, list(names.values()), target, front_end, progress)
    made_with |= result.made_with | {"Date": datetime.now(UTC).date().isoformat()}
    return replace(result, made_with=made_with), {alias: name for name, alias in names.items()}


def _train(
    plan: Plan,
    units: Units,
    test: Units,
    expert: int,
    names: Sequence[str],
    target: str,
    front_end: FrontEnd,
    progress: Callable[[float], None],
) -> Result:
    # Only now, as it takes torch.
    from . import trained
    from .bench import REPLICATES, Bench

    rng, notes = np.random.default_rng(plan.seed), []
    if test.count_calls() >= MIN_CALLS:
        groups = {piece.audio.group for piece in test.pieces}
        units = units.on(np.array([piece.audio.group not in groups for piece in units.pieces])[units.piece])
        where = "the audio that is set aside for testing"
        notes.append("If the expert also labelled the test, that favours the models of the expert's labels.")
    else:
        units, test, parts = hold_out(units, expert, rng)
        where = f"held-out {parts}, labelled by the expert"
        notes.append(
            "The expert also labelled the test, which favours the models of the expert's own labels."
        )
    frames = load_frames(units, test, front_end, rng)
    notes += [f"{frames.lost:,} frames are left out, as they are silent or unreadable."] * bool(frames.lost)
    people = len(frames.ratings.where(frames.ratings.annotator != expert).busiest(MOST_PEOPLE))
    largest = min(plan.largest, int(frames.ratings.votes.max(initial=1)))
    bench = Bench(frames, plan, replace(plan, largest=largest).models(people), progress)
    if plan.kind == "annotators":
        result = trained.study_annotators(bench, expert, names, target)
    else:
        result = (trained.study_soft if plan.kind == "soft" else trained.study_sizes)(bench, expert, target)
    method = (
        f"{result.method} Each model was Listenpost's small network, trained for {plan.steps} steps of 32 "
        f"frames, with calls and others drawn equally often from up to {len(frames.training):,} frames of "
        f"{front_end.frame_s:g} s in the band {front_end.low_hz:g}-{front_end.high_hz:g} Hz. All were tested "
        f"on {len(frames.test):,} frames with {frames.calls:,} calls from {where}. Intervals are 95% "
        f"percentile limits from resampling both the models and the test's {frames.blocks_are} "
        f"{REPLICATES:,} times, with the same test audio on both sides of a difference."
    )
    notes.append(
        "These are short fits, made to compare labels. A fully trained detector will score otherwise."
    )
    return replace(
        result, method=method, notes=result.notes + notes, made_with={"Test, SHA-256": test.sha256}
    )
