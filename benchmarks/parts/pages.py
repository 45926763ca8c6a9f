"""Pages and the HTTP API of a real server. The time and memory are those of its main process."""

from typing import get_args

from benchmarks import results, review
from benchmarks.parts.serving import copy_study, served
from listenpost_server.people import logins
from listenpost_server.results.exports.files import Kind
from listenpost_server.web.common import cookie_name

# Each request warms itself up.
WARM_UP = 0
REPEATS, TASKS = 3, 12


def run(bench):
    detections = copy_study(bench)
    with served(bench.folder) as server:
        with server.study.write() as session:
            admin = logins.add_person(session, "Simulated lead", "admin", simulated=True)
        client = server.client()
        client.cookies.set(cookie_name(server.study), logins.log_in(server.study, admin))

        def time_path(path, through, repeats=REPEATS, first=None):
            client.get(first or path)
            with bench.step(
                f"`{path}`", through, detections, "detections", pids=[server.process.pid], repeats=repeats
            ):
                for _ in range(repeats):
                    client.get(path).raise_for_status()

        for path in (*results.PAGES, "/devices/releases", "/devices/d0"):
            time_path(path, "HTTP" if path == "/metrics" else "pages")
        for path in ("/api/v1/sites", "/api/v1/targets"):
            time_path(path, "HTTP")
        for kind in get_args(Kind):
            path = f"/api/v1/exports/{kind}"
            query = "?target=owl" if kind in ("histories", "occurrences") else ""
            time_path(path + query, "HTTP", 1, first=f"{path}?target=owl&site=Site 1")
        time_review(bench, server, client)


def time_review(bench, server, client):
    """The review page's requests, which should take no longer in a larger campaign."""
    count = bench.size(10_000)
    campaign = review.fill(server, count, clips=4 * TASKS)

    def take():
        wish = {"campaign": campaign, "count": TASKS}
        return client.post("/api/tasks/next", json=wish).raise_for_status().json()["tasks"]

    def step(work, repeats=TASKS):
        pids = [server.process.pid]
        return bench.step(
            f"Review: {work}", "HTTP", count, "tasks", pids=pids, repeats=repeats, is_same_job=True
        )

    def answer(task):
        client.post(f"/api/tasks/{task['id']}/answer", json={"verdict": "yes"}).raise_for_status()

    for task in take():
        client.get(task["picture"]), client.get(task["audio"]), answer(task)
    with step(f"take {TASKS} tasks", 1):
        tasks = take()
    for medium in ("picture", "audio"):
        with step(f"a task's {medium}"):
            for task in tasks:
                client.get(task[medium]).raise_for_status()
    with step("answer"):
        for task in tasks:
            answer(task)
