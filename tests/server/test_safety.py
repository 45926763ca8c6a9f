"""What a browser, a proxy or a careless program may send, and what the server keeps of secrets."""

import pickle
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

from listenpost_proto.errors import ListenpostError
from listenpost_proto.joining import from_join_string
from listenpost_server.database.schema import METADATA
from listenpost_server.fleet.enrolment import invite_device
from listenpost_server.people import logins
from listenpost_server.people.attempts import LoginAttempts
from listenpost_server.results.exports.api import new_token
from listenpost_server.web.guard import MAX_UPLOAD_BYTES
from tests.server.campaigning import sqlite_only
from tests.server.messages import upload

pytestmark = sqlite_only
ROOT = Path(__file__).parents[2]
PASSWORD = "a long enough password"
UPLOAD = f"/api/uploads/{'0' * 32}/audio"


def change(study, **settings):
    study.settings = study.settings.model_copy(update=settings)


def test_no_password_token_or_code_is_stored_as_it_is(study, client_of):
    client, link = client_of(), logins.invite(study, "annotator", places=2)
    entered = client.post(
        link.removeprefix(study.settings.url), data={"name": "Annotator 1", "password": PASSWORD}
    )
    assert {"httponly", "samesite=lax"} <= set(entered.headers["set-cookie"].lower().split("; "))
    with study.write() as session:
        token = new_token(session, logins.find_person(session, "Annotator 1"), "script")
    code = from_join_string(invite_device(study, "Ridge")).code
    client.post("/api/join", json={"code": code, "secret": "ab" * 32}).raise_for_status()
    with study.read() as session:
        stored = repr([session.execute(select(table)).all() for table in METADATA.tables.values()])
    assert "$argon2id$" in stored
    secrets = [PASSWORD, link.rpartition("/")[2], token, code, "ab" * 32, *client.cookies.values()]
    assert [secret for secret in secrets if secret in stored] == []


def test_a_new_password_ends_the_other_links_and_a_dead_link_costs_no_hashing(study, client_of, monkeypatch):
    person = client_of("viewer").person
    first, second = (logins.invite(study, "viewer", person).rpartition("/")[2] for _ in range(2))
    logins.accept_invitation(study, first, "", PASSWORD)
    monkeypatch.setattr(logins, "_HASHER", None)
    with pytest.raises(ListenpostError, match="has been used"):
        logins.accept_invitation(study, second, "", PASSWORD)


def test_tries_are_limited_by_name_and_address_without_locking_the_owner_out(study):
    attempts = LoginAttempts()

    def allowed(tries):
        return sum(attempts.refusal(address, name) is None for address, name in tries)

    assert allowed(("192.0.2.1", f"name {number}") for number in range(130)) == 120
    assert allowed((f"2001:db8::{number}", " LEAD"[number % 2 :]) for number in range(20)) == 10
    attempts.succeeded("192.0.2.2", "Admin")
    assert allowed((f"198.51.100.{number}", "Admin") for number in range(130)) == 100
    assert allowed([("192.0.2.2", "admin")]) == 1


def test_only_the_proxy_is_believed_about_addresses(study, client_of, app):
    def statuses(peer, forwarded):
        client, form = TestClient(app, client=(peer, 1)), {"name": "Lead", "password": "wrong"}
        return [
            client.post("/login", data=form, headers={"x-forwarded-for": one}).status_code
            for one in forwarded
        ]

    others = [f"192.0.2.{number}" for number in range(11)]
    assert statuses("127.0.0.1", others) == [401] * 10 + [429]
    change(study, proxy="10.0.0.2")
    assert statuses("10.0.0.2", others) == [401] * 11
    assert statuses("10.0.0.2", [f"{one}, 198.51.100.1" for one in others]) == [401] * 10 + [429]
    assert statuses("10.0.0.3", others[:1]) == [403]


def test_metrics_are_open_only_to_this_machine_or_with_the_token(study, client_of, app):
    def status(peer="127.0.0.1", **headers):
        client = TestClient(app, "http://127.0.0.1", client=(peer, 1))
        return client.get("/metrics", headers=headers).status_code

    assert status() == 200
    assert status("192.0.2.1") == status(forwarded="for=192.0.2.1") == status(host="example.org") == 401
    change(study, proxy="127.0.0.1")
    assert status() == 401
    change(study, proxy=None, metrics_token="t" * 16)
    assert status() == status(authorization="Bearer " + "u" * 16) == 401
    assert status("192.0.2.1", authorization="Bearer " + "t" * 16) == 200
    # As in Compose, where Prometheus is a container beside the proxy's.
    change(study, proxy="10.0.0.2")
    assert (status("10.0.0.3"), status("10.0.0.3", authorization="Bearer " + "t" * 16)) == (401, 200)


