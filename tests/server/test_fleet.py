"""Join strings, the state of each device, and alerts."""

import email
import email.policy
import hmac
import json
import re
import secrets
import ssl
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from sqlalchemy import event, update

from listenpost_proto.heartbeat import Pause
from listenpost_proto.joining import from_join_string
from listenpost_server.audits.tables import DriftFlag
from listenpost_server.database.base import now
from listenpost_server.fleet import alert_delivery, alerts
from listenpost_server.fleet.alerts import send_alerts
from listenpost_server.fleet.heartbeats import answer
from listenpost_server.fleet.tables import Alert, AlertMessage, Device, JoinCode, Recipient
from tests.peers import HEARTBEAT
from tests.server.campaigning import sqlite_only
from tests.server.fleet import beat, release, states, words
from tests.server.messages import recording, report, rows, send
from tests.stack import free_port
from tests.support import tone_detector

HOUR = 3600


def invite(lead, **form):
    return from_join_string(
        re.search(r'id="join-string">([^<]+)', lead.post("/devices", data=form).text)[1]
    ).code


def test_a_join_string_admits_so_many_devices_each_with_its_own_credentials(study, client_of):
    lead, anyone = client_of("lead"), client_of()

    def join(code, secret=None, **fields):
        request = {"code": code, "secret": secret or secrets.token_hex(32), **fields}
        return anyone.post("/api/join", json=request).json()

    code = invite(lead, name="Ridge", devices=3, group="north")
    assert "another study" in join(code, study="0" * 24)["detail"]
    welcomes = [join(code, "a" * 64), join(code, name="Creek"), join(code)]
    assert (join(code, "a" * 64), "All 3 devices" in join(code)["detail"]) == (welcomes[0], True)
    assert [one["name"] for one in welcomes] == ["Ridge 1", "Creek", "Ridge 3"]
    assert len({one[key] for one in welcomes for key in ("device", "password")}) == 6
    assert {one.group for one in rows(study, Device)} == {"north"}

    lead.post(f"/devices/{welcomes[0]['device']}/revoke")
    assert "was revoked" in join(code, "a" * 64)["detail"]
    assert list(states(study)) == ["Creek", "Ridge 3"]
    code = invite(lead, name="Spare")
    lead.post(f"/devices/join-strings/{rows(study, JoinCode, JoinCode.name == 'Spare')[0].hash}/withdraw")
    assert "withdrawn" in join(code)["detail"]


@sqlite_only
def test_the_page_says_who_is_in_what_state_and_why(study, client_of):
    lead = client_of("lead")
    night = Pause(begins_s=200, ends_s=10 * HOUR, cause="window")
    beat(study, "fine", ago_s=900)
    beat(study, "gone", ago_s=1000)
    beat(study, "sleeping", ago_s=7 * HOUR, pause=night)
    beat(study, "overslept", ago_s=13 * HOUR, pause=night)
    beat(study, "died-awake", ago_s=3 * HOUR, pause=Pause(begins_s=HOUR, ends_s=10 * HOUR, cause="window"))
    beat(study, "deaf", health={"microphone_dead": True})
    beat(study, "slow", health={"backlog_recordings": 900, "clock_offset_seconds": 100})
    assert {name: one.state for name, one in states(study).items()} == {
        **dict.fromkeys(["fine", "slow"], "listening"),
        **dict.fromkeys(["gone", "overslept", "died-awake"], "silent"),
        "sleeping": "asleep",
        "deaf": "not listening",
    }
    flags = {name for name, _, value in states(study)["slow"].gauges() if value is True}
    assert flags == {"backlog", "clock_wrong"}
    release(study, lead.person, tone_detector())
    for show, reason, count in [
        ("silent", "No heartbeat, though it was due back 3 h ago", 3),
        ("asleep", "Its link is off by plan, and is due back in 3 h", 1),
        ("not listening", "The microphone is silent", 1),
        ("behind", "900 recordings wait to be scored", 1),
        ("on an old release", "It gets release 1 when it next connects", 7),
    ]:
        page = lead.get("/devices", params={"show": show})
        assert (reason in words(page), page.text.count('<td class="name">')) == (True, count), show
    assert "900 recordings" in lead.get("/devices/slow").text
    send(study, report(heard := recording()), device="fine")
    with study.write() as session:
        fields = {
            "group_id": heard.group,
            "day": heard.day,
            "direction": "up",
            "message": "Its scores have risen.",
        }
        session.add(DriftFlag(device_id="fine", detector_id="", recorder="", target="beep", **fields))
    assert "Drift: Its scores have risen." in words(lead.get("/devices?show=drifting"))
    assert lead.get("/devices/nobody").status_code == 404


