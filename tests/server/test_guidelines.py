"""A test for each guideline of Dubus et al. 2024, in the order of docs/campaigns.md."""

import csv
import io
import re

import numpy as np
import pytest
import soundfile
from PIL import Image

from listenpost_server.agreement.consensus import consensus
from listenpost_server.campaigns.pilot import panel_size_for
from listenpost_server.review.tables import LabelRow, ReviewedSpanRow
from tests.server.campaigning import (
    add_archive,
    answer,
    campaign_row,
    has_call,
    keep,
    make_campaign,
    next_tasks,
    post,
    send_clips,
    sqlite_only,
    tasks_of,
    truth,
    work,
    write_card,
)
from tests.server.messages import clip, recording, rows, send

PASSWORD = "a long enough password"


@pytest.fixture
def lead(client_of):
    return client_of("admin", "Lead")


@pytest.fixture
def people(client_of):
    return [client_of("annotator", f"Annotator {number}") for number in (1, 2, 3)]


def text_of(response):
    assert response.status_code == 200, response.text
    return " ".join(re.sub(r"<.*?>", " ", response.text, flags=re.DOTALL).split())


def contrary(task):
    return "no" if has_call(task) else "yes"


@sqlite_only
def test_a_link_gives_a_personal_login_and_a_queue_that_resumes(study, client_of, lead):
    send_clips(study, 5)
    campaign = make_campaign(study, lead)
    page = lead.post(f"/campaigns/{campaign}/invite", data={"places": 2}).text
    link, laptop, phone = re.search(r"/welcome/[\w-]+", page)[0], client_of(), client_of()
    post(laptop, link, name="Annotator 1", password=PASSWORD)
    assert laptop.get("/review").headers["location"] == f"/review/{campaign}/guide"
    first = next_tasks(laptop, campaign)
    answer(laptop, first[0], "yes")
    post(phone, "/login", name="Annotator 1", password=PASSWORD)
    rest = work(study, phone, campaign)
    assert (rest[:2], len(rest)) == (first[1:], 4)
    assert first[0] not in rest


@sqlite_only
def test_everyone_sees_the_same_picture_and_it_is_fixed_once_they_answer(study, lead, people):
    send_clips(study, 1)
    view = {"low_hz": 1500, "high_hz": 2500, "palette": "gray_r"}
    campaign = make_campaign(study, lead, panel_size=2, **view)
    one, other = (next_tasks(person, campaign)[0] for person in people[:2])
    picture = people[0].get(one["picture"]).content
    assert people[1].get(other["picture"] + "&palette=magma&high_hz=3000").content == picture
    assert all(1500 <= hz <= 2500 for hz, _ in one["frequencies"])
    assert np.median(Image.open(io.BytesIO(picture)).convert("L")) > 200

    settings, wider = f"/campaigns/{campaign}/settings", {"name": "Dawn", **view, "high_hz": 3000}
    assert people[0].post(settings, data=wider).status_code == 403
    post(lead, settings, **wider)
    assert next_tasks(people[0], campaign)[0]["picture"] != one["picture"]
    answer(people[0], one, "yes")
    assert "must stay as it is" in lead.post(settings, data=wider | {"high_hz": 3500}).text
    post(lead, settings, name="Renamed")
    assert campaign_row(study, campaign).front_end["high_hz"] == 3000


@sqlite_only
def test_no_response_to_an_annotator_holds_a_score_an_answer_a_file_name_or_a_position(study, lead, people):
    named = recording("nest-site.wav", site="Hidden Gully")
    sent = [clip(named, start=start) for start in (123.5, 321.5, 456.5)]
    send(study, *sent)
    campaign = make_campaign(study, lead, is_open=False, panel_size=2, check_percent=100)
    example, check = work(study, lead, campaign, lambda task: {"verdict": "yes", "note": "lead's secret"}, 2)
    keep(lead, campaign, example, "catalogue")
    keep(lead, campaign, check, "check", explanation="check's secret")
    post(lead, f"/campaigns/{campaign}/open")
    blind, responses = people[1], []
    before = next_tasks(blind, campaign)
    work(
        study,
        people[0],
        campaign,
        lambda task: {"verdict": "no", "note": "first's secret", "other_species": "Wren"},
    )
    post(people[0], f"/review/{campaign}/questions", text="question's secret")

    blind.event_hooks["response"] = [lambda response: responses.append((response.read(), response.headers))]
    assert next_tasks(blind, campaign) == before
    for task in before:
        blind.get(task["picture"]).raise_for_status()
        blind.get(task["audio"]).raise_for_status()
        answer(blind, task, "yes")
    for path in ("/review?choose=1", f"/review/{campaign}", f"/review/{campaign}/guide"):
        blind.get(path).raise_for_status()
    post(lead, f"/campaigns/{campaign}/finish")
    assert "Your part" in blind.get(f"/review/{campaign}/guide").text

    everything = b"".join(body + str(headers.raw).encode() for body, headers in responses)
    secrets = [
        "nest-site",
        "Hidden Gully",
        "moth",
        "2024",
        "0.4321",
        "secret",
        "Wren",
        "Annotator 1",
        named.id,
    ]
    secrets += [text for one in sent for text in (one.id, *(str(time) for time in (*one.frame, *one.span)))]
    assert [text for text in secrets if text.encode() in everything] == []


