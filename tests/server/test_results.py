"""Results from devices' messages to pages and exports."""

import csv
import hmac
import io
import json
import random
import threading
import zipfile
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from astral import Observer, sun
from sqlalchemy import update

from listenpost.cli import main
from listenpost_proto.base import derive_id
from listenpost_proto.labels import Label
from listenpost_proto.records import ClipGone, Detection, Recording
from listenpost_server.agreement.consensus import Consensus
from listenpost_server.agreement.tables import Exclusion
from listenpost_server.database.base import now
from listenpost_server.people.tables import Person
from listenpost_server.results import finding
from listenpost_server.results.activity import series
from listenpost_server.results.activity.sun import Place, daylight
from listenpost_server.results.presence.checks import advance_checks
from listenpost_server.results.selection import Selection
from listenpost_server.results.sites.plot import lay_out
from listenpost_server.results.sites.tables import Site
from listenpost_server.results.tables import ClipRow, DetectionRow, SecondOpinion
from listenpost_server.results.tallies.upkeep import catch_up
from listenpost_server.results.tallies.verdicts import opinion_of_people
from listenpost_server.results.webhook.delivery import deliver_due
from listenpost_server.results.webhook.tables import FirstDetection, Webhook
from listenpost_server.review import tasks
from listenpost_server.review.tables import Campaign, Task
from tests.server.messages import clip, report, rows, send

sqlite_only = pytest.mark.parametrize("study", ["sqlite"], indirect=True)
PAGES = ("/detections", "/activity", "/sites", "/sites/1", "/presence", "/exports")


@pytest.fixture
def admin(client_of):
    return client_of("admin")


def heard(when, scores, site="Ridge", recorder="moth", **fields):
    """The report of ten minutes from `when`, with a detection of each score at each time."""
    start = datetime.fromisoformat(when) if when and "T" in when else None
    day = date.fromisoformat(when[:10]) if when else None
    name = fields.pop("name", f"{recorder} {when}.wav")
    of = Recording(
        id=derive_id(name),
        name=name,
        recorder=recorder,
        site=site,
        start=start,
        day=day,
        duration_s=600,
        sample_rate=16000,
    )
    found = [
        Detection(target="beep", start=time, end=time + 1.5, score=score) for time, score in scores.items()
    ]
    return report(of, detections=found, **fields)


def clip_of(of, start, reason="requested"):
    return clip(
        of.recording, start, reason=reason, detection=of.detection_id("beep", start), detector=of.detector
    )


def judge(study, person, of, start, verdict):
    """Send the detection's clip, and answer its task."""
    send(study, clip_of(of, start))
    answer(study, person, of, start, verdict)


def answer(study, person, of, start, verdict):
    (task,) = rows(study, Task, Task.recording_id == of.recording.id, Task.start == start)
    with study.write() as session:
        tasks.answer(session, session.get(Task, task.id), session.get(Person, person.id), verdict)


def table(client, kind, **query):
    response = client.get(f"/api/v1/exports/{kind}", params=query)
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def cells(found, *columns):
    return [tuple(row[column] for column in columns) for row in found]


def test_each_detection_carries_the_best_opinion_and_follows_changes_of_mind(study, admin):
    of = heard("2024-05-01T06:00+10:00", {10: 0.9, 20: 0.91, 30: 0.92})
    send(study, of, clip_of(of, 20), clip_of(of, 30))
    with study.write() as session:
        session.add_all(
            SecondOpinion(clip_id=clip_of(of, start).id, verifier_id="v", score=0.1, verdict="no")
            for start in (20, 30)
        )

    def opinions():
        return cells(table(admin, "detections"), "judge", "verdict")

    assert opinions() == [("detector", "yes"), ("verifier", "no"), ("verifier", "no")]
    for verdict in ("uncertain", "yes"):
        judge(study, admin.person, of, 30, verdict)
        assert opinions()[2] == ("people", verdict)
    assert cells(table(admin, "effort"), "detections", "confirmed", "rejected") == [("3", "1", "1")]
    assert cells(table(admin, "detections", verdict="confirmed"), "time") == [
        ("2024-05-01T06:00:30.000+10:00",)
    ]

    # A newer run replaces the older whole, and the label still counts.
    send(study, heard("2024-05-01T06:00+10:00", {29.5: 0.99}, detector=derive_id("newer")))
    assert opinions() == [("people", "yes")]
    with study.write() as session:
        session.add(Exclusion(campaign_id="devices", person_id=admin.person.id, author_id=admin.person.id))
    assert opinions() == [("detector", "yes")]


