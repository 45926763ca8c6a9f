"""What the devices in a rollout have found, and what follows from it.

Nobody has judged this audio, so a trial cannot tell which detector is right; the gate is for that. It
catches what the gate's audio could not show: a candidate that fails, floods or goes deaf in the field.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from listenpost_proto.heartbeat import Overlap, TrialFigures

from ..database.base import now
from .offers import has_given_up
from .states import DeviceState
from .tables import Rollout

# It is over when this many devices have each compared this much audio.
DEVICES_NEEDED, SECONDS_NEEDED = 2, 3600
# Fewer detections than this say too little.
_FEWEST = 10
_FLOOD, _LEAST_KEPT, _RARE = 5, 0.5, 0.02
_LONGEST = timedelta(days=3)


@dataclass(frozen=True)
class Trial:
    rollout: Rollout
    devices: Sequence[DeviceState]

    def figures(self, state: DeviceState) -> TrialFigures:
        figures = state.heartbeat and state.heartbeat.updates.trial
        return figures if figures and figures.id == self.rollout.id else TrialFigures(id=self.rollout.id)

    def has_failed(self, state: DeviceState) -> bool:
        return bool(state.heartbeat and has_given_up(state.device, state.heartbeat, self.rollout.detector))

    def has_finished(self, state: DeviceState) -> bool:
        return self.figures(state).seconds >= SECONDS_NEEDED

    @property
    def is_over(self) -> bool:
        return sum(map(self.has_finished, self.devices)) >= min(DEVICES_NEEDED, len(self.devices) or 1)

    @property
    def seconds(self) -> float:
        return sum(self.figures(state).seconds for state in self.devices)

    @property
    def totals(self) -> dict[str, Overlap]:
        totals: dict[str, Overlap] = defaultdict(Overlap)
        for state in self.devices:
            for target, overlap in self.figures(state).targets.items():
                totals[target] += overlap
        return dict(sorted(totals.items()))

    @property
    def objection(self) -> str | None:
        """A failure counts at once; the detections only once there is enough audio."""
        for state in filter(self.has_failed, self.devices):
            return f"{state.name} gave it up: {state.heartbeat and state.heartbeat.updates.failure}."
        if not self.devices:
            return "No device is listening and able to run it."
        if not self.is_over:
            is_late = now() > self.rollout.created + _LONGEST
            return f"In {_LONGEST.days} days, its devices have not heard enough audio." if is_late else None
        targets = self.rollout.detector.card.target_names
        for target, one in self.totals.items():
            if target not in targets:
                return f"It does not listen for {target}."
            if one.running >= _FEWEST and one.kept < _LEAST_KEPT * one.running:
                return f"It found only {one.kept:,} of the running detector's {one.running:,} of {target}."
            if one.candidate > _FLOOD * max(one.running, _FEWEST):
                return f"It found {one.candidate:,} of {target}, and the running detector {one.running:,}."
            usual_s = max(one.running_s, _RARE * self.seconds)
            if one.candidate_s > min(_FLOOD * usual_s, (one.running_s + self.seconds) / 2 + _FEWEST):
                new, old = one.candidate_s / self.seconds, one.running_s / self.seconds
                return f"It hears {target} in {new:.0%} of the audio, and the running detector in {old:.0%}."
        return None

    @property
    def summary(self) -> str:
        total, heard = (
            sum(self.totals.values(), Overlap()),
            [self.figures(one).seconds for one in self.devices],
        )
        return (
            f"In {self.seconds / 3600:,.1f} h of audio on {sum(map(bool, heard))} of its devices, it found "
            f"{total.kept:,} of the running detector's {total.running:,} detections, "
            f"and {total.new:,} others."
        )
