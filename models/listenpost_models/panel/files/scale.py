"""What kind of labels a table holds, which decides how they are compared and merged."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from listenpost_proto.tables import to_number

from ..alpha import Level
from ..ratings import NO, UNCERTAIN, VERDICTS, YES

_WORDS = {
    word: value
    for value, words in {
        NO: ("no", "n", "false", "absent", "negative", "not target", 0.0),
        UNCERTAIN: ("uncertain", "unsure", "not sure", "maybe", "?", 0.5),
        YES: ("yes", "y", "true", "present", "positive", "target", 1.0),
    }.items()
    for word in words
}
_ONE_TO_THREE: dict[str | float, int] = {1.0: NO, 2.0: UNCERTAIN, 3.0: YES}
_BLANKS = {"na", "n/a", "#n/a", "nan", "null", "-", "."}


@dataclass(frozen=True)
class Scale:
    kind: Literal["two-way", "three-way", "numbers", "names"]
    # A label for each value, as the file spells it.
    labels: tuple[str, ...]
    # The value of each spelling. One that is not here stands for no answer.
    values: Mapping[str, int]
    positions: tuple[float, ...] | None = None

    @property
    def is_verdicts(self) -> bool:
        return self.kind in ("two-way", "three-way")

    @property
    def level(self) -> Level:
        """Whole numbers may be codes of classes, so nothing is assumed of their order."""
        if self.kind == "three-way":
            return "ordinal"
        return "interval" if any(position % 1 for position in self.positions or ()) else "nominal"

    @property
    def description(self) -> str:
        if self.is_verdicts:
            used = sorted(set(self.values.values()))
            meanings = [(self.labels[value], VERDICTS[value]) for value in used]
            return ", ".join(label if label == word else f"{label} = {word}" for label, word in meanings)
        order = "in no order" if self.level == "nominal" else "on a scale"
        return f"{len(self.labels)} {self.kind} {order}"


def fold(name: str) -> str:
    """Neither case, the width of letters nor a full stop at the end tells two names apart."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".") or name


def slips(spellings: Counter[str]) -> set[str]:
    """Words that occur once among what are otherwise verdicts or numbers, and would turn all into names."""
    odd = {x for x in spellings if isinstance(key := _key(x), str) and key not in {*_WORDS, *_BLANKS}}
    are_rare = all(spellings[text] == 1 for text in odd) and 20 * len(odd) <= spellings.total()
    return odd if are_rare else set()


def verdict_scale(is_three_way: bool) -> Scale:
    values = {str(word): value for value, word in enumerate(VERDICTS) if is_three_way or value != UNCERTAIN}
    return Scale("three-way" if is_three_way else "two-way", VERDICTS, values)


def scale_of(spellings: Counter[str]) -> Scale:
    """Case does not matter. NA is no answer among verdicts and numbers, and a name among names."""
    common_first = sorted(spellings, key=lambda text: (-spellings[text], text))
    keys = {text: _key(text) for text in common_first if fold(text) not in _BLANKS}
    distinct = set(keys.values())
    if distinct <= _WORDS.keys() or (3.0 in distinct and distinct <= _ONE_TO_THREE.keys()):
        meaning = _ONE_TO_THREE if 3.0 in distinct else _WORDS
        values = {text: meaning[key] for text, key in keys.items()}
        is_numeric = all(isinstance(key, float) for key in distinct)
        usual = ("1", "2", "3") if meaning is _ONE_TO_THREE else ("0", "0.5", "1") if is_numeric else VERDICTS
        is_three_way = meaning is _ONE_TO_THREE or UNCERTAIN in values.values()
        labels = tuple(usual) if is_numeric else _spelt(values, usual)
        return Scale("three-way" if is_three_way else "two-way", labels, values)
    numbers = sorted(key for key in distinct if isinstance(key, float))
    if len(numbers) == len(distinct):
        place = {number: value for value, number in enumerate(numbers)}
        values = {text: place[float(key)] for text, key in keys.items()}
        return Scale("numbers", tuple(f"{x:.15g}" for x in numbers), values, tuple(numbers))
    names = {name: value for value, name in enumerate(sorted({fold(text) for text in spellings}))}
    values = {text: names[fold(text)] for text in common_first}
    return Scale("names", _spelt(values, tuple(names)), values)


def _key(text: str) -> str | float:
    number = to_number(fold(text))
    return fold(text) if number is None else number


def _spelt(values: Mapping[str, int], usual: tuple[str, ...]) -> tuple[str, ...]:
    first = {value: text for text, value in reversed(list(values.items()))}
    return tuple(first.get(value, text) for value, text in enumerate(usual))
