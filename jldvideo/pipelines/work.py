"""What a catalog's workers do. Each piece of work returns its errors as values, with no credentials in them."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from jldvideo.errors import JldError, SetupError
from jldvideo.lenses.lens import Lens
from jldvideo.media.inputs import cores, open_source
from jldvideo.media.remote import Remote
from jldvideo.media.stretches import Stretch
from jldvideo.media.view import View
from jldvideo.options import Options
from jldvideo.pipelines.identity import file_stamp
from jldvideo.pipelines.parts import Part, join_parts, score_part, stretches_for
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.results import Result
from jldvideo.sampling.plan import Plan
from jldvideo.store import key_of
from jldvideo.urls import is_url, scrubbed

Value = TypeVar("Value")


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


class Stalled(Exception):
    pass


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

    threads = max(cores(Options()) // setting.slots.get(get_worker().ip, 1), 1)
    setting = replace(setting, options=replace(setting.options, threads=setting.options.threads or threads))
    try:
        return _watched(lambda beat: _perform(work, setting, beat), setting.stall_s)
    except Stalled:
        raise
    except Exception as error:  # Whatever one title does, the run goes on.
        return [_failed(error, work)] * len(work.encodes)


def _failed(error: Exception, work: Work) -> Failed:
    message = str(error) if isinstance(error, JldError) else f"{work.reference}: {type(error).__name__}: {error}"
    for name in filter(is_url, (work.reference, *work.encodes)):
        message = scrubbed(message, name)
    return Failed(message, isinstance(error, SetupError))


def _watched(function: Callable[[OnProgress], Value], stall_s: float) -> Value:
    """Give up on work that reports no progress. A stuck thread cannot be killed; it ends if it ever wakes."""
    outcome: queue.Queue[tuple[Value] | Exception] = queue.Queue()
    deadline = time.monotonic() + stall_s

    def beat(event: Progress) -> None:
        nonlocal deadline
        if not deadline:
            raise Stalled
        deadline = time.monotonic() + stall_s

    def run() -> None:
        try:
            outcome.put((function(beat),))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=run, daemon=True).start()
    while (left_s := deadline - time.monotonic()) > 0:
        try:
            found = outcome.get(timeout=left_s)
        except queue.Empty:
            continue
        if isinstance(found, Exception):
            raise found
        return found[0]
    deadline = 0
    raise Stalled


def _reach(name: str) -> tuple[str | Remote, str]:
    """What to open, and a stamp that changes when the file does."""
    if is_url(name):
        remote = Remote(name)
        return remote, key_of(remote.version)
    try:
        return name, file_stamp(name)
    except OSError as error:
        raise JldError(f"{name}: {error.strerror}") from error


def _perform(work: Work, setting: Setting, beat: OnProgress) -> list[Outcome]:
    options, lens = setting.options, setting.lens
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
    if inputs and work.parts:
        ((name, given),) = inputs.items()
        joined = join_parts(reference, given, work.parts, work.plan, options, lens)
        outcomes[name] = Scored(stamps[name], joined.to_dict()) if isinstance(joined, Result) else joined
    elif inputs and work.stretch:
        outcomes |= zip(
            inputs,
            score_part(reference, list(inputs.values()), work.stretch, work.plan, options, lens, beat),
            strict=True,
        )
    elif inputs:
        source = open_source(reference, "reference", options.ref_as, options)
        if work.may_split and (
            stretches := stretches_for(View.of(source).expected_frames, options, setting.part_frames)
        ):
            outcomes |= {name: Split(stamps[name], stretches) for name in inputs}
        else:
            for name, result in zip(
                inputs, score_each(source, list(inputs.values()), options, beat, lens=lens), strict=True
            ):
                outcomes[name] = (
                    Scored(stamps[name], result.to_dict()) if isinstance(result, Result) else _failed(result, work)
                )
    return [outcomes[name] for name in work.encodes]
