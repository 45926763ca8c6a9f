"""`listenpost info`."""

import json
from typing import Annotated, Any

import typer

from .options import Deployments, Recordings, Timezone
from .terminal import EXIT_SOME_UNREADABLE, say


def info(
    paths: Recordings,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line a recording.")] = False,
    timezone: Timezone = None,
    deployments: Deployments = None,
) -> None:
    """Show each recording's recorder, start and length, and where the start came from."""
    from listenpost_edge.recorders.deployments import read_field_notes
    from listenpost_edge.recorders.find import find_recordings, no_recordings_error
    from listenpost_edge.recorders.survey import survey

    notes = read_field_notes(timezone, deployments)
    statuses = set()
    for path in find_recordings(paths):
        facts = survey(path, notes)
        print(json.dumps(facts) if as_json else _for_people(facts))
        statuses.add(facts["status"])
        if as_json:
            for remark in _remarks(facts):
                say(f"{path}: {remark}")
    if not statuses:
        raise no_recordings_error(paths)
    if "unreadable" in statuses:
        raise typer.Exit(EXIT_SOME_UNREADABLE)


def _for_people(facts: dict[str, Any]) -> str:
    if facts["start"]:
        start = f"{facts['start']} (from {facts['start_source']})"
    elif facts["clock"]:
        start = f"unknown; the clock said {facts['clock']}, so give --timezone or --deployments"
    else:
        start = "unknown; neither the name nor the header has a time"
    lines = {
        "recorder": " ".join(filter(None, [facts["recorder"], facts["recorder_id"]])) or "unknown",
        "start": start,
        "site": facts["site"],
        "position": facts["latitude"] is not None and f"{facts['latitude']} {facts['longitude']}",
        "audio": facts["channels"]
        and f"{facts['duration_s']:.3f} s, {facts['sample_rate']} Hz, {facts['channels']} channel(s)",
    }
    shown = [f"{name:9}{value}" for name, value in lines.items() if value]
    # A name that is not valid Unicode cannot be printed as it is.
    return "\n  ".join([facts["path"], *shown, *_remarks(facts)]).encode(errors="replace").decode()


def _remarks(facts: dict[str, Any]) -> list[str]:
    status = [f"{facts['status']}: {facts['note']}"] if facts["note"] else []
    return status + [f"warning: {warning}" for warning in facts["warnings"]]
