"""Joining over each kind of certificate, and installing the service."""

import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import uvicorn
from typer.testing import CliRunner

from listenpost.commands.edge import app as edge
from listenpost_edge.agent import run, service
from listenpost_edge.agent.enrolment import join, load_identity
from listenpost_edge.mqtt import pinned_context
from listenpost_proto.errors import ListenpostError
from listenpost_server import keys
from listenpost_server.fleet.certificates import pages_context
from listenpost_server.fleet.enrolment import invite_device
from listenpost_server.fleet.tables import Device
from listenpost_server.keys import Keys
from tests.server.campaigning import sqlite_only
from tests.server.messages import rows
from tests.support import missing

pytestmark = sqlite_only


@pytest.fixture
def pages(study, app, client_of):
    """Serves the pages with some settings. A proxy is stood in for by serving under its certificate."""

    @contextmanager
    def serving(context=None, **settings):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            study.settings = study.settings.model_copy(update={"port": port, "proxy_port": port, **settings})
            config = uvicorn.Config(app, log_config=None, ws="none", lifespan="off")
            config.load()
            config.ssl = context or pages_context(study)
            server = uvicorn.Server(config)
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            try:
                yield "127.0.0.1", port
            finally:
                server.should_exit = True
                thread.join()

    return serving


def other_authority(folder, host="127.0.0.1"):
    other = Keys(folder)
    other.create_missing()
    other.renew_if_due(host)
    return other


def context_of(other):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(other.certificate_file, other.certificate_key_file)
    return context


def shakes_hands(address, context):
    with socket.create_connection(address) as plain, context.wrap_socket(plain, server_hostname=address[0]):
        return True


def test_the_own_certificate_renews_itself_unnoticed_by_devices_and_join_strings(
    study, pages, tmp_path, monkeypatch
):
    with pages(tls=True) as address:
        string = invite_device(study, "Ridge", devices=2)
        identity, before = join(string, tmp_path / "one"), ssl.get_server_certificate(address)
        monkeypatch.setattr(keys, "_CERTIFICATE_LASTS", timedelta(days=1700))
        assert ssl.get_server_certificate(address) != before
        assert shakes_hands(address, pinned_context(identity.authority))
        assert join(string, tmp_path / "two").name == "Ridge 2"
        strict = ssl.create_default_context(cadata=study.keys.authority)
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        assert shakes_hands(address, strict), "as a browser that was given the authority"


def test_a_given_certificate_is_used_and_read_again_when_it_is_renewed(study, pages, tmp_path, monkeypatch):
    given, renewed = other_authority(tmp_path / "given"), other_authority(tmp_path / "renewed")
    with pages(certificate=given.certificate_file, certificate_key=given.certificate_key_file) as address:
        string = invite_device(study, "Ridge", devices=2)
        assert join(string, tmp_path / "one").authority == study.keys.authority
        shutil.copy(renewed.certificate_file, given.certificate_file)
        assert shakes_hands(address, pinned_context(given.authority)), "half a renewal changes nothing"
        with pytest.raises(ListenpostError, match="a certificate and its own key"):
            pages_context(study)
        shutil.copy(renewed.certificate_key_file, given.certificate_key_file)
        with pytest.raises(ListenpostError, match="cannot prove that it made this join string"):
            join(string, tmp_path / "two")
        monkeypatch.setenv("SSL_CERT_FILE", str(renewed.authority_file))
        assert join(string, tmp_path / "two").name == "Ridge 2"


def test_behind_a_proxy_only_a_public_certificate_for_that_host_will_do(study, pages, tmp_path, monkeypatch):
    public = other_authority(tmp_path / "public", "elsewhere.example.org")
    monkeypatch.setenv("SSL_CERT_FILE", str(public.authority_file))
    with pages(context_of(public), proxy="127.0.0.1"), pytest.raises(ListenpostError, match="mismatch"):
        join(invite_device(study, "Ridge"), tmp_path / "one")
    assert rows(study, Device) == []
    public.renew_if_due("127.0.0.1")
    with pages(context_of(public), proxy="127.0.0.1"):
        assert join(invite_device(study, "Ridge"), tmp_path / "one").authority == study.keys.authority


def test_a_server_that_only_passes_on_the_authority_learns_no_code(study, pages, tmp_path):
    with pages(context_of(other_authority(tmp_path / "other")), tls=True):
        string = invite_device(study, "Ridge")
        with pytest.raises(ListenpostError, match="cannot prove"):
            join(string, tmp_path / "one")
    assert rows(study, Device) == []


def install(root, *arguments):
    return CliRunner(env={"COLUMNS": "200"}).invoke(edge, ["install", "--root", str(root), *arguments])


def test_one_command_joins_and_installs_a_sound_unit(study, pages, tmp_path):
    root, card = tmp_path / "root", '/media/50% of "my" $HOME\\card; 2'
    with pages(tls=True):
        string = invite_device(study, "Ridge")
        for misuse, cause in [
            (["--watch", "cards"], "whole paths"),
            (["--wach", "/media"], "No such option"),
        ]:
            assert cause in install(root, "--join", string, *misuse).output
        assert not root.exists(), "and the join string is not spent"
        assert [install(root, "--join", string, "--mic", "AudioMoth").exit_code for _ in range(2)] == [0, 0]
    assert install(root, "--watch", card).exit_code == 0, "other options need no join string"
    assert load_identity(root / "var/lib/listenpost").name == "Ridge"
    unit = root / "etc/systemd/system/multi-user.target.wants" / service.UNIT
    assert unit.read_text().count(r'--watch "/media/50%% of \"my\" $$HOME\\card; 2"' + "\n") == 1
    assert f"ExecStart={sys.executable} -m listenpost edge run" in unit.read_text()

    if not shutil.which("systemd-analyze"):
        missing("systemd-analyze")
    verify = ["systemd-analyze", "verify", "--recursive-errors=no", unit.resolve()]
    assert subprocess.run(verify, capture_output=True, check=False).returncode == 0
    unit.write_text(unit.read_text().replace("Restart=", "Restrat="))
    assert subprocess.run(verify, capture_output=True, check=False).returncode != 0
    subprocess.run(["systemd-sysusers", "--dry-run", f"--root={root}"], check=True, capture_output=True)


def test_each_copy_of_an_image_joins_as_a_device_of_its_own(study, pages, tmp_path):
    with pages(tls=True):
        string = invite_device(study, "Ridge", devices=2)
        assert install(tmp_path / "image", "--join", string, "--at-boot", "--mic", "AudioMoth").exit_code == 0
        cards = [shutil.copytree(tmp_path / "image/var/lib/listenpost", tmp_path / name) for name in "ab"]
        for card in cards * 2:
            assert run._join_if_pending(card, threading.Event())
    assert [load_identity(card).name for card in cards] == ["Ridge 1", "Ridge 2"]