@pytest.mark.parametrize(
    ("span", "verdict", "boxes", "is_peak", "expected"),
    [
        ((10, 11), "yes", None, False, "yes"),
        ((9.5, 10.5), "yes", None, False, None),  # The frame next door.
        ((0, 21), "yes", None, False, None),  # The call may be anywhere in so long a stretch.
        ((10, 11), "no", None, False, None),  # Only the edge of the detection.
        ((10, 11), "no", None, True, "no"),
        ((0, 60), "no", None, False, "no"),
        ((0, 60), "yes", [(11, 11.2)], False, "yes"),
        ((0, 60), "yes", [(5, 30)], False, "yes"),
        ((0, 60), "yes", [(20, 30)], False, "no"),
        ((0, 60), "yes", [(11.9, 14)], False, None),
        ((11, 60), "no", [], False, None),
    ],
)
def test_what_an_answer_says_of_a_detection_from_10_to_12(span, verdict, boxes, is_peak, expected):
    boxes = None if boxes is None else tuple(Label(target="beep", start=a, end=b) for a, b in boxes)
    said = Consensus("r", 0, "beep", *span, "t", "c", "clip", 1, "panel", False, verdict, boxes=boxes)
    assert opinion_of_people([said], (10, 12), {said[:4]} if is_peak else set()) == (
        expected and ("people", expected)
    )


@sqlite_only
def test_a_detection_across_midnight_counts_once_and_is_judged_by_its_clip_after_the_join(study, admin):
    evening, night = heard("2024-05-01T23:50Z", {599: 0.9}), heard("2024-05-02T00:00Z", {0: 0.99})
    send(study, evening, night)
    assert cells(table(admin, "effort"), "detections") == [("1",), ("1",)]
    send(study, evening.model_copy(update={"continued": {"beep": night.detection_id("beep", 0)}}))
    send(study, clip_of(night, 0.5).model_copy(update={"detection": night.detection_id("beep", 0)}))
    assert cells(table(admin, "effort"), "detections") == [("1",), ("0",)]
    answer(study, admin.person, night, 0.5, "yes")
    assert cells(table(admin, "detections"), "end", "score", "judge") == [("601.5", "0.99", "people")]


def test_every_list_agrees_with_sorting_all_the_detections(study, admin):
    chance = random.Random(0)
    times = [f"2024-05-0{day}T23:55+02:00" for day in range(1, 5)] + ["2024-05-03", None]
    for site in ("Ridge", "Creek"):
        for when in times:
            scores = {time: chance.choice([0.8, 0.9, 1.0, chance.random()]) for time in range(0, 600, 4)}
            send(study, heard(when, scores, site, recorder=site))
    everything = table(admin, "detections")
    assert len(everything) == 2 * 6 * 150
    for fields in (
        {},
        {"site": "creek"},
        {"first_day": "2024-05-02", "last_day": "2024-05-03"},
        {"min_score": 0.95},
    ):
        chosen = [
            row
            for row in everything
            if fields.get("site", row["site"]).lower() == row["site"].lower()
            and fields.get("first_day", "") <= row["date"] <= fields.get("last_day", "9")
            and float(row["score"]) >= fields.get("min_score", 0)
        ]
        by_id = {row["detection"]: row for row in chosen}
        assert sorted(row["detection"] for row in table(admin, "detections", **fields)) == sorted(by_id)
        with study.read() as session:
            few, many = (finding.highest(session, Selection(**fields), count) for count in (3, 400))
            newest = finding.newest(session, Selection(**fields), 2000)
        assert few == many[:3]
        assert [float(by_id[key]["score"]) for key in many] == sorted(
            (float(row["score"]) for row in chosen), reverse=True
        )[:400]
        assert sorted(newest) == sorted(by_id)
        timed = [by_id[key]["time"] for key in newest if by_id[key]["time"]]
        assert timed == sorted(timed, reverse=True)
    assert "Next" in admin.get("/detections?target=&site=&first_day=&order=time&page=2").text


