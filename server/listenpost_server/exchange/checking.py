"""Other programs' detections, as tasks in a campaign. They never become labels by themselves."""

from collections import Counter
from collections.abc import Callable
from statistics import median

from sqlalchemy import select

from listenpost_proto.base import derive_id
from listenpost_proto.card import FrontEnd
from listenpost_proto.label_files import Entry

from ..archives.stretches import Stretch, cut_stretches
from ..database.base import insert_all_new
from ..results.tables import ClipRow
from ..review.campaigns import create_campaign
from ..review.media import view_of
from ..review.tables import Campaign
from ..review.tasks import add_questions
from ..study import Study
from .recordings import Known
from .tables import Import, ImportedDetection

# The reason of their clips.
REASON = "check"
_SHORTEST_S, _LONGEST_S = 0.05, 60.0
_BIRDNET_TOP_HZ = 15000.0


def best(detections: list[Entry], least_score: float, most: int) -> list[Entry]:
    """The highest scores of each target. Those with none are drawn evenly, and the same each time."""
    ranked = sorted(detections, key=lambda x: (-(x.score or 0), derive_id(x.file, str(x.start))))
    taken: Counter[str] = Counter()
    chosen = {}
    for entry in ranked:
        key = (entry.file, entry.channel, entry.target, entry.start, entry.end)
        if (
            key not in chosen
            and taken[entry.target] < most
            and (entry.score is None or entry.score >= least_score)
        ):
            chosen[key] = entry
            taken[entry.target] += 1
    return list(chosen.values())


def store_detections(
    study: Study,
    key: str,
    detections: list[Entry],
    recordings: dict[str, Known],
    on_progress: Callable[[float], None],
) -> tuple[int, int, Counter[str]]:
    """How many tasks are new, how many detections were known, and why others have no clip."""
    wanted = {(_stretch(entry, recordings[entry.file]), entry.target): entry for entry in detections}
    with study.read() as session:
        row = ImportedDetection
        query = select(row.recording_id, row.channel, row.start, row.end, row.target)
        known = {(Stretch(*one[:4]), one.target) for one in session.execute(query)}
    new = {at: entry for at, entry in wanted.items() if at not in known}
    if not new:
        return 0, len(wanted), Counter()
    view, context_s = _view(new, recordings)
    cuts = cut_stretches(
        study, {stretch for stretch, _ in new}, REASON, context_s, front_end=view, on_progress=on_progress
    )
    shown = {(stretch, target): entry for (stretch, target), entry in new.items() if stretch in cuts.clips}
    added = _add(study, key, view, shown, cuts.clips) if shown else 0
    return added, len(wanted) - len(new), Counter(cuts.failed[x] for x, _ in new if x in cuts.failed)


def _add(
    study: Study,
    key: str,
    view: FrontEnd,
    detections: dict[tuple[Stretch, str], Entry],
    clips: dict[Stretch, str],
) -> int:
    with study.write() as session:
        source = session.get_one(Import, key)
        if source.campaign_id is None:
            # Annotators see its name, so that must not be the file's, which may be a recording's.
            name = f"Detections imported on {source.created:%Y-%m-%d}"
            source.campaign_id = create_campaign(session, name, [], front_end=view.model_dump(mode="json")).id
        campaign = session.get_one(Campaign, source.campaign_id)
        campaign.targets = sorted({*campaign.targets, *(target for _, target in detections)})
        rows = [
            {"import_id": key, "campaign_id": campaign.id, "target": target, **vars(stretch)}
            | {"score": entry.score, "program": entry.origin}
            for (stretch, target), entry in detections.items()
        ]
        insert_all_new(session, ImportedDetection, rows)
        questions = [(session.get_one(ClipRow, clips[stretch]), target) for stretch, target in detections]
        return add_questions(session, campaign.id, questions)


def _stretch(entry: Entry, recording: Known) -> Stretch:
    length = min(max(entry.end - entry.start, _SHORTEST_S), _LONGEST_S)
    end = min(entry.start + length, recording.facts.duration_s)
    return Stretch(recording.id, entry.channel, entry.start, round(end, 6))


def _view(new: dict[tuple[Stretch, str], Entry], recordings: dict[str, Known]) -> tuple[FrontEnd, float]:
    """A spectrogram for all of them, and the context on each side."""
    seconds = max(median(stretch.end - stretch.start for stretch, _ in new), 0.5)
    nyquist = max(recordings[stretch.recording_id].facts.sample_rate for stretch, _ in new) / 2
    high_hz = max(
        1.25 * (x.high_hz or (_BIRDNET_TOP_HZ if x.origin == "birdnet" else nyquist)) for x in new.values()
    )
    return view_of(seconds, (0.0, min(high_hz, nyquist)), None, is_long=False), min(seconds / 2, 5)
