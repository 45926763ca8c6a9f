"""Random, augmented crops of a bank, with what each is known to hold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.frontend import Floats, is_silent, normalise, to_levels

from .bank import Bank, Ints

_STRETCH = 0.15
_SHIFT_BANDS = 5
_CONTRAST = 0.3
_MIX_CHANCE = 0.8
_MIX_DB = (-15, 3)
# An excerpt with no room to move in is turned round by up to this share of a frame.
_ROLL = 0.1
# Picked frames get up to this share of the negatives, and half of it once there are `_FEW_PICKED`.
_PICKED_SHARE = 0.5
_FEW_PICKED = 20
_SONG_FRAMES = 8

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Crops:
    """`inputs` (n, columns, bands), and `truth` (n, targets): 1, 0, or NaN where it is not known.

    `timing` (n, columns, targets) says the same of each column.
    """

    inputs: Floats
    truth: Floats
    timing: Floats


class Cropper:
    def __init__(self, bank: Bank, rng: np.random.Generator, shift_bands: int = _SHIFT_BANDS) -> None:
        self._most_shift = shift_bands
        self._bank = bank
        self._rng = rng
        self._columns = bank.front_end.columns
        self._call_weights = _weigh_calls(bank)
        self._negative_weights = _weigh_negatives(bank.absent, bank.picked[bank.excerpt_at(bank.negatives)])

    def draw(self, positives: int, negatives: int) -> Crops:
        rng = self._rng
        columns = np.concatenate(
            [
                self._over_calls(self._choose(self._call_weights, positives)),
                self._over_negatives(self._choose(self._negative_weights, negatives)),
            ]
        )
        power, truth = self._cut(columns)
        power = self._shift_bands(power, self._most_shift)
        timing = self._bank.timing(columns)

        mixed = np.flatnonzero(rng.random(len(power)) < _MIX_CHANCE)
        noise, noise_truth = self._cut(self._over_negatives(self._choose(self._negative_weights, len(mixed))))
        gain = 10 ** (rng.uniform(*_MIX_DB, len(mixed)) / 10) * _level(power[mixed]) / _level(noise)
        power[mixed] += self._shift_bands(noise, _SHIFT_BANDS) * gain.astype(np.float32)[:, None, None]
        truth[mixed] = np.where((noise_truth == 0) | (truth[mixed] == 1), truth[mixed], np.nan)
        timing[mixed] = np.where((noise_truth == 0)[:, None] | (timing[mixed] == 1), timing[mixed], np.nan)
        contrast = np.exp(rng.uniform(-_CONTRAST, _CONTRAST, (len(power), 1, 1))).astype(np.float32)
        return Crops(normalise(to_levels(power)) * contrast, truth, timing)

    def _choose(self, weights: Doubles, count: int) -> Ints:
        return self._rng.choice(len(weights), count, p=weights / weights.sum())

    def _over_calls(self, chosen: Ints) -> Ints:
        _, first, stop, needed = self._bank.calls[chosen].T
        length = np.maximum(self._lengths(len(chosen)), needed)
        return self._place(first, self._rng.uniform(first + needed - length, stop - needed), length)

    def _over_negatives(self, chosen: Ints) -> Ints:
        first = self._bank.negatives[chosen]
        start = first + self._rng.uniform(-0.25, 0.25, len(chosen)) * self._columns
        return self._place(first, start, self._lengths(len(chosen)))

    def _lengths(self, count: int) -> Doubles:
        return self._columns * self._rng.uniform(1 - _STRETCH, 1 + _STRETCH, count)

    def _place(self, anchor: Ints, start: Doubles, length: Doubles) -> Ints:
        """The columns of each crop, shaped (n, columns). They never leave the anchor's excerpt."""
        excerpt = self._bank.excerpt_at(anchor)
        first = self._bank.edges[excerpt]
        size = self._bank.edges[excerpt + 1] - first
        tight = size <= (1 + _ROLL) * self._columns
        length = np.where(tight, np.maximum(length, size), length)
        roll = self._rng.uniform(-_ROLL, _ROLL, len(anchor)) * self._columns
        offset = np.where(tight, roll, np.clip(start - first, 0, np.maximum(size - length, 0)))
        steps = (np.arange(self._columns) + 0.5) / self._columns
        places = np.floor(offset[:, None] + steps * length[:, None]).astype(np.int64)
        return np.asarray(first[:, None] + places % size[:, None])

    def _cut(self, columns: Ints) -> tuple[Floats, Floats]:
        power = self._bank.power[columns]
        for index in np.flatnonzero(~power[:, :, 0].all(axis=1)):
            self._fill_silence(power[index])
        evidence = self._bank.evidence[columns]
        truth = np.where(evidence.any(axis=1), np.float32(np.nan), np.float32(0))
        truth[np.fmax(evidence, 0).sum(axis=1) >= 1] = 1
        return power, truth

    def _fill_silence(self, power: Floats) -> None:
        """With the crop's own quiet columns, or short files of calls would teach that padding is a call."""
        silent = is_silent(power)
        heard = power[~silent]
        if len(heard):
            quiet = heard[np.argsort(heard.sum(axis=1))[: len(heard) // 3 + 1]]
            power[silent] = self._rng.choice(quiet, int(silent.sum()))

    def _shift_bands(self, power: Floats, most: int) -> Floats:
        bands = power.shape[2]
        padded = np.pad(power, ((0, 0), (0, 0), (most, most)), "reflect")
        shifts = self._rng.integers(0, 2 * most + 1, len(power))
        return np.stack([crop[:, shift : shift + bands] for crop, shift in zip(padded, shifts, strict=True)])


def _weigh_calls(bank: Bank) -> Doubles:
    """Each target's calls weigh the same in all, and the many notes of one song do not count one by one."""
    targets, first = bank.calls[:, 0], bank.calls[:, 1]
    places = np.stack([targets, bank.excerpt_at(first), first // (_SONG_FRAMES * bank.front_end.columns)])
    _, song, notes = np.unique(places, axis=1, return_inverse=True, return_counts=True)
    weights = notes[song.ravel()] ** -0.5
    return np.asarray(weights / np.bincount(targets, weights)[targets])


def _weigh_negatives(absent: NDArray[np.bool_], picked: NDArray[np.bool_]) -> Doubles:
    """Each target's negatives weigh the same in all, and picked frames do not drown in background."""
    weights = np.zeros(len(picked))
    for lacking in absent.T:
        hard, plain = lacking & picked, lacking & ~picked
        share = max(hard.sum() / lacking.sum(), _PICKED_SHARE * hard.sum() / (hard.sum() + _FEW_PICKED))
        weights += share * hard / max(hard.sum(), 1) + (1 - share) * plain / max(plain.sum(), 1)
    return weights


def _level(power: Floats) -> Doubles:
    """Each crop's typical power, which calls and rumble hardly move."""
    return np.asarray(np.exp(np.log(power[:, ::4, ::4] + np.float32(1e-24)).mean(axis=(1, 2))), float)
