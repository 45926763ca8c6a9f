"""Once round the loop: train, listen, send, review, retrain, update."""

import secrets
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from listenpost_models.comparison import Evidence, compare_detectors
from listenpost_models.folders import label_recordings
from listenpost_proto.errors import ListenpostError
from listenpost_proto.settings import DeviceSettings
from listenpost_server.database.base import now
from listenpost_server.fleet.releases import current_release, publish
from listenpost_server.fleet.tables import Device
from listenpost_server.jobs.queue import IS_ACTIVE, enqueue
from listenpost_server.jobs.tables import Job
from listenpost_server.people.logins import add_person
from listenpost_server.results.tables import ClipRow, DetectionRow, Run
from listenpost_server.review import tasks
from listenpost_server.review.tables import Campaign, Task
from listenpost_server.training import gate
from listenpost_server.training.batches import freeze_batch
from listenpost_server.training.detectors import open_detector
from listenpost_server.training.tables import DetectorRow
from listenpost_server.training.uploads import upload_folder

from ..training import train
from .field import RECORDING_S, Field
from .soundscape import BAND, FRAME_S, HOW_TO_TELL, TARGET
from .stage import Stage

_SITES = ("ridge", "marsh")
# Half the usual, which these simple calls allow. Retraining takes as many.
_STEPS = 400
# Nobody wants to wait hours for a day to close, or five minutes for a heartbeat.
_SETTINGS = DeviceSettings(day_closes_after_s=1, heartbeat_s=1, audit_clips=2)


