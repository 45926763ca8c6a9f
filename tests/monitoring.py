"""A real Prometheus, set up as in `deploy/`, that scrapes a running server."""

import json
import math
import re
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from tests.services import LOOPBACK, Process, free_port, program

DEPLOY = Path(__file__).parents[1] / "deploy"


def dashboards():
    return {
        path.stem: json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))
    }


def alert_rules():
    groups = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard_queries():
    """Each with its variables filled in, as Grafana does on opening the dashboard."""
    for name, dashboard in dashboards().items():
        values = {"__rate_interval": "4m"}
        for variable in dashboard["templating"]["list"]:
            values[variable["name"]] = variable["allValue"]
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            yield f"{name}: ${variable['name']}", f'{series}{{{label}!=""}}'
        for panel in dashboard["panels"]:
            for target in panel["targets"]:
                query = target["expr"]
                for variable, value in values.items():
                    query = query.replace(f"${variable}", value)
                yield f"{name}: {panel['title']}", query


@contextmanager
def running_prometheus(folder, port, token=None):
    """Yields a client of its HTTP API. Only the addresses, the token and the pace differ from `deploy/`."""
    folder = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus")
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] = dict.fromkeys(("scrape_interval", "scrape_timeout", "evaluation_interval"), "2s")
    del config["alerting"]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [f"{LOOPBACK}:{port}"]}]
    job["authorization"]["credentials_file"] = str(folder / "token")
    (folder / "token").write_text(token or "unused")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"{LOOPBACK}:{free_port()}"
    options = (f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data")
    prometheus = Process(folder / "log", [program("prometheus"), *options, f"--web.listen-address={address}"])
    prometheus.start()
    try:
        with httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=60) as api:
            yield api
    finally:
        prometheus.kill()
        print(prometheus.log[-1500:])


def numbers(api, query):
    """The values that the query has now. NaN draws nothing, so it is none."""
    answer = api.get("/query", params={"query": query}).json()
    assert answer["status"] == "success", (query, answer)
    return [
        value for series in answer["data"]["result"] if not math.isnan(value := float(series["value"][1]))
    ]


def check_monitoring(folder, port, token=None):
    """Every dashboard query must give data, and every metric that an alert reads must exist.

    The server needs a release, labels, tasks, and a heartbeat after some audio. Returns the count asked.
    """
    queries = list(dashboard_queries())
    for rule in alert_rules():
        queries += [(rule["alert"], name) for name in set(re.findall(r"listenpost_\w+", rule["expr"]))]
    with running_prometheus(folder, port, token) as api:
        # A rate needs two scrapes, and on a busy machine one may fail.
        empty, deadline = queries, time.monotonic() + 120
        while empty:
            assert time.monotonic() < deadline, empty
            time.sleep(1)
            with suppress(httpx.TransportError, httpx.HTTPStatusError):
                api.get("/status/config").raise_for_status()
                empty = [(title, query) for title, query in empty if not numbers(api, query)]
        rules = [rule for group in api.get("/rules").json()["data"]["groups"] for rule in group["rules"]]
        assert len(rules) == len(alert_rules())
        assert [rule for rule in rules if rule["health"] == "err"] == []
    return len(queries)
