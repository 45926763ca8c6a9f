"""Which recordings a figure may rest on."""

from collections.abc import Callable
from typing import Literal

from ..training.tables import DetectorRow

Scope = Literal["unseen", "test", "all"]
SCOPES: dict[Scope, str] = {
    "unseen": "Those that the detector did not train on",
    "test": "Only held-out ones, which the gate can use",
    "all": "All, also those that it trained on",
}
# From a recording's id, its group's id and its side.
Admits = Callable[[str, str, str], bool]


def admitting(scope: str, *detectors: DetectorRow) -> Admits:
    trainings = [detector.card.training for detector in detectors if scope != "all"]
    trained_on = {name for training in trainings for name in (*training.recordings, *training.groups)}

    def admits(recording: str, group: str, side: str) -> bool:
        return (side == "test" or scope != "test") and recording not in trained_on and group not in trained_on

    return admits