@sqlite_only
def test_check_items_look_like_any_other_and_never_become_labels(study, lead, people):
    send_clips(study, 8)
    campaign = make_campaign(study, lead, is_open=False, panel_size=1, check_percent=100)
    checks = {task["id"] for task in work(study, lead, campaign, most=3)}
    post(lead, f"/campaigns/{campaign}/examples/checks", count=3)
    post(lead, f"/campaigns/{campaign}/open")
    person, tasks, seen = people[0], tasks_of(study, campaign), []
    while (reply := person.post("/api/tasks/next", json={"campaign": campaign, "count": 1}).json())["tasks"]:
        [task] = reply.pop("tasks")
        assert reply.pop("done") == len(seen)
        responses = [person.get(task["picture"]), person.get(task["audio"])]
        responses.append(answer(person, task, contrary(tasks[task["id"]])))
        heads = [(one.status_code, {**one.headers, "content-length": ""}) for one in responses]
        seen.append((task["id"], repr([task, reply, heads, responses[-1].content]).replace(task["id"], "")))
    assert [key in checks for key, _ in seen] == [True, False] * 3 + [False] * 2
    assert len({looks for _, looks in seen}) == 1
    for table in (LabelRow, ReviewedSpanRow):
        assert [row.author_id for row in rows(study, table, table.task_id.in_(checks))] == [
            lead.person.id
        ] * 3
    assert "Annotator 1 8 – 0 of 3" in text_of(lead.get(f"/campaigns/{campaign}"))  # noqa: RUF001


@sqlite_only
def test_playback_runs_from_a_quarter_to_four_times_the_speed(study, people):
    send(study, clip(hz=2500))
    [task] = next_tasks(people[0])
    assert task["speeds"] == [0.25, 0.5, 1, 2, 4]
    for speed in task["speeds"]:
        audio, rate = soundfile.read(io.BytesIO(people[0].get(f"{task['audio']}&speed={speed}").content))
        assert len(audio) / rate == pytest.approx(2 / speed)
        assert np.abs(np.fft.rfft(audio)).argmax() * rate / len(audio) == pytest.approx(
            2500 * speed, rel=0.002
        )


@sqlite_only
def test_stretches_come_in_time_order_with_context_on_both_sides(study, lead, people, tmp_path):
    add_archive(study, lead, write_card(tmp_path / "card"))
    campaign = make_campaign(study, lead, way="boxes", source="random", archive=1, seconds=5, panel_size=1)
    given, tasks = work(study, people[0], campaign, lambda task: {"boxes": []}), tasks_of(study, campaign)
    assert [tasks[task["id"]].start for task in given] == [0, 5, 10, 15] * 2
    assert (given[1]["seconds"], given[1]["frame"]) == (5.5, [0.25, 5.25])


@sqlite_only
def test_instructions_say_what_a_box_holds(study, lead, people):
    send_clips(study, 1)
    campaign = make_campaign(study, lead, way="boxes", box_holds="bout", instructions="Only the long song.")
    guide = people[0].get(f"/review/{campaign}/guide")
    for page in (guide, people[0].get(post(people[0], f"/review/{campaign}/start"))):
        assert "Draw one box around each bout of calls. Only the long song." in text_of(page)


