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
class Setting:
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
class Work:
    reference: str
    encodes: list[str]
    # Of what is stored; in a split title, of what is being scored.
    stamps: dict[str, str] = field(default_factory=dict)
    may_split: bool = True
    stretch: Stretch | None = None  # Score this part,
    parts: list[Part] | None = None  # or join these.
    plan: Plan | None = None

    @property
    def of_split_title(self) -> bool:
        return bool(self.stretch or self.parts)


def perform(work: Work, setting: Setting) -> list[Outcome]:
    """An outcome for each encode."""
    from distributed import get_worker

    threads = max(cores() // setting.slots.get(get_worker().ip, 1), 1)
    setting = replace(setting, options=setting.options.but(threads=setting.options.model.threads or threads))
    try:
        return watched(lambda beat: _perform(work, setting, beat), setting.stall_s)
    except Stalled:
        raise
    except Exception as error:  # Whatever one title does, the run goes on.
        return [_failed(error, work)] * len(work.encodes)


def _failed(error: Exception, work: Work) -> Failed:
    message = str(error) if isinstance(error, JldError) else f"{work.reference}: {type(error).__name__}: {error}"
    for name in filter(is_url, (work.reference, *work.encodes)):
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


def _perform(work: Work, setting: Setting, beat: OnProgress) -> list[Outcome]:
    reference, reference_stamp = _reach(work.reference)
    outcomes: dict[str, Outcome] = {}
    inputs, stamps = {}, {}
    for name in work.encodes:
        try:
            given, own_stamp = _reach(name)
        except JldError as error:
            outcomes[name] = _failed(error, work)
            continue
        stamps[name] = key_of(reference_stamp, own_stamp)
        unchanged = stamps[name] == work.stamps.get(name)
        if work.of_split_title and not unchanged:
            outcomes[name] = None  # It changed between parts, and is scored afresh.
        elif unchanged and not work.of_split_title:
            outcomes[name] = Scored(stamps[name], None)
        else:
            inputs[name] = given
    if inputs:
        for name, found in zip(inputs, _score(work, reference, list(inputs.values()), setting, beat), strict=True):
            if isinstance(found, Result):
                outcomes[name] = Scored(stamps[name], found.to_dict())
            elif isinstance(found, list):
                outcomes[name] = Split(stamps[name], found)
            else:
                outcomes[name] = _failed(found, work) if isinstance(found, JldError) else found
    return [outcomes[name] for name in work.encodes]


def _score(
    work: Work, reference: str | Remote, encodes: list[str | Remote], setting: Setting, beat: OnProgress
) -> Sequence[Result | JldError | list[Stretch] | Part | Plan | None]:
    """A whole title, a part of one, or its parts joined; or the stretches into which it should be split."""
    options, lens = setting.options, setting.lens
    if work.parts:
        return [join_parts(reference, encodes[0], work.parts, work.plan, options, lens)]
    if work.stretch:
        return score_part(reference, encodes, work.stretch, work.plan, options, lens, beat)
    source = open_source(reference, "reference", options.reading)
    if work.may_split and (stretches := stretches_for(View.of(source).expected_frames, options, setting.part_frames)):
        return [stretches] * len(encodes)
    return score_each(source, encodes, options, beat, lens=lens)
