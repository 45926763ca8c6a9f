import re
from pathlib import Path

import listenpost_server
from listenpost_proto.joining import from_join_string
from listenpost_proto.records import Problem
from listenpost_server.fleet.enrolment import invite_device
from listenpost_server.people.logins import admin_link
from listenpost_server.people.tables import Login, Person
from tests.server.campaigning import answer, keep, make_campaign, next_tasks, post, sqlite_only
from tests.server.messages import clip, recording, report, rows, send, upload
from tests.support import tone_detector

PASSWORD = "a long enough password"
ROLES = ("annotator", "viewer", "lead", "admin")
LEADS, ANNOTATORS, READERS = {"lead", "admin"}, {"annotator", "lead", "admin"}, {"viewer", "lead", "admin"}
# The first pattern that fits says who may. A route that none names is for leads.
WHO_MAY = {
    r"\w+ /(login|logout|welcome/.*|api/join|health|ready)": {None, *ROLES},
    r"GET /": set(ROLES),
    r"\w+ /(people.*|exports/webhook|server|devices/(alerts|server).*)": {"admin"},
    r"\w+ /(api/)?review.*": ANNOTATORS,
    r"\w+ /api/tasks/(next|give-back|.*/(answer|spectrogram.png|audio.wav))": ANNOTATORS,
    r"GET /(metrics|detections|activity|sites.*|presence|exports|api/clips/.*|api/v1/.*)": READERS,
    r"GET /(audits|reports|studies).*": READERS,
    r"POST /exports/tokens.*": READERS,
    r".*": LEADS,
}


@sqlite_only
def test_every_route_refuses_those_it_is_not_for(client_of, routes):
    clients = {role: client_of(role) for role in (None, *ROLES)}
    assert len(routes) > 100
    # Either would hide a route from this test.
    sources = Path(listenpost_server.__file__).parent.rglob("*.py")
    assert [path for path in sources if re.search(r"include_in_schema|\.add_route\(", path.read_text())] == []
    wrong = []
    # Logging out comes last.
    for method, path, _ in sorted(routes, key=lambda route: route[1] == "/logout"):
        allowed = next(
            roles for pattern, roles in WHO_MAY.items() if re.fullmatch(pattern, f"{method} {path}")
        )
        for role, client in clients.items():
            response = client.request(method, re.sub(r"\{.*?\}", "0" * 32, path))
            is_sent_away = response.headers.get("location") == "/login" and path != "/logout"
            if (response.status_code in (401, 403) or is_sent_away) == (role in allowed):
                wrong.append((role, method, path, response.status_code))
    assert wrong == []


def test_the_first_link_works_once_and_only_hashes_are_kept(study, client_of):
    stale, link = (admin_link(study, even_if_set_up=False).removeprefix(study.settings.url) for _ in range(2))
    client = client_of()
    assert "used or has expired" in client.get(stale).text
    assert "at least 10 characters" in client.post(link, data={"name": "Ann", "password": "short"}).text
    client.post(link, data={"name": "Ann", "password": PASSWORD})
    assert client.get("/people").status_code == 200
    assert "used or has expired" in client_of().post(link, data={"name": "Bo", "password": PASSWORD}).text
    assert admin_link(study, even_if_set_up=False) is None
    assert rows(study, Person)[0].password_hash.startswith("$argon2")
    assert rows(study, Login)[0].token_hash not in client.cookies.values()

    other = client_of()
    assert other.post("/login", data={"name": " ANN", "password": PASSWORD}).status_code == 303
    other.post("/logout")
    assert other.get("/people").status_code == 303

    reset = admin_link(study, even_if_set_up=True).removeprefix(study.settings.url)
    other.post(reset, data={"name": "Ann", "password": "another long password"})
    assert (client.get("/people").status_code, other.get("/people").status_code) == (303, 200)


def test_users_text_stays_text_on_every_page(study, client_of, routes):
    markup = "<script>alert(1)</script>"
    client = client_of("admin", markup)
    upload(study, client, {"detector/d.onnx": tone_detector({markup: 2000})})
    client.post("/devices", data={"name": markup})
    named = recording(markup, site=markup)
    send(study, report(named), clip(named, target=markup), Problem(name=markup, cause=markup))
    for path in ("/", "/review", "/detections", "/detectors", "/devices", "/people"):
        page = client.get(path)
        assert page.status_code == 200
        assert "&lt;script&gt;" in page.text
        assert markup not in page.text
    for path in (path for method, path, _ in routes if method == "GET" and "{" not in path):
        page = client.get(path)
        assert markup not in page.text or "html" not in page.headers["content-type"], path


@sqlite_only
def test_markup_in_a_campaign_stays_text_for_leads_and_volunteers(study, client_of):
    markup = "'\"><script>alert(1)</script></textarea>"
    lead, person = client_of("admin", markup), client_of("annotator", f"{markup} 2")
    send(study, *[clip(recording(markup, site=markup), start=start, target=markup) for start in (1, 3, 5)])
    campaign = make_campaign(study, lead, name=markup, targets=markup, instructions=markup, panel_size=2)
    home, guide = f"/campaigns/{campaign}", f"/review/{campaign}/guide"
    tasks = next_tasks(lead, campaign)
    for task in tasks:
        answer(lead, task, "yes", note=markup)
    keep(lead, campaign, tasks[0], "catalogue", explanation=markup)
    answer(person, next_tasks(person, campaign)[0], "no", note=markup, other_species=markup)
    post(person, f"/review/{campaign}/questions", text=markup)
    post(lead, f"{home}/questions/1", text=markup)
    post(lead, f"{home}/notices", text=markup)
    tabs = ("", "/examples", "/messages", "/settings", "/agreement", "/disputes")
    pages = [lead.get(path) for path in ("/campaigns", "/campaigns/new", *(home + tab for tab in tabs))]
    pages += [person.get(path) for path in ("/review", "/review?choose=1", guide)]
    post(lead, f"{home}/pilot", tasks=2, people=2)
    pages.append(lead.get(home))
    post(lead, f"{home}/finish", message=markup)
    for page in (*pages, person.get(guide)):
        # The header names whoever is logged in.
        main = page.raise_for_status().text.split("<main>")[1]
        assert "&lt;script&gt;" in main, page.url
        assert "<script>alert" not in page.text


def test_a_join_string_admits_one_device_however_often_it_asks(study, client_of):
    request = {"code": from_join_string(invite_device(study, "Ridge Top!")).code, "secret": "a" * 64}
    first, again = (client_of().post("/api/join", json=request).json() for _ in range(2))
    assert first == again
    assert first["device"].startswith("ridge-top-")
    assert "Another device" in client_of().post("/api/join", json=request | {"secret": "b" * 64}).text
    assert "did not make" in client_of().post("/api/join", json=request | {"code": "made up"}).text
