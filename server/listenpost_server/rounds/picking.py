"""Starting a round, and the job that picks its frames and makes them the tasks of a campaign."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from listenpost_models.learning.picks import Ints, Pool, Rule, pick
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..archives.cutting import SPEECH
from ..archives.stretches import Stretch, cut_stretches
from ..database.base import insert_new
from ..jobs.queue import Work, enqueue
from ..people.tables import Person
from ..results.tables import ClipRow
from ..review.campaigns import create_campaign
from ..review.tables import Campaign, Task
from ..review.tasks import CHOSEN_BY_DETECTOR, DEVICES_CAMPAIGN, add_questions, withdraw_tasks
from ..study import Study
from ..training.detectors import all_detectors
from ..training.material import count_calls
from .listening import Frames, listen
from .options import Options, read_options
from .tables import Pick, Round

# Frames with speech cannot be shown, so others are picked in their place, this many times at most.
_TRIES = 3


class _Question(NamedTuple):
    clip_id: str
    target: str
    score: float


def labels_left(session: Session, options: Options) -> int | None:
    """A round that was ended early has spent only what was answered."""
    if options.total_budget is None:
        return None
    answered = func.sum(Campaign.task_count - Campaign.open_count)
    return options.total_budget - (session.scalar(select(answered).select_from(Round).join(Campaign)) or 0)


def start_round(session: Session, person: Person) -> None:
    """With the newest detector. A round whose picking failed or was cancelled is begun again."""
    detector, options = next(iter(all_detectors(session)), None), read_options(session)
    last = session.scalar(select(Round).order_by(Round.id.desc()).limit(1))
    if detector is None:
        raise ListenpostError("A round needs a detector to pick its frames. Train the first one.")
    if last and last.job and last.job.is_active:
        return
    if last and last.is_open:
        raise ListenpostError(f"Round {last.id} still has tasks. Answer them, or end it.")
    if (left := labels_left(session, options)) is not None and left <= 0:
        raise ListenpostError("The budget of labels is spent. Raise it under Settings to go on.")
    if last and last.campaign is None:
        session.delete(last)
        session.flush()
    number = last.id + (last.campaign is not None) if last else 1
    insert_new(
        session,
        Round,
        id=number,
        detector_id=detector.id,
        budget=min(options.round_size, left or options.round_size),
        rule=options.rule,
        seed=secrets.randbelow(2**31),
        # An empty round still used its audio, and the next must go on from there.
        skipped=last.skipped + last.recordings if last else 0,
        job_id=enqueue(session, "round", person, number=number).id,
    )


def pick_round(work: Work, number: int) -> str:
    study = work.study
    with study.read() as session:
        row, options = session.get_one(Round, number), read_options(session)
        model, card, calls = study.storage.path(row.detector.sha256), row.detector.card, count_calls(session)
    if row.is_picked:
        return f"Round {number} has its tasks."
    heard = listen(study, model, options.hours, row.skipped, work.part(0, 0.85))
    rule_name, low_share = cast(Rule, row.rule), options.low_percent / 100
    rng = np.random.default_rng(row.seed)
    targets, questions = rng.permutation(sorted(heard.by_target)).tolist(), list[_Question]()
    for place, target in enumerate(targets):
        # What one target leaves of its share goes to the next.
        share = -(-(row.budget - len(questions)) // (len(targets) - place))
        rule = partial(pick, rule=rule_name, calls=calls.get(target, 0), rng=rng, low_share=low_share)
        found = _choose(study, heard.by_target[target], share, rule, card.front_end, heard.failed)
        questions += [_Question(clip, target, score) for clip, score in found]
        work.progress(0.85 + 0.15 * (place + 1) / len(targets))
    left_out = "".join(
        f" {count:,} left out ({'human speech' if cause == SPEECH else cause.rstrip('.')})."
        for cause, count in heard.failed.most_common(3)
    )
    if heard.failed and not (heard.seconds or questions):
        raise ListenpostError(f"No audio could be scored.{left_out}")
    with study.write() as session:
        row = session.get_one(Round, number)
        row.is_picked, row.is_approved = True, options.skips_review
        row.recordings, row.seconds, row.heard_all = heard.recordings, heard.seconds, heard.is_everything
        if questions:
            _ask(session, row, questions)
    if not questions:
        above = " above 0.5" if row.rule == "van-osta" else ""
        return f"Found no unlabelled frame{above} to ask about.{left_out}"
    return f"Picked {len(questions):,} frame(s) for round {number}.{left_out}"


def _choose(
    study: Study,
    frames: Sequence[Frames],
    budget: int,
    rule: Callable[[Pool, int], Ints],
    front_end: FrontEnd,
    failed: Counter[str],
) -> list[tuple[str, float]]:
    """Clips, each with its score."""
    owner = np.repeat(np.arange(len(frames)), [len(one.scores) for one in frames])
    starts, scores = (
        np.concatenate(x) for x in zip(*((one.starts, one.scores) for one in frames), strict=True)
    )
    recordings = np.unique([one.recording_id for one in frames], return_inverse=True)[1][owner]
    sites = np.unique([one.site for one in frames], return_inverse=True)[1][owner]
    left, chosen = np.arange(len(owner)), list[tuple[str, float]]()
    for _ in range(_TRIES):
        pool = Pool(scores[left], recordings[left], sites[left])
        picked = left[rule(pool, budget - len(chosen))]
        stretches = {}
        for index in picked.tolist():
            one, start = frames[owner[index]], float(starts[index])
            if one.clip_id:
                chosen.append((one.clip_id, float(scores[index])))
            else:
                span = round(start, 6), round(start + front_end.frame_s, 6)
                stretches[Stretch(one.recording_id, one.channel, *span)] = float(scores[index])
        cuts = cut_stretches(study, stretches, "round", front_end.hop_s, front_end=front_end)
        chosen += [(clip, stretches[stretch]) for stretch, clip in cuts.clips.items()]
        failed.update(cuts.failed.values())
        if not cuts.failed:
            break
        left = np.setdiff1d(left, picked)
    return chosen


def _ask(session: Session, row: Round, questions: Sequence[_Question]) -> None:
    """In random order within each target, so that nobody can tell a high score from a low one."""
    targets = sorted({one.target for one in questions})
    row.campaign = create_campaign(session, f"Round {row.id}", targets)
    query = select(ClipRow).where(ClipRow.id.in_({one.clip_id for one in questions}))
    clips = {clip.id: clip for clip in session.scalars(query)}
    add_questions(session, row.campaign.id, [(clips[one.clip_id], one.target) for one in questions])
    scores = {(one.clip_id, one.target): one.score for one in questions}
    tasks = session.scalars(select(Task).filter_by(campaign_id=row.campaign.id)).all()
    session.add_all(Pick(round_id=row.id, task_id=x.id, score=scores[x.clip_id, x.target]) for x in tasks)
    if session.get(Campaign, DEVICES_CAMPAIGN):
        # Nobody should be asked the same twice.
        frame = Task.recording_id, Task.channel, Task.target, Task.start
        ours = select(*frame).where(Task.campaign_id == row.campaign.id).correlate(None)
        twins = select(Task.id).join(ClipRow).where(ClipRow.reason.in_(CHOSEN_BY_DETECTOR))
        withdraw_tasks(session, DEVICES_CAMPAIGN, twins.where(tuple_(*frame).in_(ours)))
