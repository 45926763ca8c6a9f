"""Campaigns made and answered through the real pages."""

import pytest

from listenpost_server.review.tables import Campaign, Task
from tests.server.messages import clip, recording, rows, run_next_job, send
from tests.support import beeps, write_audio

# For tests whose SQL another test runs on PostgreSQL too.
sqlite_only = pytest.mark.parametrize("study", ["sqlite"], indirect=True)


def has_call(task):
    """True of the clips from `send_clips`."""
    return task.start % 2 == 1


def truth(task):
    return "yes" if has_call(task) else "no"


def send_clips(study, count, of=None):
    send(study, *[clip(of or recording(), start=start, call=start % 2 == 1) for start in range(1, count + 1)])


def write_card(folder, names=("ridge_20240501T060000Z.wav", "ridge_20240502T220000Z.wav"), seconds=20):
    """Each has a beep of 0.3 s at 2 kHz, 2 s into every 5."""
    for seed, name in enumerate(names):
        write_audio(folder / name, beeps(seconds, at=range(2, seconds, 5), seed=seed))
    return folder


def add_archive(study, admin, folder):
    assert admin.post("/archives", data={"folder": str(folder)}).status_code == 303
    run_next_job(study)


def post(client, path, **fields):
    response = client.post(path, data=fields)
    assert response.status_code == 303, response.text
    return response.headers["location"]


def make_campaign(study, lead, is_open=True, **fields):
    home = post(lead, "/campaigns", **{"name": "Dawn", "targets": "beep", "source": "clips", **fields})
    run_next_job(study)
    if is_open:
        post(lead, f"{home}/open")
    return home.removeprefix("/campaigns/")


def campaign_row(study, campaign):
    return rows(study, Campaign, Campaign.id == campaign)[0]


def tasks_of(study, campaign):
    return {task.id: task for task in rows(study, Task, Task.campaign_id == campaign)}


def next_tasks(client, campaign=None, count=3):
    response = client.post("/api/tasks/next", json={"campaign": campaign, "count": count})
    return response.raise_for_status().json()["tasks"]


def answer(client, task, verdict=None, **fields):
    response = client.post(f"/api/tasks/{task['id']}/answer", json={"verdict": verdict, **fields})
    assert response.is_success, response.text
    return response


def work(study, client, campaign, judge=truth, most=1000):
    """Answers until no task is left. Returns the tasks as the person was given them."""
    tasks, given = tasks_of(study, campaign), []
    while len(given) < most and (taken := next_tasks(client, campaign, min(12, most - len(given)))):
        for task in taken:
            said = judge(tasks[task["id"]])
            answer(client, task, **{"verdict": said} if isinstance(said, str) else said)
        given += taken
    return given


def keep(lead, campaign, task, use, **fields):
    post(lead, f"/campaigns/{campaign}/examples", task=task["id"], author=lead.person.id, use=use, **fields)
