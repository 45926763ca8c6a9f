"""A label file that is a random sample of frames, each with a weight."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from listenpost_proto.base import Verdict
from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import Entry
from listenpost_proto.label_files.learning import some
from listenpost_proto.tables import column_key, to_number

from ..panel.files.reading import purpose_of
from .units import Judged


def _weight(row: Entry) -> str:
    return next((cell for name, cell in row.extras if column_key(name) == "weight"), "")


def has_weights(rows: list[Entry]) -> bool:
    cells = set(map(_weight, rows)) - {""}
    commas = {cell for cell in cells if "," in cell}
    if commas and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise ListenpostError(
            f'The weight "{min(commas)}" can be read in two ways. Write it without a comma.'
        )
    return bool(cells)


def judged_frames(rows: list[Entry], expert: str | None) -> Iterator[Judged]:
    """A settlement or a row with no annotator decides, then the expert, and else the majority."""
    frames = defaultdict(list)
    for row in rows:
        if row.kind == "label":
            frames[row.target, row.channel, row.start, row.end].append(row)
    for frame, said in frames.items():
        weights = {to_number(_weight(row)) or 0 for row in said}
        if len(weights) > 1 or min(weights) <= 0:
            raise ListenpostError(
                f"{said[0].file}, {frame[2]:g}-{frame[3]:g} s: in a sample, each frame needs one weight "
                "above 0, the number of frames that it stands for. "
                f"This has: {some([repr(_weight(x)) for x in said])}."
            )
        answers = {x.annotator: x.verdict for x in said if x.annotator and purpose_of(x) != "ruling"}
        deciding = [x.verdict for x in said if purpose_of(x) == "ruling" or not x.annotator]
        deciding = deciding or ([answers[expert]] if expert in answers else list(answers.values()))
        [(commonest, votes)] = Counter(deciding).most_common(1)
        verdict: Verdict = commonest if 2 * votes > len(deciding) else "uncertain"
        yield Judged(*frame, verdict, answers, min(weights))
