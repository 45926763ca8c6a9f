"""A real S3 service: SeaweedFS, on loopback."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager

import httpx
import psutil

from listenpost_server.operations.bucket import Bucket
from listenpost_server.storage import StorageError
from tests.services import free_port, program
from tests.support import wait_until

KEY = "key-of-the-tests"
_PORTS = ("master", "volume", "filer", "s3")


class Seaweed:
    def __init__(self, folder):
        weed = program("weed")
        # As real secrets do, it holds characters that mean something in a URL.
        self.secret = f"{secrets.token_hex(8)}/+{secrets.token_hex(8)}"
        self._folder, self._ports = folder, {name: free_port() for name in _PORTS}
        folder.mkdir(parents=True, exist_ok=True)
        account = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": self.secret}]}
        (folder / "s3.json").write_text(json.dumps({"identities": [account | {"actions": ["Admin"]}]}))
        self._command = [
            *(weed, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024"),
            *("-volume.max=100", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock"),
            *("-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.iam=false"),
            *(f"-{name}.port={port}" for name, port in self._ports.items()),
            *(f"-{name}.port.grpc={free_port()}" for name in _PORTS),
        ]
        self.process = None

    def url(self):
        """For LISTENPOST_STORAGE_URL: an empty place in the bucket."""
        return f"s3+http://{KEY}:{self.secret}@127.0.0.1:{self._ports['s3']}/clips/{secrets.token_hex(4)}"

    def start(self):
        with (self._folder / "log").open("a") as log:
            # One volume is enough. In its first 15 s it holds back writes that come side by side.
            env = {
                "HOME": str(self._folder),
                "PATH": os.environ["PATH"],
                "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
            }
            options = {"cwd": self._folder, "env": env}
            self.process = psutil.Popen(self._command, stdout=log, stderr=subprocess.STDOUT, **options)
        wait_until(self._takes_files, 120)
        return self

    def kill(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def _takes_files(self):
        assert self.process.poll() is None, (self._folder / "log").read_text()[-3000:]
        try:
            # To SeaweedFS a bucket is a folder.
            httpx.post(f"http://127.0.0.1:{self._ports['filer']}/buckets/clips/", trust_env=False)
            Bucket(self.url(), "start", self._folder / "copies").check()
        except httpx.TransportError, StorageError:
            return False
        return True


@contextmanager
def running_seaweed(folder):
    seaweed = Seaweed(folder)
    try:
        yield seaweed.start()
    finally:
        seaweed.kill()
