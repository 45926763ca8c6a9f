import html
import json
import re

from listenpost_models.panel import files, merging
from listenpost_server.agreement.consensus import consensus
from listenpost_server.agreement.exclusions import exclude
from listenpost_server.agreement.tables import Exclusion
from listenpost_server.results.tables import Group
from listenpost_server.review.tables import Assignment, Campaign, KnownAnswer, LabelRow, Task
from tests.server.messages import rows
from tests.server.panels import Panel, box


def verdicts(study, *conditions):
    with study.read() as session:
        return [(one.verdict, one.decided_by) for one in consensus(session, *conditions)]


def text_of(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def disputes(lead, panel, **query):
    page = lead.get(f"/campaigns/{panel.id}/disputes", params=query).text
    return [json.loads(found) for found in re.findall(r"data-dispute='([^']*)'", page)]


def settle(lead, dispute, verdict):
    said = {"target": dispute["target"], "box": dispute["box"], "verdict": verdict}
    return lead.post(f"/api/tasks/{dispute['task']['id']}/settle", json=said).status_code


def test_a_lead_settles_disputes_and_excludes_an_annotator_reversibly(study, client_of, tmp_path):
    lead, panel = client_of("lead"), Panel(study, 5, panel_size=3)
    page = f"/campaigns/{panel.id}/agreement"
    assert "nothing to compare yet" in text_of(lead.get(page))
    panel.say({"A": "yynny", "B": "yyunn", "<b>C": "ynyn."})
    before = [(verdict, "panel") for verdict in ("yes", "yes", "uncertain", "no", "uncertain")]
    assert verdicts(study) == before
    assert "<b>C" not in lead.get(page).text
    assert "2 disputes" in text_of(lead.get(page)), "the last task still awaits an answer"

    split, close = disputes(lead, panel)
    assert [split["task"]["id"], close["task"]["id"]] == [panel.tasks[2], panel.tasks[1]]
    assert lead.get(split["task"]["picture"]).status_code == 200
    assert [settle(lead, split, verdict) for verdict in ("yes", "yes", "no")] == [204] * 3
    first, second = rows(study, LabelRow, LabelRow.purpose == "ruling")
    assert (second.supersedes_id, second.author_id) == (first.id, lead.person.id)
    before[2] = ("no", "lead")
    assert verdicts(study) == before
    assert (disputes(lead, panel), disputes(lead, panel, settled=1)) == ([close], [split])

    form = {"person": panel.people["B"].id, "reason": "Wrong species"}
    lead.post(f"/campaigns/{panel.id}/exclude", data=form)
    assert [verdict for verdict, _ in verdicts(study)] == ["yes", "uncertain", "no", "no", "yes"]
    assert "Wrong species" in text_of(lead.get(page))
    assert len(rows(study, Task, Task.is_open, Task.campaign_id == panel.id)) == 4
    lead.post(f"/campaigns/{panel.id}/include", data=form)
    assert verdicts(study) == before
    assert len(rows(study, Task, Task.is_open, Task.campaign_id == panel.id)) == 1
    assert rows(study, Exclusion)[0].lifted_by == lead.person.id

    for role in ("annotator", "viewer"):
        other = client_of(role)
        assert other.get(page).status_code == other.get(f"/campaigns/{panel.id}/disputes").status_code == 403
        assert settle(other, close, "no") == 403
        for action in ("exclude", "include"):
            assert other.post(f"/campaigns/{panel.id}/{action}", data=form).status_code == 403

    export = panel.export(tmp_path)
    assert [x.verdict for x in files.consensus(export).rows if x.kind == "label"] == [x for x, _ in before]
    assert f"Krippendorff's alpha {files.agreement(export)['alpha']:.2f}" in text_of(lead.get(page))


def test_the_expert_decides_and_a_second_pass_only_checks(study, client_of, tmp_path):
    lead, panel = client_of("lead"), Panel(study, 4, expert="E", second_pass_share=1)
    panel.say({"A": "yynn", "B": "ynnn", "E": "..yn"})
    assert verdicts(study) == [("yes", "panel"), ("yes", "panel"), ("yes", "expert"), ("no", "expert")]
    merged = files.consensus(panel.export(tmp_path)).rows
    assert [x.verdict for x in merged if x.kind == "label"] == ["yes", "yes", "yes", "no"]
    assert {one["task"]["id"] for one in disputes(lead, panel)} == set(panel.tasks[1:3])
    with study.write() as session:
        check = {"task_id": panel.tasks[0], "campaign_id": panel.id, "purpose": "check", "is_right": False}
        session.add(Assignment(person_id=panel.people["E"].id, **check))
        session.add(KnownAnswer(task_id=panel.tasks[0], campaign_id=panel.id, use="check", answer={}))
    page = text_of(lead.get(f"/campaigns/{panel.id}/agreement"))
    assert "expert 0 of 1" in page
    assert "Second pass 75% of 4 blind answers" in page
    assert "A (simulated) 4 – 0% conservative" in page  # noqa: RUF001
    refused = lead.post(f"/campaigns/{panel.id}/exclude", data={"person": panel.people["E"].id})
    assert refused.status_code == 400


def test_agreement_leaves_out_tasks_that_could_stop_early(study, client_of):
    panel = Panel(study, 4, panel_size=3, stops_early=True, fixed_share=0)
    with study.write() as session:
        for task in panel.tasks[:2]:
            session.get(Task, task).is_fixed_panel = True
    panel.say({"A": "ynyn", "B": "ynny"})
    page = text_of(client_of("lead").get(f"/campaigns/{panel.id}/agreement"))
    assert "Krippendorff's alpha 1.00" in page
    assert "rest on 2 clips" in page


def test_dawid_skene_gives_a_task_the_same_result_however_few_are_asked_for(study):
    panel = Panel(study, 9, panel_size=5)
    panel.say({"A": "yyyynnnny", "B": "yyyynnnny", "C": "yynnyynnn", "D": "ynynynynn", "E": "nyynnyynn"})
    assert verdicts(study)[-1][0] == "no"
    with study.write() as session:
        session.get(Campaign, panel.id).consensus_method = "dawid-skene"
    assert verdicts(study, Task.id == panel.tasks[-1]) == verdicts(study)[-1:] == [("yes", "panel")]
    assert verdicts(study, Group.side == "test") == []


def test_dawid_skene_learns_once_for_any_number_of_questions_and_again_after_any_change(study, monkeypatch):
    panel = Panel(study, 2, panel_size=3, consensus_method="dawid-skene")
    panel.say({"A": "yn", "B": "yn"})
    learnt, real = [], merging.dawid_skene
    monkeypatch.setattr(merging, "dawid_skene", lambda ratings: learnt.append(1) or real(ratings))

    def one_by_one():
        return [verdicts(study, Task.id == task)[0] for task in panel.tasks]

    assert (one_by_one(), len(learnt)) == ([("yes", "panel"), ("no", "panel")], 1)
    panel.say({"A": "ny"})
    assert one_by_one() == verdicts(study) == [("uncertain", "panel")] * 2
    with study.write() as session:
        exclude(session, panel.id, panel.people["B"].id, panel.people["A"])
    assert one_by_one() == [("no", "panel"), ("yes", "panel")]
    with study.write() as session:
        session.get(Campaign, panel.id).reference_id = panel.people["A"].id
    assert one_by_one() == [("no", "expert"), ("yes", "expert")]


def test_boxes_are_grouped_settled_and_exported_alike(study, client_of, tmp_path):
    lead, panel = client_of("lead"), Panel(study, 2, ["beep", "bop"], way="boxes", panel_size=3)
    panel.draw("A", 0, box(0.5, 0.7), box(1.2, 1.4, "bop"))
    panel.draw("A", 0, box(0.6, 0.8, low_hz=1000))
    panel.draw("B", 0, box(0.7, 0.9), box(1.2, 1.4))
    panel.draw("C", 0)
    panel.draw("A", 1)

    def found():
        with study.read() as session:
            agreed = consensus(session, campaign_id=panel.id)
        assert len(agreed) == 4, "each stretch is reviewed for both targets"
        merged = [x.label() for x in files.consensus(panel.export(tmp_path)).rows if x.kind == "label"]
        assert [label for one in agreed for label in one.labels] == merged
        return [(x.target, x.start, x.end, x.low_hz) for x in merged]

    assert found() == [("beep", 5.15, 5.35, 1400)]
    assert "F1, box for box 22%" in text_of(lead.get(f"/campaigns/{panel.id}/agreement"))
    shared, lone = disputes(lead, panel)
    assert [settle(lead, shared, "no"), settle(lead, lone, "yes")] == [204, 204]
    assert found() == [("beep", 5.7, 5.9, 1800)]
    assert (disputes(lead, panel), len(disputes(lead, panel, settled=1))) == ([], 2)
    for wrong in ({"box": None}, {"target": "owl"}, {"box": lone["box"] | {"end": 99}}):
        assert settle(lead, lone | wrong, "yes") == 400
