"""Running the whole server: pages here, the broker and each job in a child process."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import uvicorn
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits

from listenpost_proto.errors import ListenpostError

from .chores import run_chores
from .fleet.broker import run_broker
from .fleet.gateway import Gateway
from .jobs.worker import run_worker
from .processes import start_child, stop_child
from .settings import Settings
from .study import Study
from .training.second_opinions import run_verifier
from .web.app import create_app

log = logging.getLogger(__name__)


def serve(settings: Settings, on_ready: Callable[[Study], None]) -> None:
    """Runs until interrupted. `on_ready` is called once pages and ingest are both listening."""
    with _only_server(settings), _listen(settings, settings.port, "--port") as pages, threadpool_limits(1):
        # The broker binds in its own process, from where a taken port would be harder to explain.
        _listen(settings, settings.mqtt_port, "--broker-port").close()
        study = Study.prepared(settings)
        gateway = Gateway(study)
        web = _web_server(study)
        stop = threading.Event()
        with ThreadPoolExecutor(6) as threads:
            running = [
                threads.submit(_keep_broker_running, settings, stop),
                threads.submit(gateway.run, stop),
                threads.submit(run_worker, study, stop),
                threads.submit(run_verifier, study, stop),
                threads.submit(run_chores, study, stop),
            ]
            for part in running:
                # Half a server would look alive and lose work, so one part's end is the end of all.
                part.add_done_callback(lambda _: setattr(web, "should_exit", True))
            running.append(threads.submit(_announce, gateway, stop, partial(on_ready, study)))
            try:
                web.run([pages])
            finally:
                stop.set()
            for part in running:
                part.result()


@contextmanager
def _only_server(settings: Settings) -> Iterator[None]:
    lock = FileLock(settings.data / "server.lock", timeout=0)
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ListenpostError(f"Another server is already running on {settings.data}.") from None
    except OSError as error:
        raise ListenpostError(f"Cannot use {settings.data} for the study: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def _listen(settings: Settings, port: int, option: str) -> socket.socket:
    try:
        listener = socket.create_server((settings.bind_address, port))
    except OSError as error:
        raise ListenpostError(
            f"Cannot use port {port}: {error.strerror}. Choose another with {option}."
        ) from None
    # Connections inherit this; without it each small response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _web_server(study: Study) -> uvicorn.Server:
    uses_tls = study.settings.uses_tls
    config = uvicorn.Config(
        create_app(study),
        log_config=None,
        # Addresses hold invitation tokens.
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=5,
        ssl_certfile=study.keys.certificate_file if uses_tls else None,
        ssl_keyfile=study.keys.certificate_key_file if uses_tls else None,
    )
    return uvicorn.Server(config)


def _keep_broker_running(settings: Settings, stop: threading.Event) -> None:
    while not stop.is_set():
        broker = start_child("broker", run_broker, settings)
        while broker.is_alive() and not stop.wait(0.2):
            pass
        stop_child(broker)
        if not stop.wait(0.5):
            log.warning("The broker ended. Starting it again.")


def _announce(gateway: Gateway, stop: threading.Event, announce: Callable[[], None]) -> None:
    while not stop.is_set():
        if gateway.is_listening.wait(0.2):
            announce()
            return
