"""Real programs for tests to start and kill, if need be each in a network namespace of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from listenpost_server.keys import Keys
from tests.support import missing, wait_until

LOOPBACK = "127.0.0.1"
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"


def _own_ports():
    """Under the range from which the system picks ports for outgoing connections, and no other worker's."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(10_000 + worker, 30_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))
    secrets.SystemRandom().shuffle(ports)
    return iter(ports)


_UNUSED_PORTS = _own_ports()


def free_port():
    """Never the same one twice: a port looks free until its program starts, and whenever that is killed."""
    for port in _UNUSED_PORTS:
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise RuntimeError("No port is left")


def program(name):
    return shutil.which(name, path=_PATH) or missing(name)


class Process:
    """A program that keeps running, with its output in a file. `prefix` is a command to run it through."""

    def __init__(self, log_file, command, env=None, prefix=()):
        self.process, self.prefix = None, prefix
        self._log_file, self._command, self._env = log_file, [*map(str, command)], env

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        with self._log_file.open("a") as log:
            command = [*self.prefix, *self._command]
            self.process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=self._env)
        return self

    def kill(self):
        if self.is_running:
            self.process.kill()
            self.process.wait()


class Mosquitto(Process):
    """Started as `deploy/` starts it. It waits for the study in `data` to make its certificate."""

    def __init__(self, folder, data, host=LOOPBACK, prefix=()):
        program("mosquitto")
        port, password, keys = free_port(), secrets.token_hex(16), Keys(data / "keys")
        self.settings = {"broker_url": f"mqtts://admin:{password}@{host}:{port}", "broker_port": port}
        self.accounts_file = folder / "mosquitto" / "accounts.json"
        env = {
            "PATH": _PATH,
            "BROKER_PASSWORD": password,
            "BROKER_DATA": str(self.accounts_file.parent),
            "BROKER_CERTIFICATE": str(keys.certificate_file),
            "BROKER_KEY": str(keys.certificate_key_file),
            "BROKER_PORT": str(port),
            "BROKER_BIND": host,
        }
        script = Path(__file__).parents[1] / "deploy" / "mosquitto" / "start.sh"
        super().__init__(folder / "mosquitto.log", ["sh", script], env, prefix)


class Postgres(Process):
    """A cluster of its own. Only with `is_durable` does it wait for the disk, which no kill can tell."""

    def __init__(self, host=LOOPBACK, prefix=(), is_durable=False):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        self._programs = Path(found[-1] or missing("PostgreSQL")).parent
        self._folder, port = Path(tempfile.mkdtemp()), free_port()
        self.url = f"postgresql://test@{host}:{port}"
        # A socket in the file system, which is reached from any network namespace.
        self._local = f"?host={self._folder}&port={port}"
        # PostgreSQL refuses to run as root.
        self._as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"] * _IS_ROOT
        options = {"port": port, "listen_addresses": host, "unix_socket_directories": self._folder}
        options |= {"fsync": is_durable, "dynamic_shared_memory_type": "mmap"}
        command = [*self._as_user, self._programs / "postgres", "-D", self._folder / "data"]
        command += [f"--{name}={value}" for name, value in options.items()]
        super().__init__(self._folder / "log", command, prefix=prefix)

    def __enter__(self):
        if _IS_ROOT:
            shutil.chown(self._folder, "postgres")
        command = [self._programs / "initdb", "-D", "data", "--username=test", "--encoding=UTF8", "--no-sync"]
        subprocess.run([*self._as_user, *command], check=True, cwd=self._folder, capture_output=True)
        (self._folder / "data" / "pg_hba.conf").write_text(
            "local all all trust\nhost all all samenet trust\n"
        )
        return self.start()

    def __exit__(self, *error):
        if self.is_running:
            # Unlike a kill, this gives back its shared memory.
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        super().start()
        wait_until(self._connection).close()
        return self

    def kill(self):
        """All its processes at once. It starts again only when none is left."""
        family = self.process.children()
        super().kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_until(lambda: all(map(_has_ended, family)))

    def new_database(self):
        """Its URL."""
        name = f"study_{secrets.token_hex(4)}"
        with self._connection() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def local_url(self, url):
        return f"postgresql://test@/{url.rpartition('/')[2]}{self._local}"

    def _connection(self):
        assert self.is_running, self.log
        with suppress(psycopg.OperationalError):
            return psycopg.connect(self.local_url("postgres"), autocommit=True)


def _has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
