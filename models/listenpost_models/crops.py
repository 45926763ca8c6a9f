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
# A loud call, as in a reference recording, gets more noise, until its peak stands only this far out.
_FAINTEST_DB = 18
# An excerpt under this many frames long has no room to move in, and is turned round instead.
_TIGHT_FRAMES = 1.1
# By this share of a frame: every call lies that near to the middle of some frame of a scan.
_ROLL = 0.25
# A detector picks frames that hold a call's edge too, so where in them the call lies says nothing.
_ROLL_OF_PICKED = 0.5
# Picked frames get up to this share of the negatives, and half of it once there are `_FEW_PICKED`.
_PICKED_SHARE = 0.25
_FEW_PICKED = 20
_SONG_FRAMES = 8
_FEW_CALLS = 10
_LIFT_CHANCE = 0.7
# In cells around a box, and in multiples of the background's power.
_MARGIN = 1
_STANDS_OUT = 3
# In columns.
_JITTER = 3
_SAMPLE = 384
# As a share of a crop's columns or bands.
_WIDEST_STRIPE = 3 / 16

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
        chosen = self.choose(self._call_weights, positives)
        columns = np.concatenate([self._over_calls(chosen), self._over_negatives(negatives)])
        power, truth, timing = (
            self._cut(self._bank, columns),
            self._truth(columns),
            self._bank.timing(columns),
        )
        if len(self._bank.calls) < _FEW_CALLS:
            self._lift(chosen, power, timing)
        return self._augment(power, truth, timing)

    def vary(self, pool: Bank, starts: Ints, truth: Floats, timing: Floats) -> Crops:
        """Frames of another bank, moved so little that what is thought of them still holds."""
        length = self._lengths(len(starts))
        start = starts + (self._columns - length) / 2 + self._rng.uniform(-_JITTER, _JITTER, len(starts))
        return self._augment(self._cut(pool, self._place(pool, starts, start, length)), truth, timing)

    def contrast(self, target: int, count: int) -> tuple[Floats, Floats]:
        """Inputs with a whole call, as recorded or set in other audio; and that other audio without them."""
        calls = np.flatnonzero(self._bank.calls[:, 0] == target)
        chosen = np.resize(calls, count)
        _, first, stop, _ = self._bank.calls[chosen].T
        start = first - self._rng.random(count) * (self._columns - (stop - first))
        columns = self._place(self._bank, first, start, np.full(count, self._columns))
        power = self._cut(self._bank, columns)
        in_calls = (first[:, None] <= columns) & (columns < stop[:, None])
        lacking = self._negative_weights * self._bank.absent[:, target]
        starts = self._bank.negatives[self.choose(lacking, count)]
        grounds = self._cut(self._bank, starts[:, None] + np.arange(self._columns))
        boxes = np.stack([self._box(*one) for one in zip(chosen.tolist(), power, in_calls, strict=True)])
        with_calls = np.concatenate([power[: len(calls)], grounds + boxes])
        return normalise(to_levels(with_calls)), normalise(to_levels(grounds))

    def blank_stripes(self, inputs: Floats) -> None:
        """One of time and one of pitch in each, so that no crop can be known by a single detail."""
        for lines in (inputs, inputs.transpose(0, 2, 1)):
            count, size = lines.shape[:2]
            middles, widths = self._rng.random((2, count, 1)) * size
            lines[np.abs(np.arange(size) - middles) < widths * _WIDEST_STRIPE / 2] = 0

    def choose(self, weights: Doubles, count: int) -> Ints:
        return self._rng.choice(len(weights), count, p=weights / weights.sum())

    def _lift(self, chosen: Ints, power: Floats, timing: Floats) -> None:
        """Set the first crops' boxes in other audio, or a few calls are known by what sounded beside them."""
        columns = self._over_negatives(len(chosen))
        grounds = zip(chosen, self._cut(self._bank, columns), self._truth(columns), strict=True)
        for index, (call, ground, its_truth) in enumerate(grounds):
            in_call = np.convolve((timing[index] > 0).any(axis=1), np.ones(2 * _MARGIN + 1), "same") > 0
            if in_call.any() and (its_truth == 0).all() and self._rng.random() < _LIFT_CHANCE:
                power[index] = ground + self._box(call, power[index], in_call)

    def _box(self, call: int, power: Floats, in_call: NDArray[np.bool_]) -> Floats:
        """What stands out within the call's box, and nothing else."""
        low, high = self._bank.call_bands[call]
        is_inside = np.zeros(power.shape, bool)
        is_inside[in_call, max(0, low - _MARGIN) : high + _MARGIN] = True
        return np.asarray(power * (is_inside & (power > _STANDS_OUT)))

    def _augment(self, power: Floats, truth: Floats, timing: Floats) -> Crops:
        rng = self._rng
        power = self._shift_bands(power, self._most_shift)
        mixed = np.flatnonzero(rng.random(len(power)) < _MIX_CHANCE)
        columns = self._over_negatives(len(mixed))
        noise, is_clean = self._cut(self._bank, columns), self._truth(columns) == 0
        loudest_db = np.maximum(_MIX_DB[1], _peak_db(power[mixed], timing[mixed]) - _FAINTEST_DB)
        gain = 10 ** (rng.uniform(_MIX_DB[0], loudest_db) / 10) * _level(power[mixed]) / _level(noise)
        power[mixed] += self._shift_bands(noise, _SHIFT_BANDS) * gain.astype(np.float32)[:, None, None]
        truth[mixed] = np.where(is_clean | (truth[mixed] == 1), truth[mixed], np.nan)
        timing[mixed] = np.where(is_clean[:, None] | (timing[mixed] == 1), timing[mixed], np.nan)
        contrast = np.exp(rng.uniform(-_CONTRAST, _CONTRAST, (len(power), 1, 1))).astype(np.float32)
        return Crops(normalise(to_levels(power)) * contrast, truth, timing)

    def _over_calls(self, chosen: Ints) -> Ints:
        _, first, stop, needed = self._bank.calls[chosen].T
        length = np.maximum(self._lengths(len(chosen)), needed)
        start = self._rng.uniform(first + needed - length, stop - needed)
        return self._place(self._bank, first, start, length)

    def _over_negatives(self, count: int) -> Ints:
        first = self._bank.negatives[self.choose(self._negative_weights, count)]
        start = first + self._rng.uniform(-0.25, 0.25, count) * self._columns
        return self._place(self._bank, first, start, self._lengths(count))

    def _lengths(self, count: int) -> Doubles:
        return self._columns * self._rng.uniform(1 - _STRETCH, 1 + _STRETCH, count)

    def _place(self, bank: Bank, anchor: Ints, start: Doubles, length: Doubles) -> Ints:
        """The columns of each crop, shaped (n, columns). They never leave the anchor's excerpt."""
        excerpt = bank.excerpt_at(anchor)
        first = bank.edges[excerpt]
        size = bank.edges[excerpt + 1] - first
        tight = size <= _TIGHT_FRAMES * self._columns
        length = np.where(tight, np.maximum(length, size), length)
        most = np.where(bank.picked[excerpt], _ROLL_OF_PICKED, _ROLL)
        roll = self._rng.uniform(-most, most) * self._columns
        offset = np.where(tight, roll, np.clip(start - first, 0, np.maximum(size - length, 0)))
        steps = (np.arange(self._columns) + 0.5) / self._columns
        places = np.floor(offset[:, None] + steps * length[:, None]).astype(np.int64)
        return np.asarray(first[:, None] + places % size[:, None])

    def _cut(self, bank: Bank, columns: Ints) -> Floats:
        power = bank.power[columns]
        for index in np.flatnonzero(~power[:, :, 0].all(axis=1)):
            self._fill_silence(power[index])
        return power

    def _truth(self, columns: Ints) -> Floats:
        evidence = self._bank.evidence[columns]
        share = np.float32(1) if self._bank.shares is None else self._bank.shares[columns].max(axis=1)
        otherwise = np.where(evidence.any(axis=1), np.float32(np.nan), np.float32(0))
        return np.where(np.fmax(evidence, 0).sum(axis=1) >= 1, share, otherwise)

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