def test_a_pilot_suggests_the_panel_size_for_each_period(study, lead, people):
    for month in (5, 6):
        of = recording(f"{month}.wav")
        send_clips(study, 11, of.model_copy(update={"day": of.day.replace(month=month)}))
    campaign, june = make_campaign(study, lead, is_open=False, panel_size=1), recording("6.wav").id
    home = f"/campaigns/{campaign}"
    post(lead, f"{home}/pilot", tasks=21, people=2)
    assert len(work(study, people[0], campaign)) == 21
    work(
        study, people[1], campaign, lambda task: contrary(task) if task.recording_id == june else truth(task)
    )
    assert work(study, people[2], campaign) == []
    page = text_of(lead.get(home))
    assert "Pilot: 21 of 21 tasks done" in page
    assert re.search(r"2024-05 beep 1[01] 1 1.00 ", page)
    assert re.search(r"2024-06 beep 1[01] 13 -0.9", page)

    post(lead, f"{home}/pilot/end", panel_size=1, months=["2024-05", "2024-06"], sizes=[0, 3])
    for task in tasks_of(study, campaign).values():
        assert task.wanted == max(0, (3 if task.recording_id == june else 1) - 2 * (task.priority < 0))
    assert [panel_size_for(alpha) for alpha in (0.9, 0.8, 0.7, 0.5, 0.3, 0.1, -0.2)] == [
        1,
        1,
        3,
        5,
        11,
        13,
        13,
    ]


def test_a_catalogue_gives_duration_and_band_and_practice_gives_feedback(study, lead, people):
    send_clips(study, 4)
    campaign = make_campaign(study, lead, is_open=False, panel_size=1)
    example, practice = work(study, lead, campaign, lambda task: "yes", most=2)
    keep(
        lead,
        campaign,
        example,
        "catalogue",
        duration_s=0.3,
        low_hz=1900,
        high_hz=2100,
        explanation="One note.",
    )
    keep(lead, campaign, practice, "practice", explanation="Faint, but there.")
    assert "Faint, but there." in text_of(lead.get(f"/campaigns/{campaign}/examples"))
    person = people[0]
    assert next_tasks(person, campaign) == []
    post(lead, f"/campaigns/{campaign}/open")

    guide = text_of(person.get(f"/review/{campaign}/guide"))
    assert "yes beep 0.3 s, 1,900–2,100 Hz One note." in guide  # noqa: RUF001
    assert "Faint, but there." not in guide
    assert person.get(example["audio"]).status_code == 200
    first, *others = next_tasks(person, campaign, 10)
    assert (first["id"], first["practice"], [task["practice"] for task in others]) == (
        practice["id"],
        True,
        [False] * 2,
    )
    feedback = {"verdict": "yes", "boxes": None, "is_right": False, "explanation": "Faint, but there."}
    assert answer(person, first, "no").json() == answer(person, first, "yes").json() == feedback
    assert rows(study, LabelRow, LabelRow.author_id == person.person.id) == []


def test_notices_reach_everyone_and_a_reply_only_who_asked(study, lead, people):
    send_clips(study, 2)
    campaign = make_campaign(study, lead, panel_size=2)
    post(lead, f"/campaigns/{campaign}/notices", text="We meet on Friday.")
    reply = people[0].post("/api/tasks/next", json={"campaign": campaign}).json()
    assert reply["notice"] == "We meet on Friday."
    question = {"text": "Is an echo a call?", "task": reply["tasks"][0]["id"]}
    asked = [
        person.post(f"/api/review/{campaign}/questions", json=question).status_code for person in people[:2]
    ]
    assert asked == [204, 404]
    assert "Is an echo a call?" in text_of(lead.get(f"/campaigns/{campaign}/messages"))
    post(lead, f"/campaigns/{campaign}/questions/1", text="No, leave echoes.")
    asker, other = (text_of(person.get(f"/review/{campaign}/guide")) for person in people[:2])
    assert ("Friday" in asker, "Friday" in other, "leave echoes" in asker, "echo" in other) == (
        True,
        True,
        True,
        False,
    )


@sqlite_only
@pytest.mark.parametrize("way", ["clip", "boxes"])
def test_the_default_instructions_prefer_a_miss_to_a_false_mark(study, lead, people, way):
    send_clips(study, 1)
    page = text_of(people[0].get(f"/review/{make_campaign(study, lead, way=way)}/guide"))
    assert "A miss does less harm than a false mark." in page


