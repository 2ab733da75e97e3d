"""A Dask cluster as a place that takes tasks and gives back their outcomes, or says that it cannot."""

import queue
import time
from contextlib import suppress
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from jldvideo.errors import MachineError
from jldvideo.pipelines.catalog.tasks import Outcome, Shared, Task
from jldvideo.pipelines.catalog.worker import perform
from jldvideo.urls import redacted

_QUEUED_PER_THREAD = 2
_RECOUNT_S = 1
_FETCH_S = 30  # An outcome that takes longer to fetch was lost with its worker, and is being made again.
_MOST_FALSE_STARTS = 5


class Pool:
    """For one thread. `patience_s` is how long the cluster may be without a worker."""

    def __init__(self, client: Client, shared: Shared, patience_s: float) -> None:
        self._client, self._shared, self._patience_s = client, shared, patience_s
        self._flying: dict[Future, Task] = {}
        self._arrivals: queue.Queue[Future] = queue.Queue()
        self._false_starts = 0
        self._share()
        self._staffed_at = time.monotonic()
        self._count_workers()

    @property
    def idle(self) -> bool:
        return not self._flying

    @property
    def has_room(self) -> bool:
        return len(self._flying) < _QUEUED_PER_THREAD * max(self._threads, 1)

    def submit(self, task: Task) -> None:
        future = self._client.submit(perform, task, self._on_cluster, key=f"jldvideo-{uuid4().hex}")
        self._flying[future] = task
        future.add_done_callback(self._arrivals.put)

    def arrival(self) -> tuple[Task, list[Outcome] | None]:
        """The next task to end. It has no outcomes if workers kept dying while they ran it, or held it in a queue."""
        try:
            while True:
                if time.monotonic() > self._counted_at + _RECOUNT_S:
                    self._count_workers()
                with suppress(queue.Empty):
                    if ended := self._collect(self._arrivals.get(timeout=_RECOUNT_S)):
                        return ended
        except MachineError:
            raise
        except Exception as error:
            raise _failure(f"{type(error).__name__}: {redacted(' '.join(str(error).split())).rstrip('.')}") from error

    def close(self) -> None:
        if self._flying and self._client.status == "running":
            self._client.cancel(list(self._flying))

    def _share(self) -> None:
        # A task rather than scattered data, so that it is made again if the workers that hold it die.
        self._on_cluster = self._client.submit(lambda value: value, self._shared, key=f"jldvideo-shared-{uuid4().hex}")

    def _count_workers(self) -> None:
        self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        if self._threads:
            self._staffed_at = self._counted_at
        elif self._counted_at - self._staffed_at > self._patience_s:
            raise _failure(f"it has had no worker for {self._patience_s:g} s")

    def _collect(self, future: Future) -> tuple[Task, list[Outcome] | None] | None:
        try:
            outcomes = future.result(_FETCH_S)
            self._false_starts = 0
        except TimeoutError:
            future.add_done_callback(self._arrivals.put)
            return None
        except KilledWorker as error:
            if error.task == future.key:
                return self._flying.pop(future), None
            # The workers died before they had the settings, which is no file's fault.
            if error.task == self._on_cluster.key:
                self._false_starts += 1
                if self._false_starts == _MOST_FALSE_STARTS:
                    raise _failure("its workers die before they start on any file") from error
                self._share()
            self.submit(self._flying.pop(future))
            return None
        return self._flying.pop(future), outcomes


def _failure(cause: str) -> MachineError:
    return MachineError(f"the cluster failed: {cause}. Finished rows are kept")
