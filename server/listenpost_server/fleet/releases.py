"""Releasing a detector or settings, taking a release back, and handing out the files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy.orm import Session

from listenpost_edge.agent.schedule import check_windows
from listenpost_edge.search.sampling import is_sampler
from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.settings import DeviceSettings

from ..people.tables import Person
from ..study import Study
from ..training.tables import ComparisonRow, DetectorRow
from .files import speech_model_path
from .history import add_release, earlier_releases, groups_reached, settings_of, take_turn
from .history import newest_release as newest_release
from .rollouts import begin_rollout, stop_rollouts
from .tables import FLEET, FirstSettings, Release

# With a twentieth of this, a device could never afford to connect again, not even to get a higher cap.
_LOWEST_CAP_MB = 1


def current_release(session: Session, group: str = FLEET) -> Release | None:
    """None until a detector is released. One that is still being tried is not, nor is a sampler."""
    release = newest_release(session, group)
    return None if release is None or is_sampler(release.detector.card) else release


def publish(
    study: Study,
    session: Session,
    detector: DetectorRow,
    person: Person,
    settings: DeviceSettings | None = None,
    comparison: ComparisonRow | None = None,
    *,
    group: str | None = None,
    staged: bool = True,
) -> Release:
    """Release to one group or, with None, to all devices; and return the release that is then current.

    Where there are enough devices, a few try the detector first, and until then nothing changes. The first
    detector, and one that comes with `settings`, goes out at once.
    """
    take_turn(session)
    current, comparison_id = current_release(session, group or FLEET), comparison.id if comparison else None
    is_tried = current and staged and settings is None
    if current and is_tried and begin_rollout(session, group, detector, person, comparison_id):
        return current
    stop_rollouts(session, group, f"Detector {detector.number} was released.")
    return [
        add_release(session, one, detector, person, "", settings, comparison_id)
        for one in groups_reached(session, group)
    ][-1]


def change_settings(session: Session, person: Person, changes: Mapping[str, Any], group: str | None) -> None:
    """The same detector under a new number. A change for all devices spares what a group has set itself."""
    take_turn(session)
    wanted = _checked({**settings_of(session, group or FLEET), **changes}).model_dump(mode="json")
    if (base := newest_release(session, group or FLEET)) is None:
        if group:
            raise ListenpostError("Release a detector first: a group's own settings travel with it.")
        session.merge(FirstSettings(id=1, settings=wanted))
        return
    changed = [name for name, value in wanted.items() if value != base.settings[name]]
    for one in groups_reached(session, group):
        last = newest_release(session, one) or base
        follows = [name for name in changed if last.settings[name] == base.settings[name]]
        if last.detector_id != base.detector_id and "thresholds" in follows:
            follows.remove("thresholds")
        if follows:
            settings = _checked(last.settings | {name: wanted[name] for name in follows}, one)
            note = "Changed " + ", ".join(name.replace("_", " ") for name in follows)
            add_release(session, one, last.detector, person, note, settings, last.comparison_id)


def take_back(session: Session, person: Person, detector_id: str, group: str | None) -> None:
    """Whoever runs that detector returns to the one before, at once. A second click finds nobody."""
    take_turn(session)
    for one in groups_reached(session, group):
        last = newest_release(session, one)
        if last and last.detector_id == detector_id and (earlier := earlier_releases(session, last)):
            note = f"Took back detector {last.detector.number}"
            stop_rollouts(session, one, f"{note}.")
            release = add_release(
                session, one, earlier[0].detector, person, note, None, earlier[0].comparison_id
            )
            release.earlier = [older.sequence for older in earlier[1:]]


def speech_filter_file(session: Session) -> Path | None:
    """The model that the server's own clips must pass. None only if the devices, too, let speech through."""
    return speech_model_path() if settings_of(session)["withhold_speech"] else None


def _checked(fields: Mapping[str, Any], group: str = FLEET) -> DeviceSettings:
    try:
        settings = DeviceSettings.model_validate(fields)
        check_windows(settings)
        if 0 < settings.monthly_cap_mb < _LOWEST_CAP_MB:
            raise ListenpostError(f"A monthly cap must be at least {_LOWEST_CAP_MB} MB, or 0 for none.")
    except (ValidationError, ListenpostError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        raise ListenpostError(f"In the group {group}: {cause}" if group else cause) from None
    return settings