def sample_crops(bank: Bank, rng: np.random.Generator) -> Floats:
    """Inputs with calls and without, on which networks can be compared."""
    return Cropper(bank, rng, shift_bands=0).draw(_SAMPLE // 2, _SAMPLE // 2).inputs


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
        share = max(
            hard.sum() / max(lacking.sum(), 1), _PICKED_SHARE * hard.sum() / (hard.sum() + _FEW_PICKED)
        )
        weights += share * hard / max(hard.sum(), 1) + (1 - share) * plain / max(plain.sum(), 1)
    return weights


def _peak_db(power: Floats, timing: Floats) -> Doubles:
    """How far each crop's call, or else its loudest sound, stands over its level. A click does not count."""
    moments = np.arange(power.shape[1]) * timing.shape[1] // power.shape[1]
    in_call = np.asarray((timing[:, moments] > 0.5).any(axis=2))
    peaks = power.max(axis=2) * (in_call | ~in_call.any(axis=1, keepdims=True))
    return np.asarray(10 * np.log10(np.sort(peaks, axis=1)[:, -3] / _level(power) + 1e-9))


def _level(power: Floats) -> Doubles:
    """Each crop's typical power, which calls and rumble hardly move."""
    return np.asarray(np.exp(np.log(power[:, ::4, ::4] + np.float32(1e-24)).mean(axis=(1, 2))), float)
