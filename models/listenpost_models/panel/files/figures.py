"""The figures of one target, or of one table, under the names that scripts rely on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from listenpost_proto.errors import ListenpostError

from ..alpha import Level, alpha, reliability
from ..pairs import Tally
from ..ratings import Ints, Ratings
from ..summary import summarise
from .scale import Scale

Report = dict[str, Any]

# The ordinal level keeps a sum for every two values.
_MOST_ORDINAL = 101
_MOST_LABELS = 2000


def figures(
    ratings: Ratings,
    scale: Scale,
    blocks: Ints,
    blocks_are: str,
    names: Sequence[str],
    positive: int | None,
    *,
    level: Level | None,
    expert: int | None,
    seed: int,
) -> Report:
    if ratings.values > _MOST_LABELS:
        raise ListenpostError(
            f"There are {ratings.values:,} different labels, and the limit is {_MOST_LABELS:,}."
        )
    levels: list[Level] = ["nominal"]
    if scale.kind != "names":
        levels += ["ordinal", "interval"] if ratings.values <= _MOST_ORDINAL else ["interval"]
    level = level or scale.level
    if level not in levels:
        raise ListenpostError(
            f"The labels are {scale.description}, so the level must be {' or '.join(levels)}."
        )
    found = summarise(
        ratings, level, blocks, expert=expert, positive=positive, positions=scale.positions, seed=seed
    )
    why = {"alpha": found.alpha.note, "alpha_low": found.alpha.note, "fleiss_kappa": found.fleiss_kappa.note}
    why["mean_cohen_kappa"] = "No two annotators share units with more than one label among them."
    report: Report = {
        "alpha": found.alpha.value,
        "alpha_low": found.alpha.low,
        "alpha_high": found.alpha.high,
        "fleiss_kappa": found.fleiss_kappa.value,
        "mean_cohen_kappa": found.mean_cohen_kappa,
        "level": level,
        "reliability": None if found.alpha.value is None else reliability(found.alpha.value),
        **{f"alpha_{other}": alpha(ratings, other, scale.positions).value for other in levels},
        "labels": scale.description,
        "units": found.units,
        "ratings": len(ratings.unit),
        "marked_share": found.prevalence,
        "blocks": found.alpha.blocks,
        "blocks_are": blocks_are,
        "interval_warning": found.alpha.note if found.alpha.low is not None else "",
        "undefined_replicates": found.alpha.undefined_replicates,
        "seed": seed,
        "expert": None if expert is None else names[expert],
    }
    report["undefined"] = {name: reason for name, reason in why.items() if report[name] is None}
    marks: list[dict[str, int]] = [{} for _ in names]
    for (who, value), count in sorted(
        Counter(zip(ratings.annotator.tolist(), ratings.value.tolist(), strict=True)).items()
    ):
        marks[who][scale.labels[value]] = count
    report["annotators"] = [{"name": name, "labels": its} for name, its in zip(names, marks, strict=True)]
    for profile in found.profiles:
        if profile.annotator != expert:
            leaning = {"profile": profile.leaning, "outlier": profile.is_outlier}
            report["annotators"][profile.annotator] |= scores(profile.tally) | leaning
    report["pairs"] = [
        {"reference": names[x.reference], "other": names[x.other], "units": x.shared, "cohen_kappa": x.kappa}
        | ({} if positive is None else scores(x.tally))
        for x in found.pairs
    ]
    if found.advice:
        curve = [asdict(point) for point in found.curve]
        report |= {"more_people": asdict(found.advice), "panel_sizes": curve, "plateau": found.plateau}
    return report


def scores(tally: Tally) -> Report:
    return {name: getattr(tally, name) for name in ("tp", "fp", "fn", "precision", "recall", "f1")}