class Story:
    def __init__(self, stage: Stage, say: Callable[[str], None]) -> None:
        self._stage, self._study, self._say = stage, stage.study, say
        self._field = Field()
        self._recordings = 0
        with self._study.write() as session:
            self._lead = add_person(session, "Simulated lead", "lead", simulated=True)
            self._annotator = add_person(session, "Simulated annotator", "annotator", simulated=True)

    def tell(self) -> str:
        """Returns each detector's score on fresh audio, as a small table."""
        self._say("1/6 Starting a server and two devices. All audio is synthesised.")
        self._stage.start_server()
        cards = {site: self._stage.start_agent(site) for site in _SITES}

        self._say(f"2/6 Training a first detector on ten clear calls of the {TARGET}.")
        first = self._train_first()

        self._say("3/6 The devices listen to three mornings each, where other birds sound much like it.")
        self._say(f"    {self._listen(cards, days=(2, 3, 4))}")

        self._say("4/6 A simulated annotator answers the tasks from the known truth.")
        self._say(f"    {self._annotate()}")

        self._say("5/6 Retraining on the answers, and comparing on audio that neither detector has heard.")
        self._say(f"    {self._run_job('train', batch=freeze_batch(self._study))}")
        second = self._newest_detector()

        self._say(f"6/6 {self._release_if_better(second)}")
        self._listen(cards, days=(5,))
        return self._score_on_fresh_audio(first, second)

    def _train_first(self) -> DetectorRow:
        folder = self._stage.folder / "examples"
        examples = [self._field.record(folder / "audio", "garden", 1, calls=10, easy=True)]
        labels = self._field.write_labels(folder / "labels" / "labels.csv", examples)
        model = self._stage.folder / "first.onnx"
        train(examples, labels, model, frame=FRAME_S, band=BAND, recipe="quick", steps=_STEPS)
        (folder / "detector").mkdir()
        shutil.copy(model, folder / "detector")
        self._upload(folder, "train")

        folder = self._stage.folder / "test"
        held_out = [self._field.record(folder / "audio", "reedbed", day, calls=20) for day in (1, 2)]
        self._field.write_labels(folder / "labels" / "labels.csv", held_out)
        self._upload(folder, "test")

        first = self._newest_detector()
        with self._study.write() as session:
            publish(self._study, session, first, self._lead, _SETTINGS)
        self._wait_for_devices()
        return first

    def _upload(self, folder: Path, side: str) -> None:
        upload = secrets.token_hex(16)
        shutil.copytree(folder, upload_folder(self._study, upload))
        self._run_job("upload", upload=upload, side=side, all_reviewed=True)

    def _listen(self, cards: dict[str, Path], days: tuple[int, ...]) -> str:
        for day in days:
            for site, card in cards.items():
                self._field.record(card, site, day, calls=8)
                self._recordings += 1
        # A day's audit clips are the last to leave.
        days_sent = select(func.count(ClipRow.audit_pool.distinct())).where(ClipRow.reason == "audit")
        self._stage.wait_for("the devices' clips", lambda: self._value(days_sent) == self._recordings)
        self._wait_for_devices()
        detections = self._value(select(func.count(DetectionRow.id)).join(Run).where(Run.is_current))
        clips = self._value(select(func.count()).where(ClipRow.reason != "upload"))
        minutes = self._recordings * RECORDING_S // 60
        return f"From {minutes} minutes they sent {detections} detections and {clips} clips over MQTT."

    def _annotate(self) -> str:
        verdicts: Counter[str] = Counter()
        with self._study.write() as session:
            campaign = session.get_one(Campaign, tasks.DEVICES_CAMPAIGN)
            campaign.instructions = f"{HOW_TO_TELL} {campaign.instructions}"
            for task in session.scalars(select(Task).filter_by(is_open=True)).all():
                verdict = self._field.judge(task.clip.recording.name, (task.start, task.end))
                tasks.answer(session, task, self._annotator, verdict)
                verdicts[verdict] += 1
        return f"{verdicts['yes']} yes, {verdicts['uncertain']} uncertain, {verdicts['no']} no."

    def _release_if_better(self, candidate: DetectorRow) -> str:
        try:
            gate.release_detector(self._study, candidate.id, self._lead)
        except ListenpostError:
            return f"Detector {candidate.number} is not shown to be better, so the devices keep the first."
        self._wait_for_devices()
        return f"Released detector {candidate.number}. Both devices verified it and swapped it in."

    def _score_on_fresh_audio(self, first: DetectorRow, second: DetectorRow) -> str:
        folder = self._stage.folder / "fresh"
        fresh = [self._field.record(folder, "lakeside", day, calls=20) for day in (6, 7, 8)]
        material = label_recordings(fresh, [self._field.write_labels(folder / "labels.csv", fresh)]).material
        detectors = open_detector(self._study, first), open_detector(self._study, second)
        figures = compare_detectors(*detectors, map(Evidence, material))[TARGET]
        return (
            f"Average precision (1 is best) on fresh synthesised audio with {figures.calls} calls:\n"
            f"  detector {first.number}, from ten calls:           {figures.current:.2f}\n"
            f"  detector {second.number}, with simulated answers:   {figures.candidate:.2f}"
        )

    def _run_job(self, kind: str, **arguments: object) -> str:
        with self._study.write() as session:
            number = enqueue(session, kind, self._lead, **arguments).id
        finished = select(Job).filter_by(id=number).where(~IS_ACTIVE)
        job: Job = self._stage.wait_for(f"the job to {kind}", lambda: self._value(finished))
        if job.state == "failed":
            raise ListenpostError(job.message)
        return job.message

    def _wait_for_devices(self) -> None:
        """Until each has said, from now on, that it runs the current release and has nothing left to send."""
        since = now()

        def all_caught_up() -> bool:
            with self._study.read() as session:
                release = current_release(session)
                return all(
                    device.heartbeat
                    and release
                    and device.last_seen
                    and device.last_seen > since
                    and (device.heartbeat.release, device.heartbeat.outbox_messages) == (release.sequence, 0)
                    for device in session.scalars(select(Device))
                )

        self._stage.wait_for("the devices", all_caught_up)

    def _newest_detector(self) -> DetectorRow:
        newest: DetectorRow = self._value(select(DetectorRow).order_by(DetectorRow.number.desc()).limit(1))
        return newest

    def _value(self, query: Any) -> Any:
        with self._study.read() as session:
            return session.scalar(query)
