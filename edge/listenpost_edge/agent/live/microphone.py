"""A sound input, chosen by name, since its number changes with every replug."""

import math
import queue
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from listenpost_proto.errors import ListenpostError

from ...pipeline.frontend import Samples

_BLOCK_S = 0.25
# Audio waits here while a clip is cut or a slow card is written to. Past that, the input overruns.
_QUEUED_S = 15
_LOST_AFTER_S = 5
_RATES = (48000, 44100, 96000, 192000, 250000, 256000, 384000)


class MicrophoneError(ListenpostError):
    """It cannot be listened to now. Trying again later may work."""


class RateError(MicrophoneError):
    """It is there, but not at a rate that holds the detector's band."""


class Block(NamedTuple):
    # Shaped (n, 1).
    samples: Samples
    # When its last sample came, on the steady clock.
    arrived: float
    # Whether audio was lost just before it.
    overran: bool


class Input(Protocol):
    # The only sample rate that it has, if so, once it has been found.
    fixed_rate: int | None

    def open(self, lowest_rate: float) -> int:
        """Start, and say at what sample rate."""

    def read(self) -> Block | None:
        """None if nothing came in a moment."""

    def close(self) -> None: ...


class Microphone:
    """`channel` counts from 0."""

    def __init__(self, name: str, channel: int, rate: int | None, steady: Callable[[], float]) -> None:
        try:
            import sounddevice
        except OSError:
            raise ListenpostError("--mic needs PortAudio. On Debian: apt install libportaudio2") from None
        self.fixed_rate = rate
        self._portaudio = sounddevice
        self._name = name
        self._channel = channel
        self._rate = rate
        self._steady = steady
        self._stream: Any = None
        self._blocks: queue.Queue[Block] = queue.Queue()
        self._read_at = 0.0

    def open(self, lowest_rate: float) -> int:
        try:
            # PortAudio lists devices only as it starts, and this is its makers' way to have it look again.
            self._portaudio._terminate()
            self._portaudio._initialize()
            device = self._find()
            form = {"device": device["index"], "channels": self._channel + 1, "dtype": "int16"}
            rate = self._choose_rate(device, form, lowest_rate)
            size = round(rate * _BLOCK_S)
            self._blocks = queue.Queue(round(_QUEUED_S / _BLOCK_S))
            self._stream = self._portaudio.RawInputStream(
                rate, size, latency=2 * _BLOCK_S, callback=self._on_audio, **form
            )
            self._stream.start()
        except self._portaudio.PortAudioError as error:
            self.close()
            raise MicrophoneError(
                f'The microphone "{self._name}" cannot be opened: {error}. Is another program using it?'
            ) from None
        self._read_at = time.monotonic()
        return rate

    def read(self) -> Block | None:
        try:
            block = self._blocks.get(timeout=2 * _BLOCK_S)
        except queue.Empty:
            if self._stream.active and time.monotonic() < self._read_at + _LOST_AFTER_S:
                return None
            raise MicrophoneError(f'The microphone "{self._name}" has stopped. Was it unplugged?') from None
        self._read_at = time.monotonic()
        return block

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.abort()
            stream.close()

    def _on_audio(self, data: Any, frames: int, times: object, status: Any) -> None:
        samples = np.frombuffer(data, np.int16).reshape(frames, -1)[:, self._channel :].copy()
        block = Block(samples, self._steady(), bool(status.input_overflow))
        while self._stream is not None:
            with suppress(queue.Full):
                return self._blocks.put(block, timeout=_BLOCK_S)
        raise self._portaudio.CallbackAbort

    def _find(self) -> dict[str, Any]:
        inputs: list[dict[str, Any]] = [
            one for one in self._portaudio.query_devices() if one["max_input_channels"]
        ]
        wanted = self._name.casefold()
        named = [one for one in inputs if one["name"].casefold() == wanted]
        named = named or [one for one in inputs if wanted in one["name"].casefold()]
        found = ", ".join(f'"{one["name"]}"' for one in named or inputs) or "none"
        if not named:
            hint = "Is its switch at DEFAULT or CUSTOM?" if "audiomoth" in wanted else "Is it plugged in?"
            raise MicrophoneError(f'No microphone named "{self._name}". Found: {found}. {hint}')
        # Windows lists each device once for each of its sound systems.
        if len({one["name"] for one in named}) > 1:
            raise MicrophoneError(
                f'Several microphones are named "{self._name}": {found}. Give more of the name.'
            )
        if (channels := named[0]["max_input_channels"]) <= self._channel:
            raise MicrophoneError(
                f"The microphone {found} has no channel {self._channel + 1}, only {channels}."
            )
        return named[0]

    def _choose_rate(self, device: dict[str, Any], form: dict[str, Any], lowest: float) -> int:
        # An AudioMoth's rate is fixed, and is in its name.
        named = re.match(r"(\d+)kHz AudioMoth", device["name"])
        own = [int(named[1]) * 1000] if named else []
        self.fixed_rate = self._rate or next(iter(own), None)
        rates = [self._rate] if self._rate else [*own, *_RATES, round(device["default_samplerate"])]
        for rate in (rate for rate in rates if rate >= lowest):
            with suppress(self._portaudio.PortAudioError):
                self._portaudio.check_input_settings(samplerate=rate, **form)
                return rate
        at = f"{self._rate} Hz" if self._rate else "a rate that it needs"
        # PortAudio refuses every rate of an input that is busy, which is no fault of the detector's.
        is_too_low = lowest > (self.fixed_rate or math.inf)
        raise (RateError if is_too_low else MicrophoneError)(
            f'The detector needs {lowest:g} Hz or more, and cannot listen to "{device["name"]}" at {at}. '
            "Try another --rate, or set the microphone to a higher one."
        )