def test_no_route_takes_a_change_from_another_site(client_of, routes):
    client = client_of("admin")
    for method, path, _ in routes:
        if method != "GET":
            address = re.sub(r"\{.*?\}", "1", path)
            assert (
                "other sites" in client.request(method, address, headers={"origin": "http://elsewhere"}).text
            )
    for headers, status in (
        ({"origin": "http://testserver:81"}, 403),
        ({"origin": "null"}, 403),
        ({"referer": "http://elsewhere/page"}, 403),
        ({"referer": "http://["}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "http://testserver", "sec-fetch-site": "same-origin"}, 200),
    ):
        assert client.post("/people", data={"role": "viewer"}, headers=headers).status_code == status


def test_huge_or_odd_requests_are_refused_unread(client_of, routes, monkeypatch):
    client = client_of("lead")
    assert client.post("/login", data={"name": "a" * 100_000}).status_code == 413
    assert client.post("/login", content=iter([b"name=a"])).status_code == 411
    assert client.post("/login", data={"name": "a\0", "password": "b"}).status_code == 422
    assert client.get("/detections?target=%00").status_code == 400
    for name in ("..%5Cup.wav", "C:up.wav"):
        assert client.put(f"{UPLOAD}/{name}", content=b"x").status_code == 400
    assert (
        client.put(f"{UPLOAD}/a.wav", headers={"content-length": str(MAX_UPLOAD_BYTES + 1)}).status_code
        == 413
    )
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    assert client.put(f"{UPLOAD}/a.wav", content=bytes(100_000)).status_code == 507
    # A declared body is read into memory before the login is checked.
    assert [path for method, path, found in routes if method == "PUT" and "requestBody" in found] == []


def test_every_answer_forbids_inline_code_and_no_template_has_any(client_of):
    client = client_of()
    for path in ("/login", "/static/style.css", "/nowhere", "/api/v1/sites", "/%00"):
        policy = client.get(path).headers["content-security-policy"]
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
    inline = re.compile(r"<script(?![^>]*\b(src=|type=.application/json))|<[^>]*\s(on[a-z]+|style)=[\"']")
    templates = list((ROOT / "server/listenpost_server/web/templates").rglob("*.html"))
    assert len(templates) > 30
    assert [path.name for path in templates if inline.search(path.read_text())] == []


def test_nothing_reads_pickles(study, client_of):
    with pytest.raises(ListenpostError, match=r"(?i)not an? .*(ONNX|detector)"):
        upload(study, client_of("lead"), {"detector/d.onnx": pickle.dumps({"weights": [1.0]})})
    reads = re.compile(
        r"(import|from) (pickle|joblib|dill|shelve|marshal)\b|allow_pickle=True"
        r"|torch\.load\((?!.*weights_only=True)"
    )
    sources = [
        path
        for package in ("proto", "edge", "models", "server", "listenpost")
        for path in (ROOT / package).rglob("*.py")
    ]
    assert len(sources) > 200
    assert [path.name for path in sources if reads.search(path.read_text())] == []


def test_archives_lie_only_where_the_operator_allows(study, client_of, tmp_path):
    allowed, other = tmp_path / "allowed", tmp_path / "other"
    allowed.mkdir()
    other.mkdir()
    (allowed / "link").symlink_to(other)
    admin = client_of("admin")

    def is_taken(folder):
        return admin.post("/archives", data={"name": "Cards", "folder": str(folder)}).status_code == 303

    change(study, proxy="10.0.0.2")
    admin = TestClient(admin.app, client=("10.0.0.2", 1), cookies=admin.cookies, follow_redirects=False)
    assert not is_taken(other)
    change(study, archive_roots=str(allowed))
    assert not any(
        map(is_taken, (other, allowed / "link", allowed / ".." / "other", study.settings.data / "keys"))
    )
    assert is_taken(allowed)
