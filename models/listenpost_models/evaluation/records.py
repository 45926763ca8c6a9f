"""What goes into a report, and what comes out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..panel.bootstrap import Estimate
from .accuracy import Accuracy, Round
from .answer import Answer
from .people import Agreement, Subgroup, Swap
from .units import Piece

SITE, RECORDER_TYPE = "site", "recorder type"


@dataclass(frozen=True)
class Sample:
    """Test audio, and what is known of those who labelled it."""

    pieces: Sequence[Piece]
    # Whose verdict is the truth, as words that follow "the reference is". "{expert}" becomes their alias.
    reference: str
    expert: str | None = None
    # Those who labelled the detector's training audio. None if that is not known.
    trainers: Collection[str] | None = None
    is_simulated: bool = False
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Extent:
    recordings: int
    # Those that the frames stand for.
    hours: float
    frames: int
    calls: int
    call_frames: int
    uncertain_frames: int
    judged_frames: int
    is_weighted: bool
    is_stratified: bool
    annotators: int
    blocks: int
    blocks_are: str
    sha256: str


@dataclass(frozen=True)
class Findings:
    target: str
    no_below: float
    yes_from: float
    sample: Extent
    accuracy: Accuracy
    rounds: list[Round]
    agreement: list[Agreement]
    swap: Swap
    lean_to_trainers: Estimate | None
    subgroups: list[Subgroup]
    caveats: list[str]
    answer: Answer


@dataclass(frozen=True)
class Report:
    """It holds no name of a file, a site or a person."""

    name: str
    created: str
    listenpost_version: str
    seed: int
    front_end: dict[str, Any]
    # For each detector, oldest first: its name, hash, and how it was trained.
    detectors: list[dict[str, Any]]
    reference: str
    is_simulated: bool
    notes: list[str]
    recordings: list[str]
    targets: list[Findings] = field(default_factory=list)
