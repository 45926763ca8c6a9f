"""Cutting the sounds that come next, and storing the answers on them as ordinary labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.search.picking import Atlas, cluster_order, grid_size, search_order
from listenpost_models.search.sounds import Sounds
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..archives.cutting import SPEECH
from ..archives.stretches import Cuts, Stretch, cut_stretches
from ..database.base import insert_all_new
from ..people.tables import Person
from ..results.tables import ClipRow, RecordingRow
from ..review.answering import store_answer
from ..review.answers import Answer
from ..review.tables import Task
from ..review.tasks import add_tasks
from ..review.views import describe_clip
from ..study import Study
from .audio import IS_OPEN
from .knowing import answers_of, atlas_of
from .tables import Exploration, ShownSound

REASON = "explore"
# Times that a grid is topped up for sounds that cannot be shown.
_TRIES = 5


@dataclass
class Grid:
    """`fault` says why sounds could not be cut. Speech is one only if it left no tile."""

    tiles: list[dict[str, Any]] = field(default_factory=list)
    fault: str = ""


def next_grid(study: Study, row: Exploration, count: int, near: int | None = None) -> Grid:
    """`near` names a sound, and keeps to its cluster. Clusters shift as audio is added, so have no id."""
    grid = Grid()
    if (atlas := atlas_of(study, row)) is None:
        return grid
    with study.read() as session:
        answers = answers_of(session, row)
        shown = None if near is None else session.get_one(ShownSound, (row.id, near))
    if shown is None:
        order, count = search_order(atlas, answers), min(count, grid_size(answers))
    else:
        order = cluster_order(
            atlas, answers, atlas.clusters_of(np.frombuffer(shown.sound, atlas.sounds.dtype))[0]
        )
    _fill(study, row, atlas, grid, {"": order}, count)
    return grid


def cluster_grid(study: Study, row: Exploration) -> Grid:
    """One sound of each cluster. Those that gave calls come first, and then the clearest."""
    grid = Grid()
    if (atlas := atlas_of(study, row)) is None:
        return grid
    with study.read() as session:
        answers = answers_of(session, row)
    calls, sizes = atlas.count_by_cluster(answers.yeses), np.bincount(atlas.clusters.of)
    clearest = np.argsort(-atlas.clarity)
    ranked = sorted(dict.fromkeys(atlas.clusters.of[clearest].tolist()), key=lambda one: -calls[one])
    orders = {one: iter(clearest[atlas.clusters.of[clearest] == one].tolist()) for one in ranked}
    _fill(study, row, atlas, grid, orders, 1)
    grid.tiles.sort(key=lambda tile: ranked.index(tile["group"]))
    for tile in grid.tiles:
        tile |= {"size": int(sizes[tile["group"]]), "calls": int(calls[tile["group"]])}
    return grid


def store_answers(session: Session, row: Exploration, person: Person, answers: Mapping[int, Answer]) -> None:
    """By the sounds' names. A task is made only now, so that none is left open for others to come upon."""
    shown = select(ShownSound.lot, ClipRow).filter_by(exploration_id=row.id).join(ClipRow)
    clips = dict(session.execute(shown.where(ShownSound.lot.in_(answers))).all())
    if len(clips) < len(answers):
        raise ListenpostError("An answer is for a sound that was not shown.")
    add_tasks(session, row.campaign_id, clips.values())
    for lot, clip in clips.items():
        task = select(Task.id).filter_by(campaign_id=row.campaign_id, recording_id=clip.recording_id)
        task = task.filter_by(channel=clip.channel, start=clip.frame_start, end=clip.frame_end)
        store_answer(session, session.scalars(task).one(), person, answers[lot])


def stretch_of(sound: np.void, front_end: FrontEnd) -> Stretch:
    start = float(sound["start"])
    return Stretch(
        sound["recording"].decode(), int(sound["channel"]), start, round(start + front_end.frame_s, 6)
    )


def cut_frames(study: Study, stretches: list[Stretch], front_end: FrontEnd) -> Cuts:
    return cut_stretches(study, stretches, REASON, front_end.hop_s, front_end=front_end)


def note_shown(session: Session, row: Exploration, clips: list[tuple[np.void, str | None]]) -> None:
    shown = [{"lot": int(sound["lot"]), "clip_id": clip, "sound": sound.tobytes()} for sound, clip in clips]
    insert_all_new(session, ShownSound, [one | {"exploration_id": row.id} for one in shown])


def _fill(
    study: Study, row: Exploration, atlas: Atlas, grid: Grid, orders: Mapping[Any, Iterator[int]], each: int
) -> None:
    """Adds the first `each` sounds of every order that can be shown."""
    missing = dict.fromkeys(orders, each)
    for _ in range(_TRIES):
        groups = {index: key for key, order in orders.items() for index in islice(order, missing[key])}
        if not groups:
            return
        tiles = _tiles(study, row, atlas.sounds[list(groups)], grid)
        for key, tile in zip(groups.values(), tiles, strict=True):
            if tile:
                grid.tiles.append(tile | {"group": key})
                missing[key] -= 1
    if not grid.tiles and not grid.fault:
        grid.fault = "so far all held speech. Reload the page to try the next ones"


def _tiles(study: Study, row: Exploration, sounds: Sounds, grid: Grid) -> list[dict[str, Any] | None]:
    stretches = [stretch_of(sound, row.view) for sound in sounds]
    with study.read() as session:
        named = select(RecordingRow.id).where(RecordingRow.id.in_({one.recording_id for one in stretches}))
        allowed = set(session.scalars(named.where(IS_OPEN)))
    cuts = cut_frames(study, [one for one in stretches if one.recording_id in allowed], row.view)
    faults = {one: cause for one, cause in cuts.failed.items() if cause != SPEECH}
    grid.fault = next(iter(faults.values()), grid.fault)
    pairs = list(zip(sounds, stretches, strict=True))
    with study.write() as session:
        note_shown(session, row, [(sound, cuts.clips.get(one)) for sound, one in pairs if one not in faults])
        return [
            describe_clip(session.get_one(ClipRow, cuts.clips[one]))
            | {"id": int(sound["lot"]), "target": row.target}
            if one in cuts.clips
            else None
            for sound, one in pairs
        ]
