"""Scoring in the background: torch loads while the first frames decode, and tiles are gathered into batches."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from jldvideo.cores import cores
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.options import Options
from jldvideo.scoring.cut import CPU_BATCH_PIXELS, Cut

if TYPE_CHECKING:
    from jldvideo.scoring.scorer import Scorer

Deliver = Callable[[np.ndarray], None]  # Takes a map of d^2: (times, rows, columns).
_MOST_WORKERS = 8  # More would only queue for the interpreter.
_WAITING_BYTES = 96 * 2**20
_LARGE_BLOCK_BYTES = 31 * 2**20


@dataclass
class Task:
    """One region of the reference, and of each encode that is compared with it there."""

    cuts: list[list[Cut]]
    deliveries: list[Deliver]

    @property
    def pixels(self) -> int:
        """Further encodes count half, which keeps shared batches large enough to be quick."""
        return (1 + len(self.cuts) // 2) * len(self.cuts[0]) * self.cuts[0][0].pixels

    @property
    def size_bytes(self) -> int:
        return sum(plane.nbytes for frames in self.cuts for cut in frames for plane in cut.planes)


def preload() -> None:
    """Start importing torch, which takes a second, while the files are probed."""
    # glibc maps large blocks afresh each time, until it has seen a larger one freed; the page faults cost a third.
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)
    if "torch" not in sys.modules:
        threading.Thread(target=import_module, args=("torch",)).start()


class Engine:
    def __init__(self, lens: Lens, variant: Variant, options: Options, still: bool) -> None:
        # A single picture is cheap; and bfloat16 moves `raw` and `full` by up to 0.9%.
        delicate = still or variant.output_term or not variant.uses_lens
        precision = "float32" if delicate and options.model.precision == "auto" else options.model.precision
        # Small batches run best side by side, one thread each; a whole frame needs all threads.
        workers = min(cores(options.model.threads), _MOST_WORKERS) if variant.tile_patches and not still else 1
        self._threads = max(1, cores(options.model.threads) // workers)
        self._pool = ThreadPoolExecutor(workers, "jldvideo-score", self._start_worker)
        self._workers = workers
        self._scorer: Future[Scorer] = Future()
        self._gathering: dict[tuple[bool, object], list[list[Task]]] = {}
        self._running: deque[tuple[Future[None], int]] = deque()
        self._running_bytes = 0
        arguments = (lens, variant, options.model.weights, options.model.device, precision)
        threading.Thread(target=self._load, args=arguments).start()

    def _load(self, lens: Lens, variant: Variant, weights: str | None, device: str, precision: str) -> None:
        try:
            from jldvideo.scoring.scorer import shared_scorer, use_threads

            use_threads(1)
            self._scorer.set_result(shared_scorer(lens, variant, weights, device, precision))
        except Exception as error:
            self._scorer.set_exception(error)

    def _start_worker(self) -> None:
        if self._scorer.exception() is None:
            from jldvideo.scoring.scorer import use_threads

            use_threads(self._threads)

    @property
    def scorer(self) -> "Scorer":
        return self._scorer.result()

    def add_tile(self, task: Task) -> None:
        self._gather([task], whole=False)

    def add_frame(self, levels: list[Task]) -> None:
        self._gather(levels, whole=True)

    def _gather(self, tasks: list[Task], whole: bool) -> None:
        kind = whole, tuple(tuple((frames[0].kind, len(frames)) for frames in task.cuts) for task in tasks)
        batch = self._gathering.setdefault(kind, [])
        batch.append(tasks)
        # Until the model has loaded, the device is not known.
        room = self.scorer.batch_pixels if self._scorer.done() else CPU_BATCH_PIXELS
        if (len(batch) + 1) * tasks[0].pixels > room:
            self._start(self._gathering.pop(kind), whole)

    def _work(self, batch: list[list[Task]], whole: bool) -> None:
        cuts = [[task.cuts for task in tasks] for tasks in batch]
        with self.scorer.turn:
            maps = self.scorer.frames(cuts) if whole else [self.scorer.regions([each[0] for each in cuts])]
        for tasks, level_maps in zip(zip(*batch, strict=True), maps, strict=True):
            for task, task_maps in zip(tasks, level_maps, strict=True):
                for deliver, energy in zip(task.deliveries, task_maps, strict=True):
                    deliver(energy)

    def _start(self, batch: list[list[Task]], whole: bool) -> None:
        size_bytes = sum(tasks[0].size_bytes for tasks in batch)
        self._running.append((self._pool.submit(self._work, batch, whole), size_bytes))
        self._running_bytes += size_bytes
        while self._running and (
            self._running[0][0].done() or (self._running_bytes > _WAITING_BYTES and len(self._running) > self._workers)
        ):
            self._wait_for_oldest()

    def _wait_for_oldest(self) -> None:
        future, size_bytes = self._running.popleft()
        future.result()
        self._running_bytes -= size_bytes

    def finish(self) -> None:
        """Wait until every task so far has been delivered."""
        while self._gathering:
            (whole, _), batch = self._gathering.popitem()
            self._start(batch, whole)
        while self._running:
            self._wait_for_oldest()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