def test_results_follow_deployments_zones_and_names(study, admin):
    send(study, *(heard(f"2024-05-0{day}T13:55Z", {100: 0.9, 400: 0.9}, site=None) for day in (1, 3)))

    def effort():
        return [
            (site, day[-2:], round(float(hours) * 60), int(count))
            for site, day, hours, count in cells(
                table(admin, "effort"), "site", "date", "hours", "detections"
            )
        ]

    def post(path, status=303, **fields):
        response = admin.post(path, data=fields)
        assert response.status_code == status, response.text

    assert effort() == [("", "01", 10, 2), ("", "03", 10, 2)]
    post("/deployments", recorder="moth", site="Ridge", start="", end="2024-05-02T00:00")
    post("/deployments", 400, recorder="moth", site="Creek", start="2024-05-01T00:00")
    post("/deployments", recorder="moth", site="Creek", start="2024-05-02T00:00")
    post("/sites/1", name="High ridge", latitude=-27.4, longitude=152.9, timezone="Australia/Brisbane")
    assert effort() == [("Creek", "03", 10, 2), ("High ridge", "01", 5, 1), ("High ridge", "02", 5, 1)]
    with study.read() as session:
        hours = series.by_hour(session, Selection(site="High ridge"))
    assert {hour: (one.seconds, one.rate) for hour, one in enumerate(hours) if one.seconds} == {
        0: (300, 12),
        23: (300, 12),
    }
    for fields in ({"name": "creek"}, {"name": "x", "latitude": 1}, {"name": "x", "timezone": "EST"}):
        post("/sites/1", 400, **fields)

    # A device goes on using the old name.
    send(study, heard("2024-05-09T01:00Z", {}, "ridge", recorder="other"))
    post("/deployments/1/remove")
    assert effort() == [("", "01", 10, 2), ("Creek", "03", 10, 2), ("High ridge", "09", 10, 0)]
    post("/sites/2/merge", into="High ridge")
    assert [row[:2] for row in effort()] == [
        ("", "01"),
        ("High ridge", "03"),
        ("High ridge", "04"),
        ("High ridge", "09"),
    ]


def test_activity_tells_no_effort_from_no_detections_and_marks_detectors(study, admin):
    newer = derive_id("newer")
    send(study, heard("2024-05-01T06:00Z", {1: 0.9}), heard("2024-05-03T06:00Z", {}))
    send(study, heard("2024-05-04T06:00Z", {1: 0.9, 5: 0.9}, detector=newer))
    admin.post("/sites/1", data={"name": "Ridge", "latitude": 51.5, "longitude": 0})
    page = admin.get("/activity").text
    assert "2024-05-02: no effort" in page
    assert "2024-05-03: 0 in 10 min" in page
    assert "04:25" <= page.split(">Sunrise ")[1][:5] <= "04:33"
    with study.read() as session:
        assert [one.rate for one in series.by_day(session, Selection()).sums] == [6, None, 0, 12]
        assert series.detector_changes(session, Selection())[1:] == [(date(2024, 5, 4), newer[:6])]


@pytest.mark.parametrize(
    ("latitude", "longitude", "hours"), [(51.5, 0, 1), (-27.4, 152.9, 10), (-27.4, 152.9, 0), (62, -150, -8)]
)
def test_sunrise_and_sunset_are_right_on_any_clock(latitude, longitude, hours):
    light = daylight([Place(latitude, longitude, date(2024, 5, 1), hours * 3600)])
    for minute, event in ((light.sunrise, sun.sunrise), (light.sunset, sun.sunset)):
        time = event(Observer(latitude, longitude), date(2024, 5, 1)) + timedelta(hours=hours)
        assert minute == pytest.approx(time.hour * 60 + time.minute, abs=5)


def test_a_polar_night_has_no_sunrise_and_the_date_line_splits_no_plot():
    light = daylight([Place(78, 15, date(2024, 12, 21), 3600)])
    assert (light.sunrise, light.sunset, light.dark.min()) == (None, None, 1)
    layout = lay_out(
        [Site(id=1, latitude=-17, longitude=179.9), Site(id=2, latitude=-17.1, longitude=-179.9)]
    )
    assert layout.places[1] < layout.places[2]
    assert layout.scale_km == 5


