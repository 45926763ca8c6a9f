"""A campaign on clips from a device, answered by simulated annotators."""

from sqlalchemy import select

from listenpost_server.exchange.exporting import export_labels
from listenpost_server.people import logins
from listenpost_server.results.tables import ClipRow
from listenpost_server.review import tasks
from listenpost_server.review.answers import Answer
from listenpost_server.review.campaigns import create_campaign
from listenpost_server.review.tables import Task
from tests.server.messages import clip, rows, send

VERDICTS = {"y": "yes", "u": "uncertain", "n": "no"}


def box(start, end, target="beep", low_hz=1800):
    """Seconds from the start of the clip, whose task runs from 0.5 to 1.5."""
    return {"target": target, "start": start, "end": end, "low_hz": low_hz, "high_hz": 2200}


class Panel:
    """Has a task on each of the study's clips, after `clips` more have come, by recording and time."""

    def __init__(self, study, clips=0, targets=("beep",), expert=None, **settings):
        self.study, self.people = study, {}
        if clips:
            send(study, *[clip(start=5.0 * number) for number in range(1, clips + 1)])
        with study.write() as session:
            settings["reference_id"] = expert and self._person(session, expert).id
            self.id = create_campaign(session, "Beeps", targets, **settings).id
            tasks.add_tasks(
                session, self.id, session.scalars(select(ClipRow).filter(ClipRow.reason != "upload"))
            )
        found = rows(study, Task, Task.campaign_id == self.id)
        self.tasks = [task.id for task in sorted(found, key=lambda task: (task.recording_id, task.start))]

    def _person(self, session, name):
        known = logins.find_person(session, name)
        self.people[name] = known or logins.add_person(session, name, "annotator", simulated=True)
        return self.people[name]

    def answer(self, name, answers):
        """`answers` are by the task's place."""
        with self.study.write() as session:
            for place, answer in answers.items():
                tasks.answer(
                    session, session.get(Task, self.tasks[place]), self._person(session, name), answer
                )

    def say(self, votes):
        """For each name, a letter for each task, or a dot for no answer."""
        for name, letters in votes.items():
            self.answer(name, {place: VERDICTS[x] for place, x in enumerate(letters) if x != "."})

    def draw(self, name, place, *boxes):
        self.answer(name, {place: Answer(boxes=boxes)})

    def export(self, folder):
        (folder / "export.csv").write_bytes(
            b"".join(export_labels(self.study, "csv", self.id, False).content)
        )
        return folder / "export.csv"