@sqlite_only
@pytest.mark.parametrize(
    ("starts", "is_cloned"),
    [("1a 1a 2b 9c 9c", False), ("7a 1b 1b 2c", False), ("5a 5b 5a", True), ("5a 6b 5a 6b 5a", True)],
    ids=["restarts", "card written afresh", "started alike", "one ahead"],
)
def test_a_cloned_card_is_noticed_and_a_restart_is_not(study, starts, is_cloned):
    for count, run in starts.split():
        beat(study, "ridge", start=(int(count), ord(run)))
    assert states(study)["ridge"].is_cloned == is_cloned


@sqlite_only
def test_heartbeats_and_the_page_take_no_more_queries_for_more_devices(study, client_of):
    lead, counts = client_of("lead"), []
    release(study, lead.person, tone_detector())
    lead.get("/devices")
    event.listen(study.engine, "before_cursor_execute", lambda *_: counts.append(counts.pop() + 1))
    for first, stop in (0, 3), (3, 120):
        counts.append(0)
        with study.write() as session:
            session.add_all(
                devices := [
                    Device(id=f"d{n}", name="d", code_hash="", secret_hash="") for n in range(first, stop)
                ]
            )
            session.flush()
            assert all(answer(study, session, device, HEARTBEAT).release for device in devices)
        page = lead.get("/devices", params={"page": stop // 50 + 1})
    assert (counts[1] <= counts[0], "101\N{EN DASH}120 of 120" in page.text) == (True, True), counts


class Inbox:
    """A mail server that wants a login, and a receiver of webhooks."""

    def __init__(self):
        self.mails, self.posts, self.status = [], [], 200

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def mail_server(self, **options):
        def check(server, session, envelope, mechanism, login):
            return AuthResult(success=login.password == b"a p@ssword", handled=False)

        options = {
            "authenticator": check,
            "auth_require_tls": False,
            "server_hostname": "localhost",
            **options,
        }
        return Controller(self, "127.0.0.1", free_port(), **options)

    def receiver(inbox):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                inbox.posts.append((body, self.headers["X-Listenpost-Signature"]))
                self.send_response(inbox.status)
                self.end_headers()

        return HTTPServer(("127.0.0.1", 0), Handler)

    def told(self):
        """The alerts since the last call. Each message came by both ways."""
        events, mails = [json.loads(body) for body, _ in self.posts], self.mails
        assert [f"Listenpost: {one['text']}" for one in events] == [mail["Subject"] for mail in mails]
        self.mails, self.posts = [], []
        return [sorted((one["subject"], one["kind"]) for one in event["alerts"]) for event in events]


def use_mail_server(study, url):
    study.settings = study.settings.model_copy(update={"smtp_url": url})


@pytest.fixture
def admin(client_of):
    return client_of("admin")


@pytest.fixture
def inbox(study, admin, monkeypatch):
    monkeypatch.setattr(alerts, "_STARTED", now() - timedelta(days=1))
    inbox = Inbox()
    with inbox.receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01]).start()
        (mail := inbox.mail_server()).start()
        use_mail_server(study, f"smtp://user:a p%40ssword@127.0.0.1:{mail.port}")
        for address in ("operator@example.org", f"http://127.0.0.1:{receiver.server_port}/hook"):
            assert admin.post("/devices/alerts", data={"address": address}).status_code == 303
        yield inbox
        mail.stop()
        receiver.shutdown()


def age_alerts(study, **span):
    with study.write() as session:
        session.execute(update(Alert).values(created=now() - timedelta(**span)))