@sqlite_only
def test_agreement_can_be_checked_while_the_campaign_runs(study, lead, people):
    send_clips(study, 8)
    campaign = make_campaign(study, lead, panel_size=3)
    work(study, people[0], campaign)
    work(study, people[1], campaign, lambda task: "no" if task.start == 1 else truth(task))
    path = f"/campaigns/{campaign}/agreement"
    assert f'href="{path}"' in lead.get(f"/campaigns/{campaign}").text
    page = lead.get(path)
    # They agree on 7 of 8, where chance gives 4.
    assert re.search(r"kappa\D*0\.75", text_of(page))
    assert "<circle" in page.text


@sqlite_only
@pytest.mark.parametrize(
    ("second", "advice"), [(truth, "There are enough people"), (contrary, "More people would help")]
)
def test_the_lead_is_told_whether_there_are_enough_people(study, client_of, lead, second, advice):
    send_clips(study, 4)
    campaign = make_campaign(study, lead, panel_size=5)
    for judge in (truth, second, truth, second, truth):
        work(study, client_of("annotator"), campaign, judge)
    assert advice in text_of(lead.get(f"/campaigns/{campaign}/agreement"))


def test_volunteers_get_a_report_on_the_whole_and_on_their_own_part(study, lead, people):
    send_clips(study, 8)
    campaign = make_campaign(study, lead, panel_size=3)
    for person, misses in zip(people, ([], [], [1]), strict=True):
        work(
            study, person, campaign, lambda task, misses=misses: "no" if task.start in misses else truth(task)
        )
    assert "What was found" not in text_of(people[2].get(f"/review/{campaign}/guide"))
    post(lead, f"/campaigns/{campaign}/finish", message="Now we know where it sings.")
    assert "Read the report" in text_of(people[2].get("/review"))
    report = text_of(people[2].get(f"/review/{campaign}/guide"))
    for part in (
        "where it sings.",
        "People 3 Answers 24 Tasks 8",
        "beep: 4 clips with a call",
        "You found 75% of",
    ):
        assert part in report


@sqlite_only
def test_a_discordant_annotator_is_excluded_and_can_come_back(study, lead, people):
    send_clips(study, 4)
    campaign, odd = make_campaign(study, lead, panel_size=1), people[0]
    work(study, odd, campaign, contrary, most=3)
    post(lead, f"/campaigns/{campaign}/exclude", person=odd.person.id)
    assert (next_tasks(odd, campaign), campaign_row(study, campaign).open_count) == ([], 4)
    assert len(work(study, people[1], campaign, most=2)) == 2
    with study.read() as session:
        assert [one.verdict for one in consensus(session)] == [truth(one) for one in consensus(session)] != []
    post(lead, f"/campaigns/{campaign}/include", person=odd.person.id)
    assert (len(next_tasks(odd, campaign)), len(rows(study, LabelRow))) == (1, 5)


@sqlite_only
def test_boxes_are_merged_and_exported_with_file_annotator_times_and_band(study, lead, people, tmp_path):
    add_archive(study, lead, write_card(tmp_path / "card"))
    chosen = {"source": "chosen", "archive": 1, "seconds": 5, "from_hour": 22, "to_hour": 4, "count": 2}
    campaign = make_campaign(study, lead, way="boxes", panel_size=3, **chosen)
    box = {"target": "beep", "start": 2.25, "end": 2.55, "low_hz": 1900, "high_hz": 2100}
    for person, boxes in zip(people, ([box], [box | {"end": 2.65}], []), strict=True):
        work(study, person, campaign, lambda task, boxes=boxes: {"boxes": boxes if task.start else []})
    with study.read() as session:
        [merged] = [label for one in consensus(session) for label in one.labels]
    assert (merged.start, merged.end, merged.low_hz, merged.high_hz) == pytest.approx((7, 7.35, 1900, 2100))
    export = lead.get(f"/labels/export?campaign={campaign}").content.decode("utf-8-sig")
    row = next(row for row in csv.DictReader(io.StringIO(export)) if row["low_hz"])
    assert (row["file"], row["annotator"], row["label"]) == (
        "ridge_20240502T220000Z.wav",
        "Annotator 1",
        "beep",
    )
    assert [float(row[name]) for name in ("start", "end", "low_hz", "high_hz")] == [7, 7.3, 1900, 2100]
    assert row["start_time"].startswith("2024-05-02T22:00:07")