def test_presence_is_reviewed_best_first_until_the_first_yes(study, admin):
    scores = {10: 0.99, 20: 0.95, 30: 0.9, 40: 0.85}
    ridge, creek = (heard("2024-05-01T06:00Z", scores, site, recorder=site) for site in ("Ridge", "Creek"))
    send(study, ridge, creek, heard("2024-05-03T06:00Z", {}))

    def history(**query):
        return [list(row.values())[:4] for row in table(admin, "histories", target="beep", days=1, **query)]

    def asked():
        catch_up(study)
        advance_checks(study, 10)
        return sorted(
            (one.run_id == ridge.run_id, one.start)
            for one in rows(study, DetectionRow, DetectionRow.clip_request == "wanted")
        )

    assert history() == [["Creek", "NA", "NA", "NA"], ["Ridge", "NA", "NA", "0"]]
    assert history(verdict="kept") == [["Creek", "1", "NA", "NA"], ["Ridge", "1", "NA", "0"]]
    admin.post(
        "/presence", data={"target": "beep", "first_day": "2024-05-01", "last_day": "", "days": 1, "best": 3}
    )
    assert asked() == [(False, 10), (True, 10)]
    send(study, ClipGone(detection=ridge.detection_id("beep", 10)), clip_of(creek, 10, "best"))
    assert asked() == [(True, 20)]
    assert [(one.name, one.open_count) for one in rows(study, Campaign) if one.task_count] == [
        ("Presence: beep", 1)
    ]
    assert all(f'title="{state}' in admin.get("/presence").text for state in ("in review", "clip asked for"))
    judge(study, admin.person, ridge, 20, "yes")
    for start, following in ((10, [(False, 20)]), (20, [(False, 30)]), (30, [])):
        judge(study, admin.person, creek, start, "no")
        assert asked() == following
    assert cells(table(admin, "histories"), "y.2024-05-01") == [("0",), ("1",)], "as on the page"
    assert [row[2] for row in history(first_day="2024-04-30")] == ["NA", "1"], "other occasions"
    assert [row[1] for row in history(best=4)] == ["NA", "1"]
    assert 'title="not detected: 4' in admin.get("/presence").text
    assert 'title="not detected: 4' not in admin.get("/presence?days=1&last_day=2024-05-02").text


@sqlite_only
def test_an_occasion_whose_clips_are_out_of_reach_says_so_and_is_no_absence(study, admin):
    of = heard("2024-05-01T06:00Z", {10: 0.9})
    send(study, of, clip_of(of, 10, "best").model_copy(update={"audio": None}))
    admin.post("/presence", data={"target": "beep", "first_day": "2024-05-01", "days": 1, "best": 3})
    catch_up(study)
    advance_checks(study, 10)
    assert 'title="cannot be heard' in admin.get("/presence").text
    assert cells(table(admin, "histories"), "y.2024-05-01") == [("NA",)]


@sqlite_only
def test_exports_keep_places_secret_and_text_as_text(study, admin, tmp_path, capsys):
    site = '=HYPERLINK("<i>nest</i>")'
    of = heard("2024-05-01T06:00+10:00", {10: 0.9, 20: 0.95}, site, name="@nest.wav")
    send(study, of)
    admin.post("/sites/1", data={"name": site, "latitude": -27.4321, "longitude": 152.9876})
    judge(study, admin.person, of, 20, "yes")
    assert all("<i>nest" not in admin.get(path).text for path in ("/", *PAGES))
    for kind in ("detections", "effort", "histories"):
        assert table(admin, kind, target="beep")[0]["site"] == f"'{site}"
    (occurrence,) = table(admin, "occurrences", target="beep", scientific_name="Ninox boobook")
    assert cells([occurrence], "scientificName", "decimalLatitude", "decimalLongitude") == [
        ("Ninox boobook", "-27.45", "152.95")
    ]
    assert 7400 < int(occurrence["coordinateUncertaintyInMeters"]) < 7600
    assert not any(secret in str(occurrence) for secret in ("nest", "moth", "4321"))
    assert table(admin, "occurrences", grid=0)[0]["decimalLatitude"] == "-27.4321"

    with zipfile.ZipFile(io.BytesIO(admin.get("/api/v1/exports/clips").content)) as clips:
        (row,) = csv.DictReader(io.StringIO(clips.read("clips.csv").decode()))
        assert (clips.read(row["clip"]), row["file"]) == (clip_of(of, 20).audio, "'@nest.wav")
    study.storage.path(rows(study, ClipRow)[0].sha256).unlink()
    assert zipfile.ZipFile(io.BytesIO(admin.get("/api/v1/exports/clips").content)).namelist() == ["clips.csv"]
    for query in (
        "detections?site=Nowhere",
        "effort?target=bep",
        "histories?verdict=all",
        "detections?verdikt=confirmed",
    ):
        assert admin.get(f"/api/v1/exports/{query}").status_code in (400, 422)

    output = tmp_path / "out.csv"
    for data, kind, code in ((study.settings.data, "occurrences", 0), (tmp_path / "none", "effort", 2)):
        with pytest.raises(SystemExit) as exited:
            main(["export", kind, "--data", str(data), "-o", str(output)])
        assert exited.value.code == code
    assert output.read_bytes() == admin.get("/api/v1/exports/occurrences").content
    assert "holds no study" in capsys.readouterr().err


