"""The files that a training leaves: the detector and, beside it, its verifier, report and labels to check."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from listenpost_edge.pipeline.verification import verifier_path
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably
from listenpost_proto.label_files.cells import csv_lines

from .doubts import Doubt
from .training import Outcome
from .training_report import write_report


class Outputs:
    """Making one checks that they can be written, before any time is spent."""

    def __init__(self, detector: Path) -> None:
        if detector.name in ("-", "") or detector.is_dir():
            raise ListenpostError(
                f"Cannot write a detector to {detector}. Name a file, such as detector.onnx."
            )
        self.detector = detector
        self.verifier = verifier_path(detector)
        self.report = detector.with_suffix(".report.html")
        self.doubts = detector.with_suffix(".doubts.csv")
        with self._writing():
            detector.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=detector.parent).close()

    def write(self, outcome: Outcome, doubts: Sequence[Doubt]) -> None:
        """The networks first: they took minutes, and the rest takes a second."""
        with self._writing():
            if outcome.verifier:
                write_durably(self.verifier, outcome.verifier, private=False)
            write_durably(self.detector, outcome.detector, private=False)
            write_durably(self.doubts, _table(doubts).encode("utf-8-sig", "replace"), private=False)
            report = write_report(self.detector.name, outcome.card, outcome.held_out, doubts)
            write_durably(self.report, report.encode(errors="replace"), private=False)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ListenpostError(f"Cannot write {self.detector}: {error.strerror}") from None


def _table(doubts: Sequence[Doubt]) -> str:
    rows = [
        (str(x.file), x.channel + 1, x.start, x.end, x.target, x.labelled, round(x.score, 4)) for x in doubts
    ]
    return "".join(csv_lines([("file", "channel", "start", "end", "label", "labelled", "score"), *rows]))
