"""Making and changing campaigns."""

import shutil

import pytest

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_proto.errors import ListenpostError
from listenpost_server.agreement.consensus import consensus
from listenpost_server.campaigns.filling import fill_campaign
from listenpost_server.jobs.queue import Work
from listenpost_server.jobs.tables import Job
from listenpost_server.people.roles import change_role
from listenpost_server.review.tables import Campaign, LabelRow
from tests.server.campaigning import (
    add_archive,
    answer,
    campaign_row,
    keep,
    make_campaign,
    next_tasks,
    post,
    send_clips,
    sqlite_only,
    tasks_of,
    work,
    write_card,
)
from tests.server.messages import clip, recording, rows, run_next_job, send


@pytest.fixture
def lead(client_of):
    return client_of("admin")


def rerun_last_job(study):
    job = rows(study, Job)[-1]
    return fill_campaign(Work(study, job), **job.arguments)


@sqlite_only
def test_someone_alone_starts_at_once_and_sees_no_panel_until_they_invite(study, lead):
    send_clips(study, 2)
    campaign = make_campaign(study, lead, is_open=False)
    assert len(work(study, lead, campaign)) == 2
    assert campaign_row(study, campaign).open_count == 0
    paths = ["/campaigns", "/campaigns/new", f"/review/{campaign}"]
    paths += [f"/campaigns/{campaign}{tab}" for tab in ("", "/examples", "/messages", "/settings")]
    machinery = [
        "panel",
        "pilot",
        "agreement",
        "practice item",
        "check item",
        "second pass",
        "expert",
        "volunteer",
    ]

    def words_seen():
        pages = "".join(lead.get(path).raise_for_status().text for path in paths).lower()
        return [word for word in machinery if word in pages]

    assert words_seen() == []
    lead.post("/people", data={"role": "annotator"})
    assert words_seen() == machinery


def test_clips_move_from_the_detectors_queue_and_no_choice_of_a_detector_reaches_test_audio(study, lead):
    for day in (1, 2, 3, 4):
        send_clips(study, 2, recording(f"{day}.wav", day=day))
    work(study, lead, "devices", most=1)
    campaign = make_campaign(study, lead, targets="", count=3)
    assert rerun_last_job(study) == "Added 0 task(s)."
    assert campaign_row(study, campaign).targets == ["beep"]
    assert (len(tasks_of(study, campaign)), campaign_row(study, "devices").open_count) == (3, 2)
    post(lead, f"/campaigns/{campaign}/tasks", source="clips")
    assert run_next_job(study) == "Added 2 task(s)."
    assert recording("4.wav").id not in {task.recording_id for task in tasks_of(study, campaign).values()}
    assert (len(tasks_of(study, "devices")), campaign_row(study, "devices").task_count) == (1, 1)


def test_random_stretches_ask_one_target_after_another_and_a_rerun_adds_nothing(study, lead, tmp_path):
    add_archive(study, lead, write_card(tmp_path / "card"))
    campaign = make_campaign(
        study, lead, targets="beep\r\n\r\n boop \r\nbeep", source="random", archive=1, count=3
    )
    assert rerun_last_job(study) == "Added 0 task(s)."
    assert [task["target"] for task in work(study, lead, campaign)] == ["beep"] * 3 + ["boop"] * 3


@sqlite_only
def test_a_choice_that_cannot_work_says_why_and_stores_nothing(study, lead, tmp_path):
    # Unlike any other test's, or the server would find it again by its content.
    card = write_card(tmp_path / "card", seconds=19)
    add_archive(study, lead, card)
    usual = {"name": "Dawn", "targets": "beep", "source": "random", "archive": 1}
    for fields, message in [
        ({"targets": " "}, "Name at least one target"),
        ({"source": "clips"}, "No clip from a detector"),
        ({"archive": ""}, "choose an archive"),
        ({"channel": 2}, "no recording with a channel 2"),
        ({"high_hz": 9000}, "up to 8000 Hz only"),
        ({"low_hz": 3000, "high_hz": 2000}, "from a low to a higher frequency"),
        ({"window_ms": 1}, "the window must be from 11.8 to 3000 ms"),
        ({"seconds": "nan"}, "seconds"),
        ({"palette": "jet"}, "choose one of magma"),
        ({"panel_size": 3, "reference_id": 99}, "The expert must be someone"),
    ]:
        response = lead.post("/campaigns", data=usual | fields)
        assert (response.status_code in (400, 422), message in response.text) == (True, True), fields
    assert rows(study, Campaign) == []

    with pytest.raises(ListenpostError, match="No recording in the archive fits"):
        make_campaign(study, lead, **usual | {"source": "chosen", "first_day": "2030-01-01"})
    shutil.rmtree(card)
    with pytest.raises(ListenpostError, match=r"No task could be added. Left out 14 stretch"):
        make_campaign(study, lead, **usual)