@sqlite_only
def test_viewers_and_their_tokens_read_and_annotators_do_not(study, client_of):
    viewer, annotator, nobody = client_of("viewer"), client_of("annotator"), client_of()
    assert {viewer.get(path).status_code for path in PAGES if path != "/sites/1"} == {200}
    send(study, heard("2024-05-01T06:00Z", {1: 0.9}))
    api = ("/api/v1/sites", "/api/v1/targets", "/api/v1/exports/effort")
    assert {viewer.get(path).status_code for path in (*PAGES, *api)} == {200}
    assert {annotator.get(path).status_code for path in (*PAGES, *api)} == {403}
    changes = ("/sites/1", "/deployments", "/presence", "/exports/webhook", "/api/detections/x/ask")
    assert {viewer.post(path).status_code for path in changes} == {403}

    page = viewer.post("/exports/tokens", data={"name": "R"}).text
    token, token_hash = page.split('id="token">')[1].split("<")[0], page.split('token_hash" value="')[1][:64]

    def status(path="/api/v1/targets", token=token):
        return nobody.get(path, headers={"Authorization": f"Bearer {token}"}).status_code

    assert (status(), status(token="wrong"), status("/detections"), nobody.get(api[0]).status_code) == (
        200,
        401,
        303,
        401,
    )
    for change, expected in (
        ({"role": "annotator"}, 403),
        ({"role": "viewer", "is_removed": True}, 401),
        ({"is_removed": False}, 200),
    ):
        with study.write() as session:
            session.execute(update(Person).filter_by(id=viewer.person.id).values(change))
        assert status() == expected
    viewer.post("/exports/tokens/revoke", data={"token_hash": token_hash})
    assert status() == 401


@pytest.fixture
def receiver():
    """Fails the first post, and takes the rest."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(server.posts) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_webhook_tells_once_of_a_confirmation_that_stands(study, admin, receiver):
    assert admin.post("/exports/webhook", data={"url": "not an address"}).status_code == 400
    admin.post("/exports/webhook", data={"url": f"http://127.0.0.1:{receiver.server_port}/hook"})
    of = heard("2024-05-01T06:00+10:00", {10: 0.9, 20: 0.95})
    send(study, of)

    def posts_in_time():
        catch_up(study)
        deliver_due(study)
        with study.write() as session:
            session.execute(update(FirstDetection).where(FirstDetection.due.is_not(None)).values(due=now()))
        deliver_due(study)
        return len(receiver.posts)

    judge(study, admin.person, of, 10, "yes")
    catch_up(study)
    judge(study, admin.person, of, 10, "no")
    assert posts_in_time() == 0
    judge(study, admin.person, of, 20, "yes")
    assert posts_in_time() == 1
    assert "answered 503" in admin.get("/exports").text
    judge(study, admin.person, of, 10, "yes")
    assert [posts_in_time(), posts_in_time()] == [2, 2]
    headers, body = receiver.posts[1]
    assert (
        json.loads(body).items()
        >= {"site": "Ridge", "target": "beep", "time": "2024-05-01T06:00:20+10:00"}.items()
    )
    secret = rows(study, Webhook)[0].secret.encode()
    assert headers["X-Listenpost-Signature"] == f"sha256={hmac.new(secret, body, 'sha256').hexdigest()}"
