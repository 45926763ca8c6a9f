import os
import time
from datetime import timedelta

import pytest

from listenpost_proto.base import sha256
from listenpost_server.database.base import now
from listenpost_server.jobs.queue import claim, enqueue, update_running
from listenpost_server.operations.bucket import Bucket
from listenpost_server.operations.copies import trim_copies
from listenpost_server.operations.health import Health
from listenpost_server.results.tables import ClipRow
from listenpost_server.storage import Storage, StorageError
from tests.s3 import KEY
from tests.server.campaigning import sqlite_only
from tests.server.messages import clip, rows, send


@pytest.fixture(params=["folder", "s3"])
def storage(request, tmp_path):
    if request.param == "folder":
        return Storage(tmp_path / "files")
    return Bucket(request.getfixturevalue("seaweed").url(), "study", tmp_path / "copies")


def use_s3(study, url, **settings):
    study.settings = study.settings.model_copy(update={"storage_url": url, **settings})
    vars(study).pop("storage", None)


def test_files_come_back_as_they_were_stored(storage, tmp_path):
    contents = [b"", b"0123456789", *(os.urandom(1000) for _ in range(20)), b"0123456789"]
    digests = storage.put_many(contents)
    assert [storage.read(digest) for digest in digests] == contents
    assert [storage.read(digests[1], *part) for part in ((2, 3), (8, 5), (10, 5))] == [b"234", b"89", b""]
    # Large enough to travel in parts.
    (large := tmp_path / "large").write_bytes(os.urandom(6 * 2**20))
    digests.append(storage.put_copy(large))
    storage.fetch(digests)
    assert storage.path(digests[-1]).read_bytes() == large.read_bytes()
    storage.check()
    assert list(storage.digests()) == sorted(set(digests))


def test_a_missing_or_damaged_file_is_not_passed_on_and_a_fresh_one_is_not_removed(storage, tmp_path):
    storage.put_as("0" * 64, b"not what its name says")
    for digest in ("0" * 64, "1" * 64):
        assert not storage.holds(digest)
        with pytest.raises(FileNotFoundError):
            storage.copy_to(digest, tmp_path / "out" / "copy")
    assert list((tmp_path / "out").iterdir()) == []
    assert not storage.path("1" * 64).exists()

    digest = storage.put(b"clip")
    assert not storage.remove(digest, now() - timedelta(hours=1))
    assert storage.path(digest).exists()
    assert storage.remove(digest, now() + timedelta(hours=1))
    assert not storage.path(digest).exists()


def test_studies_in_one_bucket_do_not_see_each_other(seaweed, tmp_path):
    url = seaweed.url()
    Bucket(url, "one", tmp_path).put(b"clip")
    assert list(Bucket(url, "other", tmp_path).digests()) == []


@sqlite_only
def test_pages_play_clips_from_s3_and_its_refusal_gives_no_secret_away(study, client_of, seaweed, caplog):
    url, admin = seaweed.url(), client_of("admin")
    use_s3(study, url)
    send(study, clip(start=1), clip(start=3))
    first, second = (f"/api/clips/{row.id}/audio.wav" for row in rows(study, ClipRow))
    assert admin.get(first).content.startswith(b"RIFF")
    assert list(Storage(study.settings.data / "files").digests()) == []

    use_s3(study, url.replace(seaweed.secret, f"{seaweed.secret}x"))
    with pytest.raises(StorageError, match="SignatureDoesNotMatch"):
        study.storage.put(b"clip")
    admin.app.state.health = Health(study, lambda: True)
    answers = [admin.get(path) for path in (first, second, "/ready", "/server")]
    assert [answer.status_code for answer in answers] == [200, 503, 503, 200]
    assert answers[2].json() == {"database": True, "storage": False, "broker": True}
    shown = caplog.text + "".join(answer.text for answer in answers[1:])
    assert "SignatureDoesNotMatch" in answers[3].text
    assert seaweed.secret not in shown
    assert KEY not in shown


@sqlite_only
def test_copies_stay_within_their_room_except_for_a_running_job(study, client_of, seaweed):
    use_s3(study, seaweed.url(), cache_mb=1)
    digests = [study.storage.put(os.urandom(400_000)) for _ in range(4)]
    paths = [study.storage.path(digest) for digest in digests]
    for hours, path in enumerate(paths, 1):
        os.utime(path, (0, time.time() - 3600 * hours))
    lead = client_of("lead").person
    with study.write() as session:
        enqueue(session, "train", lead)
    job = claim(study)
    update_running(study, job, started=now() - timedelta(hours=3.5))
    trim_copies(study)
    assert [path.exists() for path in paths] == [True, True, True, False]

    update_running(study, job, state="done")
    study.storage.path(digests[2])
    trim_copies(study)
    assert [path.exists() for path in paths] == [True, False, True, False]
    assert study.storage.path(digests[3]).stat().st_size == 400_000


def test_equal_contents_are_written_once_and_each_gets_its_digest(tmp_path, monkeypatch):
    storage, written = Storage(tmp_path), []
    monkeypatch.setattr(storage, "put_as", lambda digest, content: written.append(content))
    assert storage.put_many([b"a", b"b", b"a"]) == [sha256(x) for x in (b"a", b"b", b"a")]
    assert sorted(written) == [b"a", b"b"]
