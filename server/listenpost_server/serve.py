"""Running the whole server: pages here; the broker, ingest and each job in a child process."""

import gc
import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import uvicorn
from threadpoolctl import threadpool_limits

from listenpost_proto.errors import ListenpostError

from .chores import run_chores
from .fleet.certificates import pages_context
from .fleet.transport import Transport
from .jobs.worker import run_worker
from .operations.health import LOOK_EVERY_S, Health
from .operations.locks import as_server, restore_is_waiting
from .operations.starting import open_study
from .results.tallies.upkeep import keep_up
from .settings import Settings
from .study import Study
from .training.second_opinions import run_verifier
from .web.app import create_app

log = logging.getLogger(__name__)


def serve(settings: Settings, on_ready: Callable[[Study], None]) -> bool:
    """Runs until interrupted, or until a restore needs the study, which it then says.

    `on_ready` is called once pages and ingest are both listening.
    """
    with (
        as_server(settings.data),
        _listen(settings.pages_address, settings.port, "--port") as pages,
        threadpool_limits(1),
    ):
        if not settings.broker_url:
            # The broker binds in its own process, from where a taken port would be harder to explain.
            _listen(settings.bind_address, settings.mqtt_port, "--broker-port").close()
        study = open_study(settings)
        try:
            _run(study, pages, on_ready)
        finally:
            study.engine.dispose()
            log.info("Stopped.")
        return restore_is_waiting(settings.data)


def _run(study: Study, pages: socket.socket, on_ready: Callable[[Study], None]) -> None:
    transport, stop = Transport(study), threading.Event()
    health = Health(study, transport.is_listening)
    web = _web_server(study, health)
    # Otherwise a large page sets off collections that go through all that was imported.
    gc.freeze()
    in_study = [*[run_worker] * study.settings.job_workers, keep_up, run_verifier, run_chores, _until_restore]
    parts: list[Callable[[threading.Event], None]] = [transport.run]
    parts += [partial(part, study) for part in in_study]
    parts += [partial(health.watch, part) for part in LOOK_EVERY_S]
    with ThreadPoolExecutor(len(parts) + 1) as threads:
        try:
            running = [threads.submit(part, stop) for part in parts]
            for part in running:
                # Half a server would look alive and lose work, so one part's end is the end of all.
                part.add_done_callback(lambda _: setattr(web, "should_exit", True))
            running.append(threads.submit(_announce, transport.is_listening, stop, partial(on_ready, study)))
            web.run([pages])
        finally:
            stop.set()
        for part in running:
            part.result()


def _listen(address: str, port: int, option: str) -> socket.socket:
    try:
        listener = socket.create_server((address, port))
    except OSError as error:
        raise ListenpostError(
            f"Cannot use port {port}: {error.strerror}. Choose another with {option}."
        ) from None
    # Connections inherit this; without it each small response waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _web_server(study: Study, health: Health) -> uvicorn.Server:
    app = create_app(study)
    app.state.health = health
    config = uvicorn.Config(
        app,
        log_config=None,
        # Addresses hold invitation tokens.
        access_log=False,
        # The guard decides whom to believe about a client's address.
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    config.load()
    if study.settings.uses_tls and not study.settings.proxy:
        config.ssl = pages_context(study)
    return uvicorn.Server(config)


def _until_restore(study: Study, stop: threading.Event) -> None:
    while not stop.wait(0.5):
        if restore_is_waiting(study.settings.data):
            log.info("Stopping for a restore.")
            return


def _announce(is_listening: Callable[[], bool], stop: threading.Event, announce: Callable[[], None]) -> None:
    while not stop.wait(0.1):
        if is_listening():
            announce()
            return
