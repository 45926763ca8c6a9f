"""Labels as a download in any format, a few recordings at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from listenpost_models.majority import by_majority
from listenpost_proto import spans
from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import FORMATS, Entry, Facts, Layout
from listenpost_proto.label_files.learning import some
from listenpost_proto.label_files.writing import chunks, file_names, zipped

from ..agreement.consensus import Consensus, best_opinions, consensus
from ..database.portions import portions
from ..review.tables import Campaign, LabelRow, ReviewedSpanRow
from ..study import Study
from .entries import EXTRAS, consensus_entries, in_campaign, stored_entries
from .recordings import known_recordings, short_names
from .tables import ImportedDetection

_RECORDINGS_A_QUERY = 50
_FIELDS = ("low_hz", "channel", "kind", "verdict", "share", "score", "annotator", "campaign", "origin")
_MORE_FIELDS = ("labelled_at", "start_time", "end_time", "note", "exhaustive")


@dataclass(frozen=True)
class Download:
    suffix: str
    media_type: str
    content: Iterator[bytes]


def export_labels(study: Study, name: str, campaign_id: str, is_consensus: bool) -> Download:
    """Whatever can be refused is refused here, before the first byte. No `campaign_id` means all labels."""
    form = FORMATS[name]
    with study.read() as session:
        tables = LabelRow, ReviewedSpanRow
        having = [select(table.recording_id).where(*in_campaign(table, campaign_id)) for table in tables]
        ids = set(session.scalars(union(*having)))
        targets = set(
            session.scalars(union(*(select(x.target).where(*in_campaign(x, campaign_id)) for x in tables)))
        )
        known = known_recordings(session)
    names = {key: file for key, file in short_names(known).items() if key in ids}
    facts = {names[one.id]: one.facts for one in known.values() if one.id in ids}
    if name == "aplose" and (untimed := sorted(file for file in facts if not facts[file].start)):
        raise ListenpostError(
            f"APLOSE places labels by their time in UTC, which is not known for {some(untimed, 3)}. "
            "Give their archive a time zone, or choose another format or campaign."
        )
    layout = Layout((*_FIELDS, *_MORE_FIELDS), EXTRAS, facts)
    order = sorted(names, key=names.__getitem__)
    groups = (
        (names[key], [_timed(entry, names[key], facts[names[key]]) for entry in entries])
        for key, entries in _by_recording(study, order, campaign_id, is_consensus)
    )
    if not form.ending:
        rows = (entry for _, entries in groups for entry in entries if form.holds(entry))
        return Download(".csv", "text/csv; charset=utf-8", chunks(form.write(rows, layout)))
    paths = file_names(facts, form.ending)
    parts = (
        (paths[file], form.write(kept, layout))
        for file, entries in groups
        for is_whole in [_is_all_reviewed(entries, facts[file], targets)]
        for kept in [[entry._replace(exhaustive=is_whole) for entry in entries if form.holds(entry)]]
        # An empty file says that the recording holds no call.
        if kept or is_whole
    )
    return Download(".zip", "application/zip", zipped(parts))


def _by_recording(
    study: Study, order: list[str], campaign_id: str, is_consensus: bool
) -> Iterator[tuple[str, list[Entry]]]:
    """No session stays open while the download waits for its reader."""
    agreed: dict[str, list[Consensus]] = defaultdict(list)
    if is_consensus:
        with study.read() as session:
            for one in best_opinions(consensus(session, campaign_id=campaign_id)):
                agreed[one.recording_id].append(one)
    for ids in portions(order, _RECORDINGS_A_QUERY):
        with study.read() as session:
            if is_consensus:
                found = _agreed_entries(session, ids, agreed, with_others=not campaign_id)
            else:
                found = stored_entries(session, ids, campaign_id)
        yield from ((key, found[key]) for key in ids if found.get(key))


def _agreed_entries(
    session: Session, ids: list[str], agreed: dict[str, list[Consensus]], with_others: bool
) -> dict[str, list[Entry]]:
    """`with_others` adds what was uploaded or imported, which is in no campaign."""
    titles = {key: name or key for key, name in session.execute(select(Campaign.id, Campaign.name))}
    row = ImportedDetection
    query = select(row.recording_id, row.channel, row.target, row.start, row.end, row.score)
    scores = {one[:5]: one.score for one in session.execute(query.where(row.recording_id.in_(ids)))}
    others = stored_entries(session, ids, None) if with_others else {}
    return {
        key: by_majority(others.get(key, []))
        + [
            x
            for one in agreed[key]
            for x in consensus_entries(one, titles[one.campaign_id], scores.get(one[:5]))
        ]
        for key in ids
    }


def _timed(entry: Entry, file: str, facts: Facts) -> Entry:
    if facts.start is None:
        return entry._replace(file=file)
    start, end = (facts.start + timedelta(seconds=time) for time in (entry.start, entry.end))
    return entry._replace(file=file, start_time=start, end_time=end)


def _is_all_reviewed(entries: Iterable[Entry], facts: Facts, targets: set[str]) -> bool:
    done = defaultdict(list)
    channels = set()
    for entry in entries:
        channels.add(entry.channel)
        if entry.kind == "reviewed":
            done[entry.channel, entry.target].append((entry.start, entry.end))
    lengths = (spans.duration(done[channel, target]) for channel in channels for target in targets)
    return all(length > facts.duration_s - 0.001 for length in lengths)