def test_each_trouble_is_told_once(study, inbox, monkeypatch):
    def told():
        for _ in range(2):
            send_alerts(study)
        return inbox.told()

    beat(study, "fine")
    beat(study, "sleeping", ago_s=HOUR, pause=Pause(begins_s=0, ends_s=9 * HOUR, cause="window"))
    assert told() == []
    beat(study, "gone", ago_s=HOUR)
    beat(study, "deaf", health={"microphone_dead": True})
    beat(study, "spent", health={"capped": True})
    with study.write() as session:
        session.get_one(Device, "deaf").name = "Süd\r\nBcc: other@example.org"
    send_alerts(study)
    (body, signature), mail = inbox.posts[0], inbox.mails[0]
    assert (
        signature
        == "sha256=" + hmac.new(rows(study, Recipient)[1].secret.encode(), body, "sha256").hexdigest()
    )
    assert (mail["Bcc"], f"{study.settings.url}/devices/gone" in mail.get_content()) == (None, True)
    assert told() == [[("deaf", "microphone"), ("gone", "silent"), ("spent", "cap")]]

    age_alerts(study, days=2)
    monkeypatch.setattr(alerts, "_STARTED", now())
    beat(study, "fine", ago_s=HOUR)
    assert told() == [], "a restart of the server repeats nothing, and gives devices time to come back"
    beat(study, "fine")
    monkeypatch.setattr(alerts, "_STARTED", now() - timedelta(days=1))
    for expected in ([[("deaf", "microphone")]], [], []):
        beat(study, "deaf")
        beat(study, "spent")
        assert told() == []
        beat(study, "deaf", health={"microphone_missing": True})
        beat(study, "spent", health={"capped": True})
        assert told() == expected, "what comes and goes is told once a day, and a cap once a month"


@sqlite_only
def test_devices_that_fall_silent_one_by_one_are_gathered(study, inbox):
    for name in "abcdef":
        beat(study, name, ago_s=HOUR)
        send_alerts(study)
    age_alerts(study, minutes=11)
    send_alerts(study)
    assert [len(message) for message in inbox.told()] == [1, 1, 1, 3]


@sqlite_only
def test_a_message_that_is_not_taken_is_tried_again_and_only_that_one(study, admin, inbox):
    inbox.status = 503
    beat(study, "gone", ago_s=HOUR)
    for _ in range(2):
        send_alerts(study)
    assert ("answered 503 will be tried" in words(admin.get("/devices/alerts")), len(inbox.posts)) == (
        True,
        1,
    )
    inbox.status = 200
    for _ in range(2):
        with study.write() as session:
            session.execute(update(AlertMessage).where(AlertMessage.due.is_not(None)).values(due=now()))
        send_alerts(study)
    assert (len(inbox.mails), inbox.posts[1:]) == (1, inbox.posts[:1])
    admin.post("/devices/alerts/2/remove")
    assert len(rows(study, AlertMessage)) == 1


@sqlite_only
def test_mail_goes_only_over_tls_that_checks_out(study, admin, monkeypatch):
    def outcome(scheme, password="a p%40ssword", **options):
        (server := inbox.mail_server(**options)).start()
        use_mail_server(study, f"{scheme}://user:{password}@127.0.0.1:{server.port}")
        admin.post("/devices/alerts", data={"address": "operator@example.org"})
        admin.post("/devices/alerts/1/test")
        server.stop()
        return rows(study, AlertMessage)[-1].outcome

    for address, cause in [("a@b.org", "needs a mail server"), ("a, b", "one email"), ("ftp://x", "must be")]:
        assert cause in admin.post("/devices/alerts", data={"address": address}).text
    inbox, tls = Inbox(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    study.keys.renew_if_due("127.0.0.1")
    tls.load_cert_chain(study.keys.certificate_file, study.keys.certificate_key_file)
    # As if the mail server were on another machine.
    monkeypatch.setattr(alert_delivery, "LOOPBACK", "")
    assert "STARTTLS" in outcome("smtp")
    assert "certificate verify failed" in outcome("smtp", tls_context=tls)
    assert outcome("smtp+plain", "wrong") == "the mail server answered 535"
    assert inbox.mails == []
    monkeypatch.setenv("SSL_CERT_FILE", str(study.keys.authority_file))
    assert [outcome("smtp", tls_context=tls), outcome("smtps", ssl_context=tls)] == ["sent", "sent"]
