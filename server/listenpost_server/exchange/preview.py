"""What an import understood, as its page shows it before anything is stored."""

from collections import Counter
from itertools import islice

from sqlalchemy import select, update

from listenpost_proto import spans
from listenpost_proto.base import Record
from listenpost_proto.label_files import reviewed_audio
from listenpost_proto.label_files.learning import is_scored

from ..people.logins import as_login
from ..people.tables import Person
from ..study import Study
from .tables import Import
from .understanding import Reading, Understood, understand

LISTED = 100
# The form that chooses among them must stay within the size of a request.
MOST_TARGETS = 250


class Listing(Record):
    """The first few rows of a table, and how many there are."""

    count: int
    rows: list[list[str | int]]


class Preview(Record):
    # Name, format, rows and label column.
    files: Listing
    problems: Listing
    # Name, labels and detections.
    targets: Listing
    # Name, labels, and whether someone of that name is here.
    annotators: Listing
    # Name and rows; name and why.
    matched: Listing
    unmatched: Listing
    rows: int
    labels: int
    detections: int
    uncertain: int
    unnamed: int
    anonymous: int
    scored: int
    outside: int
    held_out: int
    reviewed_s: float
    # Whether the files list reviewed spans, rather than imply whole recordings.
    lists_reviewed: bool
    columns: list[str]
    # Whether there is one file, and only its name says which recording it is about.
    names_no_recording: bool


def make_preview(study: Study, key: str) -> None:
    with study.read() as session:
        reading = Reading.model_validate(session.get_one(Import, key).reading)
        logins = set(session.scalars(select(Person.login)))
    preview = _summarise(understand(study, key, reading), logins)
    with study.write() as session:
        session.execute(update(Import).filter_by(id=key).values(preview=preview.model_dump()))


def _summarise(found: Understood, logins: set[str]) -> Preview:
    entries = [entry for rows in found.rows.values() for entry in rows]
    labels = [entry for entry in entries if entry.kind == "label"]
    counts = Counter((entry.target, entry.kind) for entry in entries if entry.target)
    targets = Counter(entry.target for entry in entries if entry.target)
    annotators = Counter(entry.annotator for entry in labels if entry.annotator)
    reviewed = {key: reviewed_audio(rows) for key, rows in found.rows.items()}
    columns = (name for x in found.files for name in x.other_columns)
    return Preview(
        files=_listing([[x.name, x.format, len(x.entries), x.label_column] for x in found.files]),
        problems=_listing([[problem] for file in found.files for problem in file.problems]),
        targets=_listing(
            [[name, counts[name, "label"], counts[name, "detection"]] for name, _ in targets.most_common()],
            MOST_TARGETS,
        ),
        annotators=_listing(
            [[x, count, int(as_login(x) in logins)] for x, count in annotators.most_common()]
        ),
        matched=_listing([[found.names[key], len(rows)] for key, rows in found.rows.items()]),
        unmatched=_listing([[name, why] for name, why in found.unmatched.items()]),
        rows=sum(len(file.entries) for file in found.files),
        labels=len(labels),
        detections=sum(entry.kind == "detection" for entry in entries),
        uncertain=sum(entry.verdict == "uncertain" for entry in labels),
        unnamed=sum(not entry.target for entry in labels),
        anonymous=sum(not entry.annotator for entry in entries if entry.kind != "detection"),
        scored=sum(is_scored(entry) for file in found.files for entry in file.entries),
        outside=found.outside,
        held_out=sum(recording.is_held_out for recording in found.recordings.values()),
        reviewed_s=sum(
            spans.duration((x.start, min(x.end, found.recordings[key].facts.duration_s)) for x in done)
            for key, done in reviewed.items()
        ),
        lists_reviewed=any(not entry.exhaustive for done in reviewed.values() for entry in done),
        columns=list(islice(dict.fromkeys(columns), LISTED)),
        names_no_recording=len(found.files) == 1 and bool(found.files[0].recording),
    )


def _listing(rows: list[list[str | int]], most: int = LISTED) -> Listing:
    # PostgreSQL cannot store NUL, and a damaged file may have one anywhere.
    shown = [[x.replace("\0", "")[:500] if isinstance(x, str) else x for x in row] for row in rows[:most]]
    return Listing(count=len(rows), rows=shown)
