"""Releases, trials and settings, between the server and real agents."""

import itertools
from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import delete, update

from listenpost_edge.agent import probation
from listenpost_edge.agent.health.watchdog import Pulse
from listenpost_edge.agent.link import Link
from listenpost_edge.agent.live.microphone import RateError
from listenpost_edge.agent.schedule import Schedule
from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.release import Pull, ReleaseFile
from listenpost_server.database.base import now
from listenpost_server.explore.sampler import release_sampler
from listenpost_server.fleet import files, offers, trials
from listenpost_server.fleet.files import read_chunk
from listenpost_server.fleet.releases import current_release, speech_filter_file
from listenpost_server.fleet.rollouts import advance_rollouts
from listenpost_server.fleet.tables import ProblemRow, Release, Rollout
from listenpost_server.results.tables import ClipRow, DetectionRow, Run
from listenpost_server.training.detectors import add_detector
from tests.edge.agent.faulty import faulty_detector
from tests.edge.agent.field import START, Account, Field, SimulatedMicrophone
from tests.server.campaigning import sqlite_only
from tests.server.fleet import beat, release, states, words
from tests.server.messages import clip, rows, send
from tests.support import FRONT_END, beeps, tone_detector, write_audio

FIRST, SECOND, THIRD = (tone_detector(bias=bias) for bias in (-6, -6.1, -6.2))
WIDE = tone_detector(front_end=FRONT_END.model_copy(update={"high_hz": 7000}))
SEEDS = itertools.count()


@pytest.fixture
def lead(client_of):
    return client_of("lead")


