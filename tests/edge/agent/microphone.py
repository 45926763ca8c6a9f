"""A microphone for a real agent: ALSA's file device, reading a pipe that is fed in real time."""

import fcntl
import os
import struct
import termios
import threading
import time

import numpy as np

RATE = 48000
# The pipe is written a whole block of the agent's at a time, or the file device would pad a short read.
BLOCK = RATE // 4


class FedMicrophone:
    """Give `env` to the agent, with `--mic fakemic`. It is not plugged in until `plug_in`."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        self._pipe = folder / "in.raw"
        (folder / ".asoundrc").write_text(
            f'pcm.fakemic {{ type file; slave.pcm null; file "/dev/null"; infile "{self._pipe}"; '
            'format raw; hint.description "fake" }'
        )
        self.env = os.environ | {"HOME": str(folder)}
        self._descriptor = self._feeder = None
        self._stop = threading.Event()
        self._queued = np.zeros(0)
        self._lock = threading.Lock()

    def plug_in(self):
        if self._descriptor is None:
            os.mkfifo(self._pipe)
            self._descriptor = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
            fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 2**20)

    def start(self):
        """Noise, from now on."""
        self._stop.clear()
        self._feeder = threading.Thread(target=self._feed)
        self._feeder.start()

    def play(self, samples):
        """Add these to the noise, from the next block on."""
        with self._lock:
            self._queued = np.concatenate([self._queued, samples])

    def hurry(self, seconds):
        """That much noise as fast as the agent takes it."""
        self.stop()
        random = np.random.default_rng()
        noise = random.normal(0, 300, 600 * RATE).astype(np.int16)
        for _ in range(seconds * RATE // BLOCK):
            while struct.unpack("i", fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)))[0] > 2**19:
                time.sleep(0.005)
            os.write(self._descriptor, noise[random.integers(len(noise) - BLOCK) :][:BLOCK].tobytes())
        self.start()

    def stop(self):
        self._stop.set()
        if self._feeder:
            self._feeder.join()

    def close(self):
        self.stop()
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _feed(self):
        random, due = np.random.default_rng(), time.monotonic()
        while not self._stop.wait(max(0, (due := due + BLOCK / RATE) - time.monotonic())):
            block = random.normal(0, 300, BLOCK)
            with self._lock:
                sound, self._queued = self._queued[:BLOCK], self._queued[BLOCK:]
            block[: len(sound)] += sound
            try:
                os.write(self._descriptor, block.astype(np.int16).tobytes())
            except BlockingIOError:
                continue
