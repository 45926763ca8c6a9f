import json
import logging
import sys
from pathlib import Path

import pytest

from listenpost_proto.errors import ListenpostError
from listenpost_server.operations.logs import LogFormatter, LogStyle
from listenpost_server.settings import Settings, read_settings

SECRET = "very-secret-word"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"database_url": f"mysql://user:{SECRET}@host/name"}, "must look like postgresql://"),
        ({"database_url": f"user:{SECRET}"}, "must look like postgresql://"),
        ({"database_url": f"postgresql://user:{SECRET}/name"}, "must look like postgresql://"),
        ({"database_url": f"postgresql://user:a@{SECRET}@host/name"}, "%40"),
        ({"storage_url": "s3://bucket/clips"}, "s3://key:secret@host/bucket"),
        ({"storage_url": f"s3://key:{SECRET}@host"}, "s3://key:secret@host/bucket"),
        ({"broker_url": f"mqtt://admin:{SECRET}@host"}, "mqtts://"),
        ({"host": "https://birds.example.org"}, "such as birds.example.org"),
        ({"host": "0.0.0.0"}, "that others use"),
        ({"proxy": "0.0.0.0/0"}, "private network"),
        ({"keep_clips_days": 0}, "keep_clips_days"),
        ({"certificate": "chain.pem"}, "--certificate-key"),
    ],
)
def test_a_wrong_setting_is_explained_without_its_secret(settings, cause):
    with pytest.raises(ListenpostError, match=cause) as refusal:
        read_settings(**settings)
    assert SECRET not in str(refusal.value)


def test_settings_pass_through_the_environment_and_their_text_holds_no_secret(monkeypatch):
    urls = {"database_url": f"postgres://a:{SECRET}@b/c", "storage_url": f"s3://a:{SECRET}@b/c"}
    settings = Settings(host="birds.example.org", proxy="127.0.0.1", metrics_token=SECRET, **urls)
    assert SECRET not in f"{settings} {settings!r}"
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings().model_dump() == settings.model_dump()
    assert (settings.url, settings.pages_address) == ("https://birds.example.org", "127.0.0.1")


def test_every_setting_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text()
    assert [name for name in Settings.model_fields if f"`LISTENPOST_{name.upper()}`" not in manual] == []


@pytest.mark.parametrize("is_json", [False, True])
def test_logs_blank_secrets_even_in_tracebacks(is_json):
    settings = Settings(smtp_url=f"smtp://user:{SECRET}@host")
    try:
        raise ValueError(f"refused {SECRET}")
    except ValueError:
        fields = {"msg": "At %s\nagain", "args": ("s3://key:abc@host",), "exc_info": sys.exc_info()}
    record = logging.makeLogRecord(fields | {"levelname": "ERROR", "device": "ridge", "clips": 3})
    line = LogFormatter(LogStyle(is_json, settings.secrets)).format(record)
    assert "ValueError: refused ***" in line
    assert "At s3://key:***@host" in line
    assert SECRET not in line
    if is_json:
        assert "\n" not in line
        assert json.loads(line).items() >= {"level": "error", "device": "ridge", "clips": 3}.items()
