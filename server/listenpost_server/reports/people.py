"""What each person said of a target, on the clips that hold its audio."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from listenpost_models.material import LabelledAudio
from listenpost_models.panel.ratings import VERDICTS
from listenpost_proto.base import Verdict
from listenpost_proto.label_files import Entry
from listenpost_proto.labels import ReviewedSpan

from ..agreement.answers import EXCLUDED, Answers, read_answers
from ..database.portions import portions
from ..exchange.entries import stored_entries
from ..people.tables import Person
from ..results.tables import ClipRow

# A target, a channel, and a start and end in the recording.
Frame = tuple[str, int, float, float]
Verdicts = dict[str, Verdict]


@dataclass
class Said:
    """By people's names. Excluded annotators are not here, nor tasks that could stop early."""

    # For the clip of each of the campaigns' tasks, the answers on its frames.
    clips: dict[str, dict[Frame, Verdicts]] = field(default_factory=lambda: defaultdict(dict))
    # Boxes and reviewed spans, by recording.
    entries: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))

    def answers(self, clip: ClipRow) -> dict[Frame, Verdicts]:
        """In the clip's own time."""
        return {_in_clip(clip, frame): said for frame, said in self.clips.get(clip.id, {}).items()}

    def marks(self, clip: ClipRow, audio: LabelledAudio) -> dict[str, LabelledAudio]:
        """Each person's boxes and reviewed spans, in the clip's own time."""
        inside = defaultdict(list)
        for entry in self.entries.get(clip.recording_id, ()):
            if entry.start < clip.end and clip.start < entry.end and clip.channel in (None, entry.channel):
                _, channel, start, end = _in_clip(clip, (entry.target, entry.channel, entry.start, entry.end))
                inside[entry.annotator].append(entry._replace(channel=channel, start=start, end=end))
        return {
            name: replace(
                audio,
                labels=tuple(x.label() for x in own if x.kind == "label"),
                reviewed=tuple(
                    ReviewedSpan(target=x.target, start=x.start, end=x.end, channel=x.channel)
                    for x in own
                    if x.kind == "reviewed" or x.verdict == "no"
                ),
            )
            for name, own in inside.items()
        }


def add_answers(said: Said, session: Session, target: str, campaign_id: str = "") -> None:
    """Of one campaign, or of all."""
    names = {person.id: person.name for person in session.scalars(select(Person))}
    for answers in read_answers(session, campaign_id=campaign_id, target=target):
        _add_campaign(said, answers, names)


def add_imports(said: Said, session: Session, target: str, recordings: Collection[str]) -> None:
    """An upload's labels may be several people's merged, so they count as nobody's own."""
    for some in portions(sorted(recordings)):
        for recording, entries in stored_entries(session, some, None).items():
            said.entries[recording] += [x for x in entries if x.target == target and x.origin != "upload"]


def get_clips(session: Session, clips: Iterable[str]) -> dict[str, ClipRow]:
    query = select(ClipRow).options(joinedload(ClipRow.recording))
    return {
        clip.id: clip
        for some in portions(set(clips))
        for clip in session.scalars(query.where(ClipRow.id.in_(some)))
    }


def has_simulated(session: Session, names: Collection[str]) -> bool:
    return any(name in names for name in session.scalars(select(Person.name).filter_by(simulated=True)))


def _in_clip(clip: ClipRow, frame: Frame) -> Frame:
    """A clip holds one channel, unless it is a whole recording."""
    start, end = (round(min(max(time, clip.start), clip.end) - clip.start, 6) for time in frame[2:])
    return frame[0], frame[1] if clip.channel is None else 0, start, end


def _add_campaign(said: Said, answers: Answers, names: Mapping[int, str]) -> None:
    given, finished = answers.given.where(answers.capacity != EXCLUDED), {}
    for unit, person, value in zip(
        *(x.tolist() for x in (given.unit, given.annotator, given.value)), strict=True
    ):
        task, name = answers.tasks[unit], names[answers.people[person]]
        if not task.is_fixed_panel:
            continue
        frames = said.clips[task.clip_id]
        if answers.is_boxes:
            whole = Entry(task.recording_id, task.start, task.end, target=answers.target, kind="reviewed")
            finished[unit, person] = whole._replace(channel=task.channel, annotator=name)
            said.entries[task.recording_id].append(finished[unit, person])
        else:
            frame = answers.target, task.channel, task.start, task.end
            frames.setdefault(frame, {})[name] = VERDICTS[value]
    for box in answers.boxes:
        if span := finished.get((box.stretch, box.annotator)):
            label = span._replace(kind="label", verdict=VERDICTS[box.value], start=box.start, end=box.end)
            said.entries[span.file].append(label._replace(low_hz=box.low_hz, high_hz=box.high_hz))
