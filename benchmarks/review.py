"""Times the review page: from a key press to the next spectrogram, and answers from many people at once.

    python -m benchmarks.review [--tasks 1000000] [--people 50] [--pace 1] [--seconds 30] [--presses 60]

The server is a real process on SQLite. Each simulated annotator makes the page's requests: tasks twelve
ahead, each one's spectrogram, an answer every `pace` seconds on average, and the audio of one in five.
"""

import argparse
import http.client
import json
import random
import shutil
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sqlalchemy import text

from listenpost_server.people import logins
from listenpost_server.results.tables import ClipRow
from listenpost_server.review.campaigns import create_campaign
from listenpost_server.review.seats import recount_tasks
from listenpost_server.web.common import cookie_name
from tests.server.messages import clip, send
from tests.stack import Server

CLIPS = 800
AHEAD = 12
ARRIVING_S = 15
# Tasks share clips, as a million files would take hours to write; but more than the server's cache holds.
_FILL = """
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :tasks)
INSERT INTO tasks (id, campaign_id, clip_id, recording_id, channel, target, start, "end",
                   priority, lot, is_fixed_panel, wanted, is_open, created)
SELECT printf('%08x', i * (4294967296 / :tasks)) || lower(hex(randomblob(8))), :campaign, c.id,
       c.recording_id, i / :clips, c.target, c.frame_start, c.frame_end,
       1, abs(random() / 9.3e18), 1, 3, 1, c.created
FROM n CROSS JOIN numbered c ON c.rowid = 1 + i % :clips
"""
# After a frame's callbacks comes its paint, so a message posted from one arrives when it is drawn.
_WATCH_KEYS = """
window.waits = [];
addEventListener("keydown", ({ timeStamp }) => {
  const before = task.dataset.id;
  requestAnimationFrame(function look() {
    const image = document.querySelector("#clip-view img");
    const isShown = !task.hidden && task.dataset.id !== before && image.complete && image.naturalWidth;
    if (!isShown) return requestAnimationFrame(look);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => waits.push(performance.now() - timeStamp);
    port2.postMessage(0);
  });
}, true);
"""


def fill(server: Server, tasks: int, clips: int = CLIPS) -> str:
    sent = [clip(start=1 + index / 2) for index in range(clips)]
    send(server.study, *sent)
    assert server.count(ClipRow, ClipRow.recording_id == sent[0].recording.id) == clips
    with server.study.write() as session:
        campaign = create_campaign(
            session, "Benchmark", ["beep"], panel_size=3, task_count=tasks, open_count=tasks
        )
        session.execute(text("PRAGMA cache_size = -500000"))
        numbered = text("CREATE TEMP TABLE numbered AS SELECT * FROM clips WHERE recording_id = :recording")
        session.execute(numbered, {"recording": sent[0].recording.id})
        session.execute(text(_FILL), {"tasks": tasks, "clips": clips, "campaign": campaign.id})
    return campaign.id


def new_login(server: Server, name: str) -> str:
    with server.study.write() as session:
        person = logins.add_person(session, name, "annotator", simulated=True)
    return logins.log_in(server.study, person)


def annotate(server: Server, campaign: str, login: str, pace: float, until: float, times: dict) -> None:
    connection, draw = http.client.HTTPConnection("127.0.0.1", server.settings.port), random.Random(login)
    headers = {"Cookie": f"{cookie_name(server.study)}={login}", "Content-Type": "application/json"}

    def request(name, path, body=None):
        began = time.perf_counter()
        connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
        response = connection.getresponse()
        content = response.read()
        assert response.status < 300, content
        times[name].append((began, time.perf_counter() - began))
        return content

    queue = []
    # People do not all open the page in the same second.
    due = time.perf_counter() + draw.uniform(0, ARRIVING_S - 3)
    while due < until:
        time.sleep(max(0, due - time.perf_counter()))
        if queue:
            request(
                "answer", f"/api/tasks/{queue.pop(0)['id']}/answer", {"verdict": draw.choice(["yes", "no"])}
            )
        if len(queue) <= AHEAD / 2:
            given = json.loads(
                request("next tasks", "/api/tasks/next", {"campaign": campaign, "count": AHEAD})
            )
            for task in given["tasks"]:
                if task not in queue:
                    request("spectrogram", task["picture"])
            queue = given["tasks"]
        if draw.random() < 0.2:
            request("audio", queue[0]["audio"])
        due += pace * draw.uniform(0.5, 1.5)


def key_to_picture(server: Server, campaign: str, presses: int) -> list[float]:
    """Seconds, at three presses a second."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            base_url=server.url
        )
        page.context.add_cookies(
            [{"name": cookie_name(server.study), "value": new_login(server, "Browser"), "url": server.url}]
        )
        page.goto("/review/" + campaign)
        page.get_by_role("button", name="Start").click()
        page.locator("#clip-view img[src]").wait_for()
        page.evaluate(_WATCH_KEYS)
        for _ in range(presses):
            page.wait_for_timeout(333)
            page.keyboard.press("n")
        page.wait_for_timeout(1000)
        waits = page.evaluate("waits")
    assert len(waits) == presses
    return [wait / 1000 for wait in waits]


def report(name: str, seconds: list[float]) -> None:
    median, high, most = np.percentile(seconds, [50, 95, 100]) * 1000
    print(f"{name:28}{len(seconds):8}{median:8.1f}{high:8.1f}{most:8.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {
        "tasks": 1_000_000,
        "people": 50,
        "pace": 1.0,
        "seconds": 30,
        "presses": 60,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        server.log_in()
        campaign, times = fill(server, options.tasks), defaultdict(list)
        people = [new_login(server, f"Annotator {number}") for number in range(options.people)]
        print(f"{f'ms, {options.tasks:,} tasks':28}   count  median     95%    most")
        if options.presses:
            report("key to next spectrogram", key_to_picture(server, campaign, options.presses))
        # Only the time after everyone has arrived counts.
        counted_from = time.perf_counter() + ARRIVING_S
        until = counted_from + options.seconds
        with ThreadPoolExecutor(options.people) as pool:
            working = [
                pool.submit(annotate, server, campaign, one, options.pace, until, times) for one in people
            ]
            time.sleep(ARRIVING_S)
            used = -sum(server.process.cpu_times()[:2])
            for one in working:
                one.result()
        used += sum(server.process.cpu_times()[:2])
        counted = {
            name: [took for began, took in found if began >= counted_from] for name, found in times.items()
        }
        for name, took in counted.items():
            report(f"{name}, {options.people} people", took)
        for path in ("/", "/campaigns", f"/campaigns/{campaign}"):
            took = [server.admin.get(path).raise_for_status().elapsed.total_seconds() for _ in range(6)]
            report(path.replace(campaign, "ID"), took[1:])
        began = time.perf_counter()
        with server.study.write() as session:
            recount_tasks(session, campaign)
        report("recount the campaign", [time.perf_counter() - began])
        print(f"The server's processor time for each answer: {used / len(counted['answer']) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
