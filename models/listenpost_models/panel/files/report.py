"""`listenpost agreement`, as a function that returns what --json prints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, get_args

import numpy as np

from listenpost_proto.errors import ListenpostError

from ..alpha import Level
from ..blocks import time_blocks
from ..boxes import Box
from ..marking import MOST_RATINGS, Marking, event_tallies, suitable_unit, unit_ratings
from ..pairs import mean_of_defined
from ..ratings import UNCERTAIN, YES, Floats, Ratings
from .figures import Report, figures, scores
from .labels import Sheet, audio_of, notes_on, read_sheets
from .reading import Paths, as_paths, find_name, purpose_of, read_input
from .scale import verdict_scale
from .table import Answered, sorted_numbers

_HEADLINE = ("alpha", "fleiss_kappa", "mean_cohen_kappa")


def agreement(
    paths: Paths,
    *,
    level: Level | None = None,
    expert: str | None = None,
    target: str | None = None,
    unit_s: float | None = None,
    all_reviewed: bool = False,
    seed: int = 0,
) -> Report:
    """How well people agree. A figure that is undefined is None, and `undefined` says why."""
    if level not in (None, *get_args(Level)):
        raise ListenpostError(f'No level is named "{level}". Choose from {", ".join(get_args(Level))}.')
    if unit_s is not None and not 0 < unit_s < np.inf:
        raise ListenpostError("A unit must be longer than 0 seconds.")
    found = read_input(as_paths(paths), all_reviewed)
    sheets: list[Sheet] = []
    if isinstance(found, Answered):
        names = found.annotators
    else:
        answers = [x for x in found.entries if purpose_of(x) != "ruling"]
        names, sheets = read_sheets(answers, all_reviewed, found.weak)
        if not sheets:
            raise ListenpostError("There are only settlements, and no answers to compare.")
        experts = {x.annotator for x in answers if purpose_of(x) == "expert"}
        expert = expert or (experts.pop() if len(experts) == 1 else None)
    choices: dict[str, Any] = {
        "level": level,
        "seed": seed,
        "expert": find_name(expert, names, "annotator") if expert else None,
    }
    if isinstance(found, Answered):
        scale = found.scale
        positive = find_name(target, scale.labels, "label") if target else YES if scale.is_verdicts else None
        report = figures(found.ratings, scale, found.blocks, found.blocks_are, names, positive, **choices)
    else:
        targets = [sheet.target for sheet in sheets]
        wanted = targets[find_name(target, targets, "target")] if target else None
        each = {
            sheet.target + " (boxes)" * (sheet.target in targets[:place]): _of_sheet(
                sheet, names, unit_s, found.lacks_status, choices
            )
            for place, sheet in enumerate(sheets)
            if wanted in (None, sheet.target)
        }
        report = {**next(iter(each.values()))} if len(each) == 1 else _mean_of_targets(each)
        report["targets"] = each
    return report | {"notes": found.notes + notes_on(sheets), "problems": found.problems}


def _mean_of_targets(each: dict[str, Report]) -> Report:
    means = {name: mean_of_defined(one[name] for one in each.values()) for name in _HEADLINE}
    undefined = {name: "It is undefined for every target." for name in means if means[name] is None}
    return means | {"alpha_low": None, "alpha_high": None, "level": "mean of targets", "undefined": undefined}


def _of_sheet(
    sheet: Sheet, names: list[str], unit_s: float | None, lacks_status: bool, choices: dict[str, Any]
) -> Report:
    more: Report = {}
    if marked := sheet.boxes:
        segment_s = float(np.median([box.end - box.start for box in sheet.weak])) if sheet.weak else np.inf
        unit_s = unit_s or (segment_s if sheet.weak and not lacks_status else suitable_unit(marked))
        ratings, units = _on_units(marked, sheet.weak, unit_s, unit_s >= segment_s)
        is_meaningless = lacks_status and unit_s >= segment_s
        place, starts = units[:, 0].astype(np.intp), units[:, 1]
        drawn = Counter(box.annotator for box in marked.boxes)
        more = {
            "unit_s": unit_s,
            "ends_assumed": sum(not isfinite(one.end) for one in sheet.places),
            "boxes": {name: drawn[number] for number, name in enumerate(names)},
            "events": [
                {"reference": names[one], "other": names[other], **scores(tally)}
                for (one, other), tally in event_tallies(marked).items()
            ],
        }
    else:
        assert sheet.clips
        is_meaningless = lacks_status
        ratings, place = sheet.clips, np.arange(len(sheet.places))
        starts = np.array([one.start for one in sheet.places])
    # Segments that are known by their time lie in one long recording, whatever their names.
    audio = [audio_of(one)[0] for one in sheet.places]
    recording = sorted_numbers([name if isinstance(name, str) else "" for name in audio])
    clock = np.array([0 if isinstance(name, str) else name for name in audio])
    blocks = time_blocks(recording[place], clock[place] + starts, ratings.votes > 1)
    scale = verdict_scale(bool((ratings.value == UNCERTAIN).any()))
    if is_meaningless:
        ratings = ratings.on(np.zeros(ratings.units, bool))
        more["undefined"] = dict.fromkeys([*_HEADLINE, "alpha_low"], "The task status is needed.")
    return figures(ratings, scale, *blocks, names, YES, **choices) | more


def _on_units(
    marked: Marking, weak: Sequence[Box], unit_s: float, are_segments: bool
) -> tuple[Ratings, Floats]:
    """A weak label marks its segment. Without a box it says nothing, not even no, of any shorter unit."""
    if (marked.finished @ marked.lengths).sum() / unit_s > 20 * MOST_RATINGS:
        raise ListenpostError(f"Units of {unit_s:g} s would be too many. Give longer ones with --unit.")
    ratings, units = unit_ratings(
        replace(marked, boxes=[*marked.boxes, *weak]) if are_segments else marked, unit_s
    )
    if not are_segments:
        heard, boxed = (
            {x.stretch * ratings.annotators + x.annotator for x in some} for some in (weak, marked.boxes)
        )
        seats = units[ratings.unit, 0] * ratings.annotators + ratings.annotator
        ratings = ratings.where(~np.isin(seats, list(heard - boxed)))
    return ratings.on(units[:, 2] > units[:, 1]), units
