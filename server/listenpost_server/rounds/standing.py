"""Where the loop stands, and from that the one thing to do next."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.learning.stopping import Advice, advise

from ..archives.tables import Archive
from ..fleet.releases import current_release
from ..fleet.rollouts import open_rollouts
from ..fleet.tables import Device
from ..jobs.queue import IS_ACTIVE
from ..jobs.tables import Job
from ..training import gate
from ..training.detectors import all_detectors
from ..training.material import count_calls, count_labels
from ..training.tables import DetectorRow
from .curve import Curve, read_curve
from .learning import new_labels
from .listening import ARCHIVE_RECORDINGS, device_clips
from .options import Options, read_options
from .picking import labels_left
from .tables import AWAITING_LEAD, Round

# With fewer, a search finds calls faster than a detector would.
ENOUGH_CALLS = 5
_OWN_JOBS = ("learn", "train", "round", "curve")


@dataclass(frozen=True)
class Standing:
    options: Options
    archives: Sequence[Archive]
    has_devices: bool
    # By target: the yeses on the training side.
    calls: dict[str, int]
    # The newest, and what holds of it.
    detector: DetectorRow | None
    is_released: bool
    needs_overrule: bool
    new_labels: int
    has_pool: bool
    # Newest first.
    rounds: Sequence[Round]
    to_review: Round | None
    labels_left: int | None
    job: Job | None
    curve: Curve

    @property
    def to_rescan(self) -> list[Archive]:
        return [one for one in self.archives if self.detector and one.detector_id != self.detector.id]

    @property
    def next_round(self) -> int:
        return 1 + sum(one.campaign is not None for one in self.rounds)

    @property
    def last_round(self) -> Round | None:
        """Only if the newest detector picked it."""
        is_current = self.rounds and self.detector and self.rounds[0].detector_id == self.detector.id
        return self.rounds[0] if is_current else None

    @property
    def advice(self) -> Advice:
        last = self.last_round
        ran_out = last and last.is_picked and last.heard_all and last.campaign is None
        return advise({} if self.curve.is_behind else self.curve.series, self.labels_left, not ran_out)

    @property
    def step(self) -> str:
        """The page has a text and a button for each."""
        if self.job and self.job.is_active:
            return "wait"
        if self.detector is None:
            return self._first_step()
        if self.rounds and self.rounds[0].is_open:
            return "label"
        if self.to_review:
            return "review"
        is_round_done = any(x.campaign and x.detector_id == self.detector.id for x in self.rounds)
        if self.new_labels >= (1 if is_round_done else self.options.round_size):
            return "retrain"
        if self.curve.is_behind:
            return "measure"
        if self.has_pool and self.advice.verdict != "stop":
            return "round"
        if not self.is_released:
            return "release"
        if self.to_rescan:
            return "rescan"
        if self.advice.verdict == "stop":
            return "done"
        return "clips" if self.has_devices else "source"

    def _first_step(self) -> str:
        if self.calls and max(self.calls.values()) >= ENOUGH_CALLS:
            return "first"
        return "find" if self.archives or self.has_devices or self.calls else "source"


def read_standing(session: Session) -> Standing:
    options, release = read_options(session), current_release(session)
    detector = next(iter(all_detectors(session)), None)
    rounds = session.scalars(select(Round).order_by(Round.id.desc())).all()
    awaiting = set(session.scalars(AWAITING_LEAD))
    out = {one.detector_id for one in open_rollouts(session)} | {release and release.detector_id}
    is_released = bool(detector and detector.id in out)
    archives = session.scalars(select(Archive).order_by(Archive.id)).all()
    has_recordings = bool(archives) and session.scalar(ARCHIVE_RECORDINGS.limit(1)) is not None
    labels = count_labels(session)
    return Standing(
        options=options,
        archives=archives,
        has_devices=session.scalar(select(Device.id).limit(1)) is not None,
        calls=count_calls(session),
        detector=detector,
        is_released=is_released,
        needs_overrule=bool(detector and not is_released and needs_overrule(session, detector)),
        new_labels=new_labels(session, detector, labels["train"]) if detector else 0,
        has_pool=has_recordings or bool(detector and session.scalar(device_clips(detector.card).limit(1))),
        rounds=rounds,
        to_review=next((one for one in reversed(rounds) if one.campaign_id in awaiting), None),
        labels_left=labels_left(session, options),
        job=_latest_job(session, has_recordings),
        curve=read_curve(session, labels["test"]),
    )


def needs_overrule(session: Session, detector: DetectorRow) -> bool:
    release = current_release(session)
    if release is None or release.detector_id == detector.id:
        return False
    return not gate.passes(gate.latest_comparison(session, detector, release))


def _latest_job(session: Session, has_recordings: bool) -> Job | None:
    """One that is under way, else the last. A scan holds the loop up only while there is nothing to hear."""
    kinds = _OWN_JOBS if has_recordings else (*_OWN_JOBS, "archive")
    return session.scalar(
        select(Job).where(Job.kind.in_(kinds)).order_by(IS_ACTIVE.desc(), Job.id.desc()).limit(1)
    )
