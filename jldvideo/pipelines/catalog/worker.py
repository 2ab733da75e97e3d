"""What a catalog's workers do. Each piece of work returns its errors as values, with no credentials in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jldvideo.cores import cores
from jldvideo.errors import JldError, SetupError
from jldvideo.lenses.lens import Lens
from jldvideo.media.pairing.stretches import Stretch
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.media.read.remote import Remote
from jldvideo.options import Options
from jldvideo.pipelines.cache import file_stamp
from jldvideo.pipelines.catalog.split import Part, join_parts, score_part, stretches_for
from jldvideo.pipelines.catalog.watchdog import Stalled, watched
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress
from jldvideo.results import Result
from jldvideo.sampling.plan import Plan
from jldvideo.store import key_of
from jldvideo.urls import is_url, scrubbed


@dataclass(frozen=True)
class Shared:
    """What is the same for all work of a run. It travels to each worker once."""

    options: Options
    lens: Lens
    stall_s: float
    part_frames: int
    slots: dict[str, int]  # Tasks that run at once, by host.


@dataclass(frozen=True)
class Scored:
    stamp: str
    result: dict[str, Any] | None  # None: unchanged since it was stored.


@dataclass(frozen=True)
class Failed:
    error: str
    fatal: bool = False  # No row could be scored with these settings.


@dataclass(frozen=True)
class Split:
    stamp: str
    stretches: list[Stretch]


Outcome = Scored | Failed | Split | Part | Plan | None


@dataclass(frozen=True, repr=False)  # Dask logs a task's arguments, and these may hold credentials.
class ScoreWhole:
    reference: str
    encodes: list[str]
    stamps: dict[str, str] = field(default_factory=dict)  # Of what is stored.
    may_split: bool = True


@dataclass(frozen=True, repr=False)
class ScorePart:
    reference: str
    encodes: list[str]
    stamps: dict[str, str]
    plan: Plan | None
    stretch: Stretch


@dataclass(frozen=True, repr=False)
class JoinParts:
    reference: str
    encodes: list[str]
    stamps: dict[str, str]
    plan: Plan | None
    parts: list[Part]


Task = ScoreWhole | ScorePart | JoinParts


def perform(task: Task, shared: Shared) -> list[Outcome]:
    """An outcome for each encode."""
    from distributed import get_worker

    threads = max(cores() // shared.slots.get(get_worker().ip, 1), 1)
    shared = replace(shared, options=shared.options.but(threads=shared.options.model.threads or threads))
    try:
        return watched(lambda beat: _perform(task, shared, beat), shared.stall_s)
    except Stalled:
        raise
    except Exception as error:  # Whatever one title does, the run goes on.
        return [_failed(error, task)] * len(task.encodes)


def _failed(error: Exception, task: Task) -> Failed:
    message = str(error) if isinstance(error, JldError) else f"{task.reference}: {type(error).__name__}: {error}"
    for name in filter(is_url, (task.reference, *task.encodes)):
        message = scrubbed(message, name)
    return Failed(message, isinstance(error, SetupError))


def _reach(name: str) -> tuple[str | Remote, str]:
    """What to open, and a stamp that changes when the file does."""
    if is_url(name):
        remote = Remote(name)
        return remote, key_of([str(remote.size), *remote.version])
    try:
        return name, file_stamp(name)
    except OSError as error:
        raise JldError(f"{name}: {error.strerror}") from error


def _perform(task: Task, shared: Shared, beat: OnProgress) -> list[Outcome]:
    reference, reference_stamp = _reach(task.reference)
    outcomes: dict[str, Outcome] = {}
    inputs, stamps = {}, {}
    for name in task.encodes:
        try:
            given, own_stamp = _reach(name)
        except JldError as error:
            outcomes[name] = _failed(error, task)
            continue
        stamps[name] = key_of(reference_stamp, own_stamp)
        if (stamps[name] == task.stamps.get(name)) == isinstance(task, ScoreWhole):
            # Either it is stored; or it changed between parts, and is scored afresh.
            outcomes[name] = Scored(stamps[name], None) if isinstance(task, ScoreWhole) else None
        else:
            inputs[name] = given
    if inputs:
        for name, found in zip(inputs, _score(task, reference, list(inputs.values()), shared, beat), strict=True):
            if isinstance(found, Result):
                outcomes[name] = Scored(stamps[name], found.to_dict())
            elif isinstance(found, list):
                outcomes[name] = Split(stamps[name], found)
            else:
                outcomes[name] = _failed(found, task) if isinstance(found, JldError) else found
    return [outcomes[name] for name in task.encodes]


def _score(
    task: Task, reference: str | Remote, encodes: list[str | Remote], shared: Shared, beat: OnProgress
) -> Sequence[Result | JldError | list[Stretch] | Part | Plan | None]:
    """A whole title, a part of one, or its parts joined; or the stretches into which it should be split."""
    options, lens = shared.options, shared.lens
    if isinstance(task, JoinParts):
        return [join_parts(reference, encodes[0], task.parts, task.plan, options, lens)]
    if isinstance(task, ScorePart):
        return score_part(reference, encodes, task.stretch, task.plan, options, lens, beat)
    source = open_source(reference, "reference", options.reading)
    if task.may_split and (stretches := stretches_for(View.of(source).expected_frames, options, shared.part_frames)):
        return [stretches] * len(encodes)
    return score_each(source, encodes, options, beat, lens=lens)
