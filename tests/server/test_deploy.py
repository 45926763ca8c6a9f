"""The files in deploy/, each checked by the program that reads it."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from listenpost_server.settings import Settings
from tests.monitoring import DEPLOY, alert_rules, dashboards
from tests.services import program


def run(name, *arguments, cwd=DEPLOY, fails=False):
    env = {"PATH": os.environ["PATH"], "HOME": str(cwd)}
    done = subprocess.run([program(name), *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stderr if fails else done.stdout


def test_every_alert_says_what_to_do_and_has_a_case_in_which_it_fires_and_one_in_which_it_does_not():
    run("promtool", "check", "config", "--syntax-only", "prometheus/prometheus.yml")
    run("promtool", "test", "rules", "prometheus/alerts.test.yml")
    tests = yaml.safe_load((DEPLOY / "prometheus" / "alerts.test.yml").read_text())["tests"]
    cases = {
        (case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test["alert_rule_test"]
    }
    assert cases == {(rule["alert"], fires) for rule in alert_rules() for fires in (True, False)}
    manual = (DEPLOY.parent / "docs" / "production.md").read_text()
    assert [rule for rule in alert_rules() if f"`{rule['alert']}`" not in manual] == []
    assert all(rule["annotations"]["action"] for rule in alert_rules())


def test_alertmanager_takes_its_settings_also_with_the_receivers_filled_in(tmp_path):
    filled = tmp_path / "filled.yml"
    filled.write_text((DEPLOY / "alertmanager.yml").read_text().replace("\n    # ", "\n    "))
    assert len(yaml.safe_load(filled.read_text())["receivers"][0]) == 3
    run("amtool", "check-config", "alertmanager.yml", filled)


def test_compose_has_no_default_password_and_opens_only_pages_and_broker(tmp_path, monkeypatch):
    deploy = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "archives"))
    assert "run configure.sh" in run("docker-compose", "config", cwd=deploy, fails=True)
    run("sh", "configure.sh", "birds.example.org", cwd=deploy)
    assert "there already" in run("sh", "configure.sh", "other.example.org", cwd=deploy, fails=True)
    passwords = re.findall(r"=([0-9a-f]{48})\n", (deploy / ".env").read_text())
    assert (len(set(passwords)), (deploy / ".env").stat().st_mode & 0o077) == (4, 0)

    services = json.loads(run("docker-compose", "config", "--format", "json", cwd=deploy))["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["published"] for port in ports if port.get("host_ip") != "127.0.0.1"} == {
        "80",
        "443",
        "8883",
    }
    mounts = [volume for service in services.values() for volume in service["volumes"]]
    assert all(os.path.exists(mount["source"]) for mount in mounts if mount["type"] == "bind")  # noqa: PTH110

    for name, value in services["server"]["environment"].items():
        assert name.removeprefix("LISTENPOST_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)
    settings = Settings()
    assert (settings.url, settings.mqtt_port, settings.storage_url) == (
        "https://birds.example.org",
        8883,
        None,
    )
    assert settings.proxy == services["caddy"]["networks"]["default"]["ipv4_address"]
    assert len(settings.secrets) == 3


def test_systemd_takes_the_units():
    units = sorted(DEPLOY.glob("systemd/*"))
    assert len(units) == 4
    # Without the option, a misspelt key would pass.
    run("systemd-analyze", "verify", "--recursive-errors=no", *units)


@pytest.mark.parametrize("name", ["fleet", "pipeline", "labelling"])
def test_panels_use_the_provisioned_source_and_do_not_overlap(name):
    (source,) = yaml.safe_load((DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    panels = dashboards()[name]["panels"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    places = [panel["gridPos"] for panel in panels]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(cells) == len(set(cells))
    assert max(cells)[0] == 23
