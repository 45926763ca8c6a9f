"""Nobody gets a task twice, and no task gets more people than it needs."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from listenpost_server.agreement.consensus import consensus
from listenpost_server.database.base import now
from listenpost_server.review.seats import panel_wanted
from listenpost_server.review.tables import Assignment, LabelRow, Task
from tests.server.campaigning import (
    answer,
    campaign_row,
    make_campaign,
    next_tasks,
    post,
    send_clips,
    sqlite_only,
    tasks_of,
    work,
)
from tests.server.messages import clip, rows, send


def assert_counts_hold(study, campaign):
    row, tasks = campaign_row(study, campaign), tasks_of(study, campaign).values()
    assert (row.task_count, row.open_count) == (len(tasks), sum(task.is_open for task in tasks))


def test_six_people_at_once_give_every_task_exactly_its_panel(study, client_of):
    lead, people = client_of("lead"), [client_of("annotator") for _ in range(6)]
    send_clips(study, 14)
    campaign = make_campaign(study, lead, panel_size=3)
    with ThreadPoolExecutor(6) as pool:
        given = list(pool.map(lambda person: [task["id"] for task in work(study, person, campaign)], people))
    assert all(len(ids) == len(set(ids)) for ids in given)
    assert Counter(task for ids in given for task in ids) == dict.fromkeys(tasks_of(study, campaign), 3)
    assert {label.purpose for label in rows(study, LabelRow)} == {"panel"}
    assert campaign_row(study, campaign).open_count == 0


@pytest.mark.parametrize(
    ("size", "votes", "wanted"),
    [
        (13, "", 4),
        (13, "yyyy", 0),
        (13, "yyyn", 2),
        (13, "ynynynynynyn", 1),
        (3, "", 2),
        (3, "yy", 0),
        (3, "yn", 1),
    ],
)
def test_an_early_stop_asks_only_as_many_as_could_settle_it(size, votes, wanted):
    cast = [{"y": "yes", "n": "no"}[vote] for vote in votes]
    assert panel_wanted(size, False, cast) == wanted
    assert panel_wanted(size, True, cast) == size - len(votes)


@sqlite_only
def test_a_clear_answer_stops_early_except_on_the_fixed_share(study, client_of):
    lead, people = client_of("lead"), [client_of("annotator") for _ in range(3)]
    send_clips(study, 10)
    campaign = make_campaign(study, lead, panel_size=3)
    with study.write() as session:
        session.execute(update(Task).values(lot=(Task.start - 0.5) / 10))
    post(
        lead, f"/campaigns/{campaign}/settings", name="Dawn", panel_size=3, stops_early="on", fixed_percent=30
    )
    work(study, people[0], campaign)
    work(
        study,
        people[1],
        campaign,
        lambda task: "uncertain" if task.start == 9 else "yes" if task.start % 2 else "no",
    )
    tasks = tasks_of(study, campaign)
    assert sorted(tasks[task["id"]].start for task in work(study, people[2], campaign)) == [1, 2, 3, 9]
    assert sorted(task.start for task in tasks.values() if task.is_fixed_panel) == [1, 2, 3]

    # A change of mind makes a settled task unclear again.
    reopened = next(task for task in tasks.values() if task.start == 6)
    answer(people[0], {"id": reopened.id}, "yes")
    assert [task["id"] for task in next_tasks(people[2], campaign)] == [reopened.id]
    assert_counts_hold(study, campaign)


def test_a_second_pass_goes_to_someone_else_and_has_no_vote(study, client_of):
    lead, first, second = client_of("lead"), client_of("annotator"), client_of("annotator")
    send_clips(study, 8)
    campaign = make_campaign(study, lead, panel_size=1, second_pass_percent=25)
    with study.write() as session:
        session.execute(update(Task).values(lot=(Task.start - 0.5) / 8000))
    assert len(work(study, first, campaign, lambda task: "yes")) == 8
    assert len(work(study, second, campaign, lambda task: "no")) == 2
    assert [label.author_id for label in rows(study, LabelRow, LabelRow.purpose == "second pass")] == [
        second.person.id
    ] * 2
    with study.read() as session:
        assert [(one.verdict, one.votes) for one in consensus(session)] == [("yes", 1)] * 8
    assert campaign_row(study, campaign).open_count == 0


@sqlite_only
def test_seats_lapse_or_are_given_back_and_a_late_answer_is_still_kept(study, client_of):
    away, one, other = (client_of("annotator") for _ in range(3))
    send_clips(study, 2)
    held = next_tasks(away)
    assert (len(held), next_tasks(one)) == (2, [])
    with study.write() as session:
        session.execute(update(Assignment).values(held_until=now() - timedelta(seconds=1)))
    assert (next_tasks(one), next_tasks(away)) == (held, [])
    one.post("/api/tasks/give-back?campaign=devices")
    assert len(work(study, other, "devices")) == 2
    answer(away, held[0], "uncertain")
    assert [label.purpose for label in rows(study, LabelRow)] == ["panel", "panel", "second pass"]


def test_the_expert_is_offered_every_task_and_takes_no_seat(study, client_of):
    lead, expert, person = client_of("lead"), client_of("annotator"), client_of("annotator")
    send_clips(study, 5)
    campaign = make_campaign(study, lead, panel_size=1, reference_id=expert.person.id)
    assert len(work(study, expert, campaign, most=2)) == 2
    assert len(next_tasks(expert, campaign)) == 3
    assert len(work(study, person, campaign)) == 5
    assert len(work(study, expert, campaign)) == 3
    with study.read() as session:
        assert {one.decided_by for one in consensus(session)} == {"expert"}


@sqlite_only
def test_someone_who_has_answered_all_is_given_new_tasks_and_requested_ones_first(study, client_of):
    person = client_of("annotator")
    send_clips(study, 3)
    assert len(work(study, person, "devices")) == 3
    send(study, *[clip(start=start) for start in range(10, 20)])
    assert len(work(study, person, "devices", most=2)) == 2
    send(study, clip(start=30, reason="requested"))
    tasks = tasks_of(study, "devices")
    starts = [tasks[task["id"]].start for task in work(study, person, "devices")]
    assert (starts[0], len(starts)) == (30, 9)


@sqlite_only
def test_counts_and_panels_hold_through_any_mix_of_answers_exclusions_and_new_settings(study, client_of):
    lead, people = client_of("lead"), [client_of("annotator") for _ in range(5)]
    send_clips(study, 6)
    campaign, draw = make_campaign(study, lead, panel_size=2), random.Random(1)
    home = f"/campaigns/{campaign}"
    for _ in range(30):
        person = draw.choice(people)
        match draw.randrange(5):
            case 0:
                early = draw.choice(["on", ""])
                post(lead, f"{home}/settings", name="Dawn", panel_size=draw.randint(1, 4), stops_early=early)
            case 1:
                lead.post(f"{home}/{draw.choice(['exclude', 'include'])}", data={"person": person.person.id})
            case _:
                work(study, person, campaign, lambda task: draw.choice(["yes", "no"]), most=2)
        assert_counts_hold(study, campaign)
    post(lead, f"{home}/settings", name="Dawn", panel_size=5)
    for person in people:
        lead.post(f"{home}/include", data={"person": person.person.id})
        work(study, person, campaign)
    assert (
        len({(label.task_id, label.author_id) for label in rows(study, LabelRow)})
        == 30
        == len(rows(study, LabelRow))
    )
    with study.read() as session:
        assert {one.votes for one in consensus(session)} == {5}
    assert campaign_row(study, campaign).open_count == 0
