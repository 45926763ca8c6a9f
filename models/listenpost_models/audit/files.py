"""A sample from a table with a row for each frame drawn, and the sums on it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import Row, find_table, read_source, to_number

from .designs import Floats
from .estimating import ANSWERS, Sample, estimate
from .telling import caveats, flat, in_words, score_text, uncertain_answers
from .thresholds import Advice, threshold_for

REQUIRED = ("stratum", "stratum_size", "flagged", "in_range", "label")
_COLUMNS = dict.fromkeys((*REQUIRED, "weight", "score"), ())
_WORDS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_UNANSWERED = ("", "na", "n/a", "nan", "null", "none", "-")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u2019])\d{3}(\1\d{3})*")
_OR_DECIMAL = re.compile(r"\d+[.,]000")
_MOST_FRAMES = 10**15


@dataclass(frozen=True)
class SampleFile:
    sample: Sample
    # None unless every row has one.
    score: Floats | None
    # What is wrong with rows that were left out, or taken as unanswered.
    problems: list[str]
    # What was taken as it stands, but looks wrong.
    doubts: list[str]


def read_sample(path: Path) -> SampleFile:
    table = find_table(read_source(path), _COLUMNS, REQUIRED)
    if table is None:
        raise ListenpostError(f"{path.name} has no header line with the columns {', '.join(REQUIRED)}")
    rows, problems = list(table.rows()), list[str]()
    said = {row["label"] for row in rows}
    if said & {"2", "3"} and "0" not in said:
        raise ListenpostError(f"{path.name} seems to have labels 1 to 3. Write 0, uncertain and 1.")
    _check_thousands(rows, table.delimiter)
    sizes: dict[str, int] = {}
    names, frames, doubts = [], [], []
    for row in rows:
        try:
            name, size, place = _stratum(row), _size(row), _place(row)
            weight = row.number("weight") if "weight" in table.header else 1.0
            if not 0 < weight <= _MOST_FRAMES:
                raise row.error(f"weight must be above 0, and at most {_MOST_FRAMES:.0e}")
        except ListenpostError as error:
            problems.append(f"{error}; the row was left out")
            continue
        if sizes.setdefault(name, size) != size:
            raise row.error(f'stratum "{name[:40]}" has the size {size:,} here, and {sizes[name]:,} above')
        names.append(name)
        frames.append((weight, *place, _answer(row, problems), to_number(row["score"])))
    if not frames:
        raise ListenpostError(problems[0] if problems else f"{path.name} has no rows under its header")
    times_given = Counter(sizes.values())
    for name, count in Counter(names).items():
        if count == 1 < sizes[name] and times_given[sizes[name]] > 1 and len(names) > 2 * len(sizes):
            doubts.append(
                f'Stratum "{name[:40]}" has one row, and the size of another. Is its name mistyped?'
            )
        if count > sizes[name]:
            raise ListenpostError(f'Stratum "{name[:40]}" has {count:,} rows, but a size of {sizes[name]:,}')
    weights, flagged, in_range, answer, score = np.array(frames, float).T
    stratum = np.unique(names, return_inverse=True)[1]
    weights = weights * [sizes[name] for name in names] / np.bincount(stratum, weights)[stratum]
    sample = Sample(stratum, weights, flagged > 0, in_range > 0, answer)
    return SampleFile(sample, None if np.isnan(score).any() else score, problems, doubts)


def as_json(file: SampleFile, wanted: float | None, seed: int) -> dict[str, Any]:
    """Uncertain answers count as no, and under `uncertain_as_yes` as yes."""

    def figures(sample: Sample) -> dict[str, Any]:
        fields = flat(estimate(sample, seed=seed))
        if advice := _advice(file, sample, wanted):
            fields["threshold"] = advice.likely and flat(advice.likely)
            fields["sure_threshold"] = advice.sure and flat(advice.sure)
            fields |= {"threshold_reason": advice.reason} if advice.reason else {}
        return fields

    return figures(file.sample) | {
        "uncertain": uncertain_answers(file.sample),
        "uncertain_as_yes": figures(file.sample.counting_uncertain()),
        "notes": caveats(file.sample, estimate(file.sample, seed=seed)),
        "problems": file.problems,
    }


def as_text(file: SampleFile, wanted: float | None, seed: int) -> str:
    ways = {"": file.sample}
    if uncertain := uncertain_answers(file.sample):
        ways = {
            f", with {uncertain:,} uncertain as no": file.sample,
            f", with {uncertain:,} uncertain as yes": file.sample.counting_uncertain(),
        }
    lines = []
    for way, sample in ways.items():
        found = estimate(sample, seed=seed)
        rows = {
            "Precision": in_words(found.precision),
            "In-range recall": in_words(found.in_range_recall),
            "Frames with a call, in range": in_words(found.calls_in_range, ",.0f"),
        }
        if found.unweighted_precision is not None:
            rows["Precision without weights"] = f"{found.unweighted_precision:.3f}"
        if advice := _advice(file, sample, wanted):
            for name, one in ((f"Threshold for {wanted:g}", advice.likely), ("  to be sure", advice.sure)):
                rows[name] = (
                    f"{score_text(one.score)}, with precision {in_words(one.precision)}"
                    if one
                    else f"none: {advice.reason}"
                )
        lines += [f"From {found.labels:,} answers{way}; 95% intervals in brackets"]
        lines += [*(f"  {name:30}{text}" for name, text in rows.items()), ""]
    return "\n".join([*lines, *caveats(file.sample, estimate(file.sample, seed=seed))])


def _advice(file: SampleFile, sample: Sample, wanted: float | None) -> Advice | None:
    if wanted is None:
        return None
    if file.score is None:
        raise ListenpostError("A threshold needs a column score, with a number in every row.")
    return threshold_for(sample, file.score, wanted)


def _stratum(row: Row) -> str:
    if row.fault or not row["stratum"]:
        raise row.error(row.fault or "stratum is empty")
    name = unicodedata.normalize("NFKC", row.text("stratum")).casefold().rstrip(".")
    # A spreadsheet may write 3 as 3.0 in some rows.
    return re.sub(r"^(\d+)[.,]0$", r"\1", name)


def _check_thousands(rows: list[Row], delimiter: str) -> None:
    """As a size is whole, only 2.000 or 2,000 can be read in two ways, and other sizes may say which."""
    grouped = [(row, match) for row in rows if (match := _GROUPED.fullmatch(row.text("stratum_size")))]
    marks = {match[1] for _, match in grouped if not _OR_DECIMAL.fullmatch(match[0])} | {delimiter}
    for row, match in grouped:
        if _OR_DECIMAL.fullmatch(match[0]) and match[1] not in marks:
            raise row.error(f'stratum_size is "{match[0]}"; write it with digits only')


def _size(row: Row) -> int:
    cell = row.text("stratum_size")
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    size = to_number(cell)
    if size is None or size != int(size) or not 1 <= size <= _MOST_FRAMES:
        raise row.error(f'stratum_size is "{row["stratum_size"][:40]}", which is not a count of frames')
    return int(size)


def _place(row: Row) -> tuple[float, float]:
    flagged, in_range = _zero_or_one(row, "flagged"), _zero_or_one(row, "in_range")
    if flagged > in_range:
        raise row.error("a flagged frame is always in range, but in_range is 0")
    return flagged, in_range


def _zero_or_one(row: Row, column: str) -> float:
    value = _WORDS.get(row[column].casefold(), to_number(row[column]))
    if value is None or value not in (0, 1):
        raise row.error(f'{column} is "{row[column][:40]}", and must be 0 or 1')
    return value


def _answer(row: Row, problems: list[str]) -> float:
    cell = row["label"].casefold()
    if cell == "uncertain":
        return ANSWERS["uncertain"]
    if cell not in _UNANSWERED:
        try:
            return _zero_or_one(row, "label")
        except ListenpostError as error:
            problems.append(f"{error}, or uncertain; the frame counts as unanswered")
    return ANSWERS[None]
