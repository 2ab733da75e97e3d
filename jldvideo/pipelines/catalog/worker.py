"""What a catalog's workers do. Each task returns its errors as values, with no credentials in them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace

lazy from distributed import get_worker

from jldvideo.compare.session import Session
from jldvideo.cores import cores
from jldvideo.errors import JldError, MachineError, SetupError
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.media.read.renditions import bandwidth_of, each_rendition
from jldvideo.pipelines.catalog import tasks
from jldvideo.pipelines.catalog.split import join_parts, score_part, stretches_for
from jldvideo.pipelines.catalog.tasks import (
    Failed,
    Illustrated,
    Outcome,
    Package,
    Scored,
    Shared,
    Split,
    Surveyed,
    Task,
)
from jldvideo.pipelines.catalog.watchdog import Stalled, watched
from jldvideo.pipelines.exhibits import as_scored, exhibit
from jldvideo.pipelines.fingerprint import Fingerprint, fingerprint
from jldvideo.pipelines.score import match_all, score_each
from jldvideo.progress import OnProgress
from jldvideo.reports.moments import banding_spot, worst_spot
from jldvideo.results import Result
from jldvideo.sampling.plan import Plan
from jldvideo.urls import is_url, redacted, scrubbed


def perform(task: Task, shared: Shared) -> list[Outcome]:
    options = shared.options
    threads = options.model.threads or max(cores() // shared.slots.get(get_worker().ip, 1), 1)
    shared = replace(shared, options=options.but(threads=threads, ref_as=task.title.ref_as, dist_as=task.title.dist_as))
    try:
        return watched(lambda beat: _perform(task, shared, beat), shared.stall_s)
    except Stalled:
        return [given_up(task, name, f"made no progress for {shared.stall_s:g} s") for name in task.encodes]
    except Exception as error:  # Whatever one title does, the run goes on.
        return [_failed(error, task, name) for name in task.encodes]


def given_up(task: Task, encode: str, cause: str) -> Failed:
    """Names both files, since either may be the cause."""
    message = f"{redacted(encode)}: scoring it against {redacted(task.title.reference)} {cause}, and was given up"
    return Failed(_scrubbed(message, task), doubtful=True)


def _failed(error: Exception, task: Task, encode: str) -> Failed:
    if not isinstance(error, JldError) or isinstance(error, MachineError):
        return given_up(task, encode, f"failed ({type(error).__name__}: {error})")
    names_the_pair = str(error).startswith((f"{redacted(encode)}:", f"{redacted(task.title.reference)}:"))
    doubtful = len(task.encodes) > 1 and not names_the_pair
    return Failed(_scrubbed(str(error), task), doubtful, fatal=isinstance(error, SetupError))


def _scrubbed(message: str, task: Task) -> str:
    for name in filter(is_url, (task.title.reference, *task.encodes)):
        message = scrubbed(message, name)
    return message


def _perform(task: Task, shared: Shared, beat: OnProgress) -> list[Outcome]:
    def survey(name: str, known: Fingerprint | None) -> Fingerprint:
        return fingerprint(name, known, skim=shared.options.sampling.skim, on_progress=beat)

    def survey_all(known: dict[str, Fingerprint], encodes: Sequence[str] = task.encodes) -> list[Surveyed | Failed]:
        reference = survey(task.title.reference, known.get(task.title.reference))
        found: list[Surveyed | Failed] = []
        for name in encodes:
            try:
                bandwidth = bandwidth_of(name) if isinstance(task, tasks.Survey) else None
                found.append(Surveyed(reference, survey(name, known.get(name)), bandwidth))
            except JldError as error:
                found.append(_failed(error, task, name))
        return found

    if isinstance(task, tasks.Survey):
        renditions = {name: each_rendition([name]) for name in task.encodes}
        single = [name for name in task.encodes if not renditions[name][1:]]
        surveyed = dict(zip(single, survey_all(task.fingerprints, single), strict=True)) if single else {}
        return [surveyed.get(name) or Package(renditions[name]) for name in task.encodes]
    if isinstance(task, tasks.Illustrate):
        drawn, (after,) = _illustrated(task, shared, beat), survey_all(task.fingerprints)
        return [_changed(task, task.fingerprints, task.encodes[0], after) or drawn]
    if isinstance(task, tasks.ScorePart):  # Whether a file changed on the way is found when the parts are joined.
        names = task.title.reference, task.encodes
        return list(score_part(*names, task.stretch, task.plan, shared.options, shared.lens, beat))
    before = task.fingerprints
    if isinstance(task, tasks.ScoreWhole):  # Another host may have surveyed it, to which a file has another inode.
        local = (name for name in (task.title.reference, *task.encodes) if not is_url(name))
        before = before | {name: survey(name, before[name]) for name in local}
    found = _score(task, shared, beat)
    if isinstance(found, Split):
        return [found] * len(task.encodes)
    return [_verdict(task, before, *each) for each in zip(task.encodes, found, survey_all(before), strict=True)]


def _score(task: Task, shared: Shared, beat: OnProgress) -> Sequence[Result | JldError | Plan] | Split:
    options, lens = shared.options, shared.lens
    try:
        reference, encodes = task.title.reference, task.encodes
        if isinstance(task, tasks.JoinParts):
            return [join_parts(reference, encodes[0], task.parts, task.plan, options, lens)]
        source = open_source(reference, "reference", options.reading)
        may_split = isinstance(task, tasks.ScoreWhole) and task.may_split and not options.span.wanted
        if may_split and (stretches := stretches_for(View.of(source).expected_frames, options, shared.part_frames)):
            return Split(stretches)
        return score_each(source, encodes, options, beat, lens=lens)
    except JldError as error:
        return [error] * len(task.encodes)


def _illustrated(task: tasks.Illustrate, shared: Shared, beat: OnProgress) -> Illustrated:
    groups, errors = match_all(task.title.reference, task.encodes, shared.options)
    if errors:
        raise errors[0]
    match = as_scored(groups[0][0], task.result)
    with closing(Session(match, shared.options, beat, shared.lens)) as session:
        return Illustrated(exhibit(session, match, task.spot, task.result.jld))


def _changed(task: Task, before: dict[str, Fingerprint], encode: str, after: Surveyed | Failed) -> Failed | None:
    if isinstance(after, Failed):
        return after
    for then, now in ((before[task.title.reference], after.reference), (before[encode], after.encode)):
        if then.digest != now.digest or (isinstance(task, tasks.ScoreWhole) and then.status != now.status):
            return Failed(f"{now.name}: changed while it was being scored", doubtful=True)
    return None


def _verdict(
    task: Task, before: dict[str, Fingerprint], encode: str, found: Result | JldError | Plan, after: Surveyed | Failed
) -> Outcome:
    """Neither a score nor a complaint counts, if a file went or changed meanwhile."""
    if changed := _changed(task, before, encode, after):
        return changed
    if isinstance(found, Result):
        assert isinstance(after, Surveyed)
        # A stored result has no timeline, by which to find its frames again.
        spots = [asdict(spot) for spot in (worst_spot(found), banding_spot(found)) if spot]
        return Scored(after, found.to_dict() | {"spots": spots})
    return _failed(found, task, encode) if isinstance(found, JldError) else found
