"""Making a campaign from its form, and changing its settings."""

import secrets
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..archives.stretches import recordings_of
from ..database.base import Json
from ..jobs.queue import enqueue
from ..people.roles import annotators, works_alone
from ..people.tables import Person
from ..results.tables import ClipRow, RecordingRow
from ..review.campaigns import INSTRUCTIONS, create_campaign
from ..review.media import view_of
from ..review.queue import give_back
from ..review.seats import lock_campaign, recount_tasks
from ..review.tables import Campaign, Member, Task
from .filling import clips_for, usual_view
from .forms import NewCampaign, Settings, Source

DEFAULT_SECONDS = {"clip": 3.0, "grid": 3.0, "boxes": 20.0}
# Up to this sample rate a recorder is after audible calls, which lie mostly under _AUDIBLE_TOP_HZ.
_AUDIBLE_RATE = 96_000
_AUDIBLE_TOP_HZ = 12_000
# A stretch is drawn and played in memory, for many people at once.
_MOST_SAMPLES = 15_000_000


def start_campaign(session: Session, lead: Person, form: NewCampaign) -> Campaign:
    """A draft, so that the lead can prepare examples first; but someone alone starts at once."""
    targets = form.target_names
    if form.source == "clips":
        found = clips_for(form, targets).with_only_columns(ClipRow.target).order_by(None).distinct()
        targets = targets or sorted(session.scalars(found))
    elif not targets:
        raise ListenpostError("Name at least one target: the sound that people should look for.")
    campaign = create_campaign(
        session,
        form.name,
        targets,
        way=form.way,
        in_time_order=form.in_time_order or form.way == "boxes",
        state="running" if works_alone(session) else "draft",
    )
    seconds, rate = _probe(session, campaign, form)
    if form.source != "clips" or form.high_hz or form.low_hz or form.window_ms:
        top_hz = rate / 2 if rate > _AUDIBLE_RATE else min(rate / 2, _AUDIBLE_TOP_HZ)
        if (form.high_hz or 0) > rate / 2:
            raise ListenpostError(f"These recordings hold sound up to {rate / 2:g} Hz only. Lower the band.")
        campaign.front_end = _view(campaign, form, seconds, top_hz)
    campaign.palette = form.palette
    _set_text_and_panel(session, campaign, form)
    ask_for_tasks(session, campaign, lead, form)
    return campaign


def ask_for_tasks(session: Session, campaign: Campaign, lead: Person, source: Source) -> None:
    """Queues the job, with the seed from which its draw can be repeated."""
    seconds, _ = _probe(session, campaign, source)
    if source.source != "clips" and usual_view(session, campaign) is None:
        raise ListenpostError("Stretches take the frame and band of this campaign's clips. Add those first.")
    fields = source.model_dump(mode="json", include=set(Source.model_fields)) | {"seconds": seconds}
    enqueue(session, "campaign", lead, campaign=campaign.id, source=fields, seed=secrets.randbits(31))


def _probe(session: Session, campaign: Campaign, source: Source) -> tuple[float, int]:
    """The length of the source's tasks and its highest sample rate. Refuses a source that is empty."""
    if source.archive is None or source.source == "clips":
        clip = session.scalar(clips_for(source, campaign.targets).limit(1))
        if clip is None or clip.frame_start is None or clip.frame_end is None:
            raise ListenpostError(
                "No clip from a detector fits that choice. Check the targets' spelling, "
                "or take stretches of an archive."
            )
        return clip.frame_end - clip.frame_start, clip.recording.sample_rate
    if not campaign.targets:
        raise ListenpostError("This campaign names no target, so it takes only clips from detectors.")
    recordings = recordings_of(source.archive).where(RecordingRow.channels >= source.channel)
    rate = session.scalar(recordings.with_only_columns(func.max(RecordingRow.sample_rate)).order_by(None))
    if rate is None:
        raise ListenpostError(f"That archive has no recording with a channel {source.channel} yet.")
    view = usual_view(session, campaign)
    seconds = source.seconds or (view.frame_s if view else DEFAULT_SECONDS[campaign.way])
    if seconds * rate > _MOST_SAMPLES:
        raise ListenpostError(
            f"At {rate:,} samples a second, a stretch may last {_MOST_SAMPLES // rate} seconds."
        )
    return seconds, rate


def is_view_fixed(session: Session, campaign: Campaign, lead: Person) -> bool:
    """Once anyone else has answered, a new picture would not be the same for everyone."""
    others = select(Member).filter_by(campaign_id=campaign.id).where(Member.person_id != lead.id)
    return session.scalar(others.where(Member.answers > 0).limit(1)) is not None


def change_settings(session: Session, campaign_id: str, lead: Person, form: Settings) -> None:
    campaign = lock_campaign(session, campaign_id)
    if {"low_hz", "high_hz", "window_ms", "palette"} & form.model_fields_set:
        view = _changed_view(session, campaign, form)
        if (view, form.palette) != (campaign.front_end, campaign.palette) and is_view_fixed(
            session, campaign, lead
        ):
            raise ListenpostError("Others have answered already, so the spectrogram must stay as it is.")
        campaign.front_end, campaign.palette = view, form.palette
    if _set_text_and_panel(session, campaign, form):
        give_back(session, campaign.id)
        recount_tasks(session, campaign.id)


def _changed_view(session: Session, campaign: Campaign, form: Settings) -> Json | None:
    if campaign.front_end:
        old = FrontEnd.model_validate(campaign.front_end)
        return _view(campaign, form, old.frame_s, old.high_hz)
    if (form.low_hz or form.window_ms) and not form.high_hz:
        raise ListenpostError("Give the top of the band too, or leave all to each clip's detector.")
    seconds = session.scalar(select(Task.end - Task.start).filter_by(campaign_id=campaign.id).limit(1))
    return _view(campaign, form, seconds, form.high_hz) if form.high_hz and seconds else None


def _view(campaign: Campaign, form: Settings, seconds: float, top_hz: float) -> Json:
    band = form.low_hz or 0, form.high_hz or top_hz
    window_s = form.window_ms and round(form.window_ms / 1000, 9)
    return view_of(seconds, band, window_s, is_long=campaign.way == "boxes").model_dump(mode="json")


def _set_text_and_panel(session: Session, campaign: Campaign, form: Settings) -> bool:
    """Returns whether tasks now need other numbers of people."""
    campaign.name, campaign.box_holds = form.name, form.box_holds
    campaign.instructions = form.instructions or INSTRUCTIONS[campaign.way]
    if form.panel_size is None:
        return False
    if form.reference_id not in (None, campaign.reference_id, *(one.id for one in annotators(session))):
        raise ListenpostError("The expert must be someone who may answer tasks.")
    campaign.check_share, campaign.consensus_method = form.check_percent / 100, form.consensus_method
    seats: dict[str, Any] = {
        "panel_size": form.panel_size,
        # Boxes are no votes that could be counted as they come.
        "stops_early": form.stops_early and campaign.way != "boxes",
        "fixed_share": form.fixed_percent / 100,
        "second_pass_share": form.second_pass_percent / 100,
        "reference_id": form.reference_id,
    }
    changed = {name: value for name, value in seats.items() if getattr(campaign, name) != value}
    for name, value in changed.items():
        setattr(campaign, name, value)
    return bool(changed)