@pytest.fixture
def first(study, lead, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS_NEEDED", 30)
    return release(study, lead.person, FIRST)


@pytest.fixture
def add(study, tmp_path):
    """Makes a device that watches a folder, and has taken whatever there is for it."""
    fields = []

    def add(name, group=""):
        fields.append(field := Field(tmp_path / name, study, name, group))
        field.watch()
        field.update()
        return field

    yield add
    for field in fields:
        field.parts.state.close()


def hear(field, calls=10, rate=8000, level=0.2):
    seed = next(SEEDS)
    samples = beeps(32, at=[1.1 + 3 * call for call in range(calls)], rate=rate, seed=seed, level=level)
    write_audio(field.card / f"{seed}.wav", samples, rate)
    field.run(5)
    field.contact()
    field.update()


def running(*fields):
    for field in fields:
        field.update()
    return [field.parts.updater.running.detector.id for field in fields]


def in_trial(fields):
    running(*fields)
    return [field for field in fields if field.parts.updater.running.trial]


def test_a_few_devices_try_a_detector_then_all_get_it_and_one_click_takes_it_back(study, lead, first, add):
    fleet = [add(name, group) for name, group in zip("abcde", ["", "", "", "", "marsh"], strict=True)]
    second = release(study, lead.person, SECOND)
    release(study, lead.person, SECOND)
    assert [field.identity.name for field in in_trial(fleet)] == ["a", "b", "e"], "each group takes part"
    hear(fleet[0])
    advance_rollouts(study)
    assert running(*fleet) == [first.id] * 5
    assert "Trial of detector 2 for all devices trying" in words(lead.get("/devices/releases"))

    fleet[0].restart()
    hear(fleet[4], calls=4)
    advance_rollouts(study)
    assert {run.detector_id for run in rows(study, Run)} == {first.id}, "the candidate reports nothing"
    assert (running(*fleet), in_trial(fleet)) == ([second.id] * 5, [])
    assert "found 14 of the running detector's 14 detections, and 0 others" in rows(study, Release)[-1].note

    lead.post("/devices/settings", data={"best_clips": 2})
    running(*fleet)
    assert "Take the fleet back to detector 1" in words(lead.get("/devices/releases"))
    for _ in range(2):
        lead.post("/devices/releases/take-back", data={"detector": second.id})
    assert [field.update() for field in fleet] == [0] * 5, "they still have its file"
    assert (running(*fleet), fleet[0].parts.updater.settings.best_clips) == ([first.id] * 5, 2)
    assert "Take the fleet back" not in words(lead.get("/devices/releases"))


def test_settings_from_before_any_release_hold_for_archives_and_go_out_with_the_first(study, lead):
    for change in ({"withhold_speech": "false"}, {"best_clips": 7}):
        assert "Saved." in lead.post("/devices/settings", data=change, follow_redirects=True).text
    assert lead.post("/devices/settings", data={"best_clips": -1}).status_code == 400
    assert lead.post("/devices/settings?group=north", data={"best_clips": 1}).status_code == 400
    with study.read() as session:
        assert speech_filter_file(session) is None
    release_sampler(study, lead.person, (1000, 3500))
    (first,) = rows(study, Release)
    assert (first.settings["withhold_speech"], first.settings["best_clips"]) == (False, 7)


@sqlite_only
def test_devices_are_offered_the_speech_model_of_an_upgraded_server(study, lead, first, add, monkeypatch):
    lead.post("/devices/settings", data={"withhold_speech": "true"})
    field = add("ridge")
    other = field.parts.state.folder.parent / "other.onnx"
    # An empty note at its end makes it another file.
    other.write_bytes(files.speech_model_path().read_bytes() + b"\x32\x00")
    upgraded = ReleaseFile(sha256=sha256(other.read_bytes()), size=other.stat().st_size)
    monkeypatch.setattr(files, "speech_model_path", lambda: other)
    for module in (files, offers):
        monkeypatch.setattr(module, "speech_file", lambda: upgraded)
    field.update()
    assert field.parts.updater.running.manifest.files["speech"] == upgraded


@sqlite_only
def test_two_devices_need_no_trial(study, lead, first, add):
    pair = add("a"), add("b")
    beat(study, "long-gone", ago_s=10**6)
    second = release(study, lead.person, SECOND)
    assert (running(*pair), rows(study, Rollout)) == ([second.id] * 2, [])


@sqlite_only
@pytest.mark.parametrize(
    ("model", "level", "why"),
    [
        (tone_detector(bias=-60), 0.2, "It found only 0 of the running detector's 20 of beep"),
        (tone_detector(bias=-2.9), 0.005, "of beep, and the running detector"),
        (tone_detector(bias=9), 0.2, "It hears beep in 100% of the audio"),
        (tone_detector({"hoot": 2000}), 0.2, "It does not listen for beep"),
        (faulty_detector("nan"), 0.2, "a gave it up: its network gave a score that is not a number"),
    ],
    ids=["deaf", "flood", "always yes", "other target", "failing"],
)
def test_a_candidate_that_goes_wrong_in_the_field_is_held(
    study, lead, first, add, monkeypatch, model, level, why
):
    monkeypatch.setattr(trials, "_FEWEST", 10 if level > 0.1 else 1)
    fleet = [add(name) for name in "abc"]
    release(study, lead.person, model)
    for field in in_trial(fleet):
        hear(field, level=level)
    advance_rollouts(study)
    assert why in words(lead.get("/devices"))
    assert (running(*fleet), len(rows(study, Run))) == ([first.id] * 3, 2)
    address = f"/devices/trials/{rows(study, Rollout)[0].id}"
    lead.post(address, data={"outcome": "stop"})
    assert "That trial is over" in lead.post(address, data={"outcome": "release"}).text
    assert (running(*fleet), in_trial(fleet)) == ([first.id] * 3, [])


@sqlite_only
def test_a_trial_replaces_silent_devices_and_does_not_wait_for_ever(study, lead, first):
    for name in "abcde":
        beat(study, name)
    second = release(study, lead.person, SECOND)
    for name in "ab":
        beat(study, name, ago_s=5000)
    advance_rollouts(study)
    assert [name for name, one in states(study).items() if one.device.rollout_id] == list("abcd")
    with study.write() as session:
        session.execute(update(Rollout).values(created=now() - timedelta(days=4)))
    advance_rollouts(study)
    assert "have not heard enough audio" in words(lead.get("/devices/releases"))
    lead.post(f"/devices/trials/{rows(study, Rollout)[0].id}", data={"outcome": "release"})
    assert rows(study, Release)[-1].detector_id == second.id


@sqlite_only
def test_live_devices_compare_too_and_give_up_a_candidate_that_is_too_slow(
    study, lead, first, add, monkeypatch
):
    fleet = [add(name) for name in "abc"]
    release(study, lead.person, SECOND)
    field = in_trial(fleet)[0]
    field.listen(SimulatedMicrophone(field, calls=[START + 5, START + 20], block_s=1))
    field.run(62)
    figures = field.heartbeat().updates.trial
    assert (figures.seconds, figures.targets["beep"].kept, figures.targets["beep"].new) == (60, 2, 0)
    field.parts.updater.running.trial.candidate._spent_s += 100
    field.run(2)
    assert "too slow here" in field.heartbeat().updates.failure
    assert (running(field), in_trial([field])) == ([first.id], [])


@sqlite_only
@pytest.mark.parametrize(("fault", "why"), [("nan", "not a number"), ("error", "its network failed")])
def test_a_device_goes_back_by_itself_says_why_and_loses_no_recording(study, lead, first, add, fault, why):
    field = add("ridge")
    bad = release(study, lead.person, faulty_detector(fault))
    assert running(field) == [bad.id]
    hear(field)
    assert (running(field), len(rows(study, DetectionRow)), rows(study, ProblemRow)) == ([first.id], 10, [])
    assert "It gave up detector 2: " in (page := words(lead.get("/devices?show=on+an+old+release")))
    assert why in page

    field.restart()
    lead.post("/devices/settings", data={"best_clips": 1})
    assert (running(field), field.parts.updater.settings.best_clips) == ([first.id], 1)
    lead.post(f"/devices/{field.identity.device}/try-again")
    assert running(field) == [bad.id]


@sqlite_only
def test_a_proven_detector_is_not_given_up_for_one_recording(study, lead, first, add, monkeypatch):
    monkeypatch.setattr(probation, "_PROVEN_AFTER_S", 30)
    field, bad = add("ridge"), release(study, lead.person, faulty_detector("nan"))
    field.update()
    hear(field, calls=0)
    field.restart()
    hear(field)
    assert (running(field), "not a number" in rows(study, ProblemRow)[0].cause) == ([bad.id], True)


class SlowMicrophone(SimulatedMicrophone):
    """Like an AudioMoth, whose rate shows only once it has been found."""

    def open(self, lowest_rate):
        if lowest_rate > 8000:
            self.fixed_rate = 8000
            raise RateError("It gives 8000 Hz.")
        return super().open(lowest_rate)


@sqlite_only
@pytest.mark.parametrize(
    ("model", "why"), [(faulty_detector("error"), "failed"), (WIDE, "8000 Hz")], ids=["a", "b"]
)
def test_a_live_device_goes_back_and_accounts_for_every_second(study, lead, first, add, model, why):
    field = add("ridge")
    field.listen(SlowMicrophone(field, calls=[START + 8, START + 20]))
    field.run(4)
    release(study, lead.person, model)
    field.update()
    field.run(22)
    field.listener.close()
    field.contact()
    assert (running(field), why in states(study)["ridge"].old_release) == ([first.id], True)
    assert field.detections()[-1][0] == pytest.approx(START + 20, abs=1)
    Account(study).assert_adds_up(START, field.now)


@sqlite_only
def test_a_device_is_sent_only_what_it_can_run_and_only_released_files(study, lead, first, add):
    field = add("slow")
    hear(field, calls=0)
    wide = release(study, lead.person, WIDE)
    assert (field.update(), running(field)) == (0, [first.id])
    assert states(study)["slow"].old_release == "It records at 8,000 Hz, and detector 2 needs 14,000 Hz."
    hear(field, calls=0, rate=16000)
    assert running(field) == [wide.id]

    assert beat(study, "able").release
    for unable in ({"front_ends": ("mel-0",)}, {"card_version": 0}, {"health": {"disk_free_bytes": 100}}):
        assert beat(study, "unable", **unable).release is None
        assert states(study)["unable"].is_release_stuck
    send(study, clip())
    for secret in (rows(study, ClipRow)[0].sha256, add_detector(study, THIRD, "unreleased").sha256):
        with pytest.raises(ListenpostError, match="in no release"):
            read_chunk(study, Pull(sha256=secret, offset=0))


def test_groups_have_their_own_detector_and_settings_and_devices_can_change_group(study, lead, first, add):
    ridge, marsh = add("ridge"), add("marsh", "wet")
    second = add_detector(study, SECOND, "second")
    form = {"detector": second.id, "group": "wet"}
    assert "not been shown to be better" in lead.post("/devices/releases", data=form).text
    lead.post("/devices/releases", data=form | {"overrule": "on", "reason": "Made for frogs"})
    lead.post("/devices/settings?group=wet", data={"best_clips": 1})
    lead.post("/devices/settings", data={"best_clips": 2, "audit_clips": 3})
    assert running(ridge, marsh) == [first.id, second.id]
    settings = [field.parts.updater.settings for field in (ridge, marsh)]
    assert [(one.best_clips, one.audit_clips) for one in settings] == [(2, 3), (1, 3)]

    lead.post("/devices/group", data={"device": ridge.identity.device, "group": " wet "})
    assert running(ridge) == [second.id], "though that release has a lower number than its last"
    lead.post("/devices/releases/take-back", data={"detector": second.id, "group": "wet"})
    assert running(ridge, marsh) == [first.id] * 2
    third = release(study, lead.person, THIRD)
    assert (running(ridge, marsh), marsh.parts.updater.settings.best_clips) == ([third.id] * 2, 1)


@sqlite_only
def test_thresholds_change_what_is_detected_and_stay_with_their_detector(study, lead, first, add):
    field = add("ridge")
    hear(field, level=0.005)
    before = len(rows(study, DetectionRow))
    refused = lead.post("/devices/settings", data={"detector": first.id, "yes_from-0": "0.1"})
    assert (refused.status_code, "for no lies above" in refused.text) == (400, True)
    lead.post("/devices/settings", data={"detector": first.id, "no_below-0": "0.1", "yes_from-0": "0.1"})
    field.update()
    hear(field, level=0.005)
    assert len(rows(study, DetectionRow)) - before >= 10 > before

    second = release(study, lead.person, SECOND)
    assert (running(field), field.parts.updater.settings.thresholds) == ([second.id], {})
    assert (
        "meanwhile" in lead.post("/devices/settings", data={"detector": first.id, "yes_from-0": "0.9"}).text
    )
    lead.post("/devices/releases/take-back", data={"detector": second.id})
    assert (running(field), field.parts.updater.settings.thresholds) == ([first.id], {"beep": (0.1, 0.1)})


@sqlite_only
def test_a_schedule_from_the_page_puts_microphone_and_link_to_sleep(study, lead, first, add):
    field = add("ridge")
    field.listen(SimulatedMicrophone(field))
    for form, cause in [
        ({"listen": "dawn"}, "not a window of time"),
        ({"connect": "12:00..13:00"}, "need a time zone"),
        ({"listen": "sunset..sunrise", "position": "north"}, "not a position"),
        ({"heartbeat_s": "0"}, "heartbeat_s"),
        ({"monthly_cap_mb": "0.05"}, "at least 1 MB"),
    ]:
        assert cause in lead.post("/devices/settings", data=form).text
    lead.post(
        "/devices/settings", data={"listen": "20:00..06:00", "connect": "12:00..13:00", "timezone": "UTC"}
    )
    field.update()
    link = Link(field.parts, field.heartbeat, Schedule(), Pulse(None))
    pause = link.next_pause()
    assert (link.is_allowed(0), pause.begins_s, pause.ends_s) == (False, 0, 62 * 60), "it is 10:58"
    field.run(62 * 60 + 1, rest_s=600)
    field.update()
    assert (link.is_allowed(0), states(study)["ridge"].state) == (True, "asleep")
    assert link.next_pause().ends_s - link.next_pause().begins_s == 23 * 3600

    # At the equator the sun never rises before 03:00, and a device must not be locked out for that.
    lead.post("/devices/settings", data={"connect": "sunrise..03:00", "position": "0,0", "monthly_cap_mb": 1})
    field.update()
    assert (link.is_allowed(0), link.next_pause()) == (True, None)
    field.parts.meter.charge("upkeep", field.parts.meter.room("upkeep") - 4000)
    pause = link.next_pause()
    field.now += pause.ends_s
    assert (pause.cause, pause.ends_s < 2 * 86400, link.next_pause()) == ("cap", True, None)


@sqlite_only
def test_after_a_restore_a_device_keeps_its_newer_release_until_the_next(study, lead, first, add):
    field, second = add("ridge"), release(study, lead.person, SECOND)
    field.update()
    with study.write() as session:
        session.execute(delete(Release).filter_by(sequence=2))
    assert (running(field), "after the backup" in states(study)["ridge"].old_release) == ([second.id], True)
    third = release(study, lead.person, THIRD)
    assert (running(field), field.parts.updater.sequence) == ([third.id], 3)


@sqlite_only
def test_with_no_detector_a_device_sends_a_sample_and_later_listens_to_the_same_files(study, lead, add):
    field = add("ridge")
    release_sampler(study, lead.person, (1000, 3500))
    lead.post("/devices/settings", data={"uncertain_clips": 4, "audit_clips": 2, "withhold_speech": False})
    field.update()
    hear(field)
    field.now += 2 * 86400
    field.run(10)
    field.contact()
    reasons = Counter(one.reason for one in rows(study, ClipRow))
    assert (reasons["uncertain"], reasons["best"], 2 <= reasons["audit"] <= 10) == (4, 0, True)
    with study.read() as session:
        assert current_release(session) is None
    release(study, lead.person, FIRST)
    field.update()
    field.run(5)
    field.contact()
    assert len(rows(study, DetectionRow)) == 10
