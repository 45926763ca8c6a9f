"""All the figures of a detector's report, for the page and the command alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from listenpost_edge.pipeline.detector import Detector
from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError

from ..panel.bootstrap import FEWEST_BLOCKS, Estimate
from ..panel.ratings import UNCERTAIN, YES
from ..splits import MIN_CALLS
from .accuracy import compare_rounds, measure_accuracy
from .answer import answer
from .people import (
    aliases,
    lean_to_trainers,
    list_agreement,
    list_subgroups,
    sure_frames,
    swap_in,
)
from .records import SITE, Extent, Findings, Report, Sample
from .scoring import Scored, has_trained_on, score_pieces, verdicts_of
from .units import Piece, Units, people_of
from .wording import counted

MOST_DETECTORS = 12


def make_report(
    detectors: Mapping[str, Detector],
    sample: Sample,
    *,
    targets: Sequence[str] = (),
    seed: int = 0,
    unreadable: Callable[[Path, str], None] = lambda path, why: None,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Report, dict[str, str]]:
    """On the last of `detectors`, which are by name. Also returns what each alias stands for."""
    *_, name = detectors
    card, notes = detectors[name].card, list(sample.notes)
    is_known = has_trained_on(card)
    pieces = sorted((x for x in sample.pieces if not is_known(x.audio)), key=_place)
    if left_out := len({x.audio.recording for x in sample.pieces if is_known(x.audio)}):
        notes.append(f"{counted(left_out, 'recording')} left out: it trained on that recorder's day.")
    if not pieces:
        raise ListenpostError(" ".join(["There is no audio to test the detector on.", *notes]))
    audio = [piece.audio for piece in pieces]
    unfair = [other for other, one in detectors.items() if any(map(has_trained_on(one.card), audio))]
    notes += [f"{other} is left out, as it trained on some of the test sample." for other in unfair]
    fair = {other: one for other, one in reversed(list(detectors.items())) if other not in unfair}
    lost = set()

    def lose(path: Path, cause: str) -> None:
        lost.add(path)
        unreadable(path, cause)

    targets = targets or card.target_names
    scored = score_pieces(list(fair.values()), pieces, targets, lose, lambda share: progress(0.8 * share))
    notes += [f"{counted(len(lost), 'audio file')} could not be scored."] * bool(lost)
    notes += [
        f'None of the test audio was reviewed for "{x}".'
        for x in scored
        if not scored[x].units.is_known.any()
    ]
    scored = {target: one for target, one in scored.items() if one.units.is_known.any()}
    if not scored:
        raise ListenpostError(" ".join(["There is no audio to test the detector on.", *notes]))

    people = aliases(people_of(pieces), "Annotator")
    sites = aliases(sorted({x.subgroups.get(SITE, "") for x in pieces} - {""}), "Site")
    report = Report(
        name,
        datetime.now(UTC).date().isoformat(),
        version("listenpost"),
        seed,
        card.front_end.model_dump(),
        [_provenance(other, one) for other, one in reversed(fair.items())],
        sample.reference.format(expert=people.get(sample.expert or "", "")),
        sample.is_simulated,
        notes,
        sorted({recording for one in scored.values() for recording in one.units.recordings}),
    )
    for done, (target, one) in enumerate(scored.items()):
        progress(0.8 + 0.2 * done / len(scored))
        report.targets.append(_findings(target, one, fair, sample, people, sites, seed))
    return report, {alias: real for some in (people, sites) for real, alias in some.items()}


def _place(piece: Piece) -> tuple[object, ...]:
    return piece.audio.recording, piece.offset_s, [frame[:4] for frame in piece.judged[:1]]


def _provenance(name: str, detector: Detector) -> dict[str, Any]:
    training = detector.card.training
    known = training.model_dump(include={"recipe", "seed", "labels_hash", "batch", "listenpost_version"})
    return {"name": name, "sha256": sha256(detector.model), "recordings": len(training.recordings), **known}


def _findings(
    target: str,
    scored: Scored,
    detectors: Mapping[str, Detector],
    sample: Sample,
    people: Mapping[str, str],
    sites: Mapping[str, str],
    seed: int,
) -> Findings:
    units, rounds, caveats = scored.units, [], []
    for (name, detector), scores in zip(detectors.items(), scored.scores, strict=True):
        own = [one for one in detector.card.targets if one.name == target]
        if own and not np.isnan(scores[units.is_known]).any():
            rounds.append((name, np.nan_to_num(scores), verdicts_of(scores, own[0], units), own[0]))
        elif own:
            caveats.append(f"{name} is left out, as some of the audio has too low a sample rate for it.")
    _, scores, said, thresholds = rounds[0]
    trainers = [place for place, name in enumerate(units.people) if name in (sample.trainers or ())]
    names = [people[x] + " (trainer)" * (place in trainers) for place, x in enumerate(units.people)]
    expert = units.people.index(sample.expert) if sample.expert in units.people else None
    agreement = list(list_agreement(units, said, names, sure_frames(units, expert), seed))
    weights = [units.weight, units.is_known.astype(float)][: 1 + units.is_weighted]
    swaps = [swap_in(units, said, trainers, some, seed) for some in weights]
    extent, lean = _extent(units), lean_to_trainers(units, said, trainers, seed)
    return Findings(
        target,
        float(thresholds.no_below),
        float(thresholds.yes_from),
        extent,
        measure_accuracy(units, scores, said, seed),
        compare_rounds(units, [one[:3] for one in reversed(rounds)], seed),
        agreement,
        swaps[0],
        lean,
        list(list_subgroups(units, scores, said, lambda kind, x: sites[x] if kind == SITE else x, seed)),
        [*caveats, *_caveats(units, extent, lean, sample.trainers is None and swaps[0].frames > 0)],
        answer(extent.calls, bool((units.ratings.votes > 1).any()), swaps, agreement),
    )


def _extent(units: Units) -> Extent:
    known, (blocks, blocks_are) = units.is_known, units.blocks
    return Extent(
        len(units.recordings),
        float(units.seconds @ units.weight / 3600),
        int(known.sum()),
        units.count_calls(),
        int((units.reference == YES).sum()),
        int((units.reference == UNCERTAIN).sum()),
        int((units.is_judged & known).sum()),
        units.is_weighted,
        units.is_stratified,
        len(np.unique(units.ratings.annotator)),
        len(np.unique(blocks[known])),
        blocks_are,
        units.sha256,
    )


def _caveats(units: Units, extent: Extent, lean: Estimate | None, lacks_trainers: bool) -> Iterator[str]:
    if extent.calls < MIN_CALLS:
        yield f"With only {counted(extent.calls, 'call')}, only the false alarms can be trusted."
    elif extent.blocks < FEWEST_BLOCKS:
        yield f"The intervals rest on only {extent.blocks} {extent.blocks_are}, so may be too narrow."
    elif extent.recordings < FEWEST_BLOCKS:
        yield (
            f"The sample is {counted(extent.recordings, 'recording')}. The intervals hold for audio like "
            "that, and say nothing of other days or places."
        )
    if extent.is_stratified:
        yield (
            "A sample cannot bound recall in the whole stream: few labels stand for very many low-scoring "
            f"frames. One more call among them would count for {units.weight.max():,.0f} frames, beside the "
            f"{units.weight @ (units.reference == YES):,.0f} estimated to hold a call. Recall, average "
            "precision, AUC, MMAE, alpha and the answer describe only the kinds of call that the sample met."
        )
    if lean and (lean.low or 0) > 0:
        yield (
            f"It agrees better with its trainers than with the others, by an alpha of {lean.value:.2f} "
            f"({lean.low:.2f} to {lean.high:.2f}). It may have copied their habits, unless they are "
            "simply the more accurate."
        )
    if lacks_trainers:
        yield (
            "It is not known who labelled its training audio, so everyone counts as independent of it. "
            "If some of these people did, the answer leans in its favour."
        )