@sqlite_only
def test_an_example_from_another_campaign_counts_only_there(study, client_of, lead):
    person = client_of("annotator")
    send(study, clip(start=50))
    [elsewhere] = work(study, lead, "devices", lambda task: "yes")
    send_clips(study, 1)
    campaign = make_campaign(study, lead, panel_size=1)
    examples = f"/campaigns/{campaign}/examples"
    form = {"task": elsewhere["id"], "author": lead.person.id, "use": "check"}
    assert "cannot serve here" in lead.post(examples, data=form).text
    keep(lead, campaign, elsewhere, "practice")
    assert elsewhere["id"] not in lead.get(f"{examples}?elsewhere=1").text
    practice, _ = work(study, person, campaign)
    with study.read() as session:
        assert [one.campaign_id for one in consensus(session) if one.start == 50] == ["devices"]
    post(lead, f"{examples}/drop", task=practice["id"])
    assert next_tasks(client_of("annotator"), campaign) == []
    assert len(rows(study, LabelRow)) == 2


@sqlite_only
def test_a_dropped_item_returns_unless_it_was_shown_and_a_finished_campaign_gives_none(
    study, client_of, lead
):
    person = client_of("annotator")
    send_clips(study, 1)
    campaign = make_campaign(study, lead, panel_size=2)
    [task] = work(study, lead, campaign)
    keep(lead, campaign, task, "catalogue")
    post(lead, f"/campaigns/{campaign}/examples/drop", task=task["id"])
    assert next_tasks(person, campaign) == []
    keep(lead, campaign, task, "check")
    post(lead, f"/campaigns/{campaign}/examples/drop", task=task["id"])
    post(lead, f"/campaigns/{campaign}/finish")
    assert next_tasks(person, campaign) == []
    post(lead, f"/campaigns/{campaign}/open")
    assert next_tasks(person, campaign) == [task]
    assert "cannot be finished" in lead.post("/campaigns/devices/finish").text


@sqlite_only
def test_a_samplers_clips_are_no_question_for_a_campaign(study, lead):
    send(study, clip(start=5, target=SAMPLER_TARGET), clip(start=9))
    campaign = make_campaign(study, lead, targets="")
    assert campaign_row(study, campaign).targets == ["beep"]


@sqlite_only
def test_stretches_added_to_detectors_clips_get_their_frame_and_band(study, lead, tmp_path):
    send_clips(study, 1)
    campaign = make_campaign(study, lead)
    add_archive(study, lead, write_card(tmp_path / "card"))
    post(lead, f"/campaigns/{campaign}/tasks", source="random", archive=1, count=1)
    run_next_job(study)
    one, other = next_tasks(lead, campaign)
    assert one["frequencies"] == other["frequencies"]
    assert [task.end - task.start for task in tasks_of(study, campaign).values()] == [1, 1]


@sqlite_only
def test_someone_who_was_waiting_when_a_campaign_opened_still_gets_its_guide(study, client_of, lead):
    person = client_of("annotator")
    send_clips(study, 2)
    campaign = make_campaign(study, lead)
    # The empty review page asks this, and reloads once there is a task.
    task = next_tasks(person)[0]
    assert person.get("/review").headers["location"] == f"/review/{campaign}/guide"
    assert person.get(post(person, f"/review/{campaign}/start")).status_code == 200
    answer(person, task, "yes")
    assert person.get("/review").status_code == 200


@sqlite_only
def test_a_check_item_that_was_removed_counts_against_nobody(study, client_of, lead):
    person = client_of("annotator")
    send_clips(study, 3)
    campaign = make_campaign(study, lead, panel_size=2, check_percent=100)
    home, checks = f"/campaigns/{campaign}", work(study, lead, campaign, lambda task: "yes", most=2)
    post(lead, f"{home}/examples/checks", count=2)
    work(study, person, campaign, lambda task: "no")
    pages = home, f"{home}/agreement"
    assert ["0 of 1" in lead.get(page).text.split("right<")[-1] for page in pages] == [True, True]
    for check in checks:
        post(lead, f"{home}/examples/drop", task=check["id"])
    assert ["0 of 1" in lead.get(page).text.split("right<")[-1] for page in pages] == [False, False]


@sqlite_only
def test_the_settings_keep_an_expert_who_has_left_the_study(study, client_of, lead):
    expert = client_of("annotator").person
    send_clips(study, 1)
    campaign = make_campaign(study, lead, panel_size=3, reference_id=expert.id)
    with study.write() as session:
        change_role(session, lead.person, session.merge(expert), "removed")
    assert f'<option value="{expert.id}" selected>' in lead.get(f"/campaigns/{campaign}/settings").text
