import re
import sqlite3

import httpx
import psutil

from tests.monitoring import check_monitoring
from tests.stack import PASSWORD, Command, free_port
from tests.support import wait_until


def test_the_demo_goes_round_the_loop_and_leaves_tasks_and_metrics(tmp_path):
    port = free_port()
    demo = Command(tmp_path / "demo.log", "demo", "--data", tmp_path / "demo", "--port", port).start()
    try:
        wait_until(lambda: "Ctrl-C" in demo.log or demo.process.poll() is not None, 580)
        assert "Released detector 2" in demo.log
        first, second = map(float, re.findall(r"^  detector .* (\d\.\d\d)$", demo.log, re.MULTILINE))
        assert second > max(first, 0.8)

        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", follow_redirects=True)
        client.post(re.search(r"http\S+", demo.log)[0], data={"name": "Visitor", "password": PASSWORD})
        assert client.post("/api/tasks/next").json()["tasks"]
        assert "simulated annotator" in client.get("/detections").text
        origins = sqlite3.connect(tmp_path / "demo/study/study.db").execute(
            "SELECT DISTINCT origin FROM labels"
        )
        assert set(origins) == {("upload",), ("simulated",)}
        check_monitoring(tmp_path, port)
        children = demo.process.children(recursive=True)
    finally:
        demo.kill()
    # A zombie has ended, and only waits for a container's first process to notice.
    wait_until(lambda: all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in children))
