"""Keeping a Dask cluster fed with a bounded amount of work, and following each title to its end."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from uuid import uuid4

from distributed import Client, Future, KilledWorker, as_completed

from jldvideo.errors import JldError, SetupError
from jldvideo.media.pairing.stretches import Stretch
from jldvideo.pipelines.catalog.split import Part
from jldvideo.pipelines.catalog.watchdog import Stalled
from jldvideo.pipelines.catalog.worker import (
    Failed,
    JoinParts,
    Outcome,
    Scored,
    ScorePart,
    ScoreWhole,
    Shared,
    Split,
    Task,
    perform,
)
from jldvideo.sampling.plan import Plan
from jldvideo.urls import redacted

Finish = Callable[[str, dict[str, Scored | Failed]], None]  # Takes a reference, and outcomes by encode.
_QUEUED_PER_THREAD = 2


@dataclass
class _Assembly:
    """One encode of a split title, and its parts so far."""

    split: Split
    plan: Plan | None = None
    parts: dict[Stretch, Part] = field(default_factory=dict)


class Dispatcher:
    def __init__(self, client: Client, shared: Shared, finish: Finish) -> None:
        self._client, self._finish, self._stall_s = client, finish, shared.stall_s
        # A task rather than scattered data, so that it is made again if the workers that hold it die.
        self._shared = client.submit(lambda value: value, shared, key=f"jldvideo-shared-{uuid4().hex}")
        self._next: deque[Task] = deque()
        self._flying: dict[Future, Task] = {}
        self._assemblies: dict[tuple[str, str], _Assembly] = {}
        self._retried: set[tuple[str, str]] = set()

    def run(self, titles: Iterator[Task]) -> None:
        arrivals = as_completed(loop=self._client.loop)
        room, until_recount = 0, 0
        try:
            while True:
                if not until_recount:  # Workers come and go.
                    room = until_recount = _QUEUED_PER_THREAD * max(sum(self._client.nthreads().values()), 1)
                until_recount -= 1
                while len(self._flying) < room and (task := self._next.popleft() if self._next else next(titles, None)):
                    future = self._client.submit(perform, task, self._shared, key=f"jldvideo-{uuid4().hex}")
                    self._flying[future] = task
                    arrivals.add(future)
                if not self._flying:
                    return
                future = next(arrivals)
                self._arrive(self._flying.pop(future), future)
        finally:
            if self._flying and self._client.status == "running":
                self._client.cancel(list(self._flying))

    def _arrive(self, task: Task, future: Future) -> None:
        try:
            outcomes = future.result()
        except (KilledWorker, Stalled) as error:
            cause = (
                "crashed its worker again and again"
                if isinstance(error, KilledWorker)
                else f"made no progress for {self._stall_s:g} s"
            )
            self._isolate(task, cause)
            return
        except Exception as error:
            raise JldError(
                f"the cluster failed: {type(error).__name__}: {redacted(str(error))}. Finished rows are kept"
            ) from error
        by_encode: dict[str, Outcome] = dict(zip(task.encodes, outcomes, strict=True))
        if fatal := next((each for each in outcomes if isinstance(each, Failed) and each.fatal), None):
            raise SetupError(fatal.error)
        if splits := {name: each for name, each in by_encode.items() if isinstance(each, Split)}:
            self._start_parts(task.reference, {name: _Assembly(split) for name, split in splits.items()})
        if not isinstance(task, ScoreWhole):
            by_encode = {name: each for name, each in by_encode.items() if self._assemble(task, name, each)}
        self._finish(
            task.reference, {name: each for name, each in by_encode.items() if isinstance(each, Scored | Failed)}
        )

    def _isolate(self, task: Task, cause: str) -> None:
        """Try each encode once more on its own, so that only the guilty one is given up."""
        for name in task.encodes:
            pair = task.reference, name
            if not isinstance(task, ScoreWhole) and not self._assemblies.pop(pair, None):
                continue
            if pair in self._retried:
                message = f"{redacted(name)}: scoring it against {redacted(task.reference)} {cause}, and was given up"
                self._finish(task.reference, {name: Failed(message)})
            else:
                self._retried.add(pair)
                self._next.append(
                    ScoreWhole(task.reference, [name], {}, isinstance(task, ScoreWhole) and task.may_split)
                )

    def _start_parts(self, reference: str, assemblies: dict[str, _Assembly]) -> None:
        first = next(iter(assemblies.values()))
        stamps = {name: each.split.stamp for name, each in assemblies.items()}
        self._assemblies |= {(reference, name): each for name, each in assemblies.items()}
        self._next.extend(
            ScorePart(reference, list(stamps), stamps, first.plan, each) for each in first.split.stretches
        )

    def _assemble(self, task: Task, name: str, outcome: Outcome) -> bool:
        """Take one step of a split title. Returns whether `outcome` is the encode's last word."""
        pair = task.reference, name
        assembly = self._assemblies.get(pair)
        if assembly is None:
            return False  # Another part has already sent it to a whole pass.
        if isinstance(outcome, Part) and isinstance(task, ScorePart):
            assembly.parts[task.stretch] = outcome
            if len(assembly.parts) == len(assembly.split.stretches):
                parts = [assembly.parts[stretch] for stretch in assembly.split.stretches]
                self._next.appendleft(JoinParts(task.reference, [name], task.stamps, task.plan, parts))
        elif isinstance(outcome, Plan):
            self._start_parts(task.reference, {name: _Assembly(assembly.split, outcome)})
        else:
            del self._assemblies[pair]
            if isinstance(outcome, Scored):
                return True
            self._next.append(ScoreWhole(task.reference, [name], may_split=False))
        return False
