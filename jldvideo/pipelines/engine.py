"""Scoring in the background: torch loads while the first frames decode, and tiles are gathered into batches."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import Variant
from jldvideo.media.cut import Cut
from jldvideo.media.inputs import cores
from jldvideo.options import Options

if TYPE_CHECKING:
    from jldvideo.scoring.scorer import Scorer

Deliver = Callable[[np.ndarray], None]  # Takes a map of d^2: (times, rows, columns).
_BATCH_TILES = 8
_MOST_WORKERS = 8  # More would only queue for the interpreter.
_WAITING_BYTES = 96 * 2**20
_LARGE_BLOCK_BYTES = 31 * 2**20


@dataclass
class Task:
    """One region of the reference, and of each encode that is compared with it there."""

    cuts: list[list[Cut]]
    deliveries: list[Deliver]

    @property
    def size_bytes(self) -> int:
        return sum(plane.nbytes for frames in self.cuts for cut in frames for plane in cut.planes)


def preload() -> None:
    """Start importing torch, which takes a second, while the files are probed."""
    # glibc maps large blocks afresh each time, until it has seen a larger one freed: a third of the time in page faults.
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)
    if "torch" not in sys.modules:
        threading.Thread(target=import_module, args=("torch",)).start()


class Engine:
    def __init__(self, lens: Lens, variant: Variant, options: Options, still: bool) -> None:
        # A single picture is cheap, and the paper's values for pictures are float32.
        precision = "float32" if still and options.precision == "auto" else options.precision
        small_tiles = variant.tile_patches is not None and variant.frames == 1
        self._batch_tiles = _BATCH_TILES if small_tiles else 1
        # Small batches run best side by side, one thread each; a whole frame needs all threads.
        workers = min(cores(options), _MOST_WORKERS) if variant.tile_patches and not still else 1
        self._threads = max(1, cores(options) // workers)
        self._pool = ThreadPoolExecutor(workers, "jldvideo-score", self._start_worker)
        self._most_frames = 2 * workers
        self._scorer: Future[Scorer] = Future()
        self._gathering: dict[object, list[Task]] = {}
        self._running: deque[tuple[Future[None], int]] = deque()
        self._running_bytes = 0
        arguments = (lens, variant, options.weights, options.device, precision)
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
        kind = tuple(frames[0].kind for frames in task.cuts)
        self._gathering.setdefault(kind, []).append(task)
        if len(self._gathering[kind]) == self._batch_tiles:
            self._start_tiles(self._gathering.pop(kind))

    def _start_tiles(self, batch: list[Task]) -> None:
        def work() -> None:
            _deliver(batch, self.scorer.regions([task.cuts for task in batch]))

        self._start(work, sum(task.size_bytes for task in batch))

    def add_frame(self, levels: list[Task]) -> None:
        def work() -> None:
            _deliver(levels, self.scorer.levels([task.cuts for task in levels]))

        self._start(work, _WAITING_BYTES // self._most_frames)

    def _start(self, work: Callable[[], None], size_bytes: int) -> None:
        self._running.append((self._pool.submit(work), size_bytes))
        self._running_bytes += size_bytes
        while self._running and (
            self._running[0][0].done() or (self._running_bytes > _WAITING_BYTES and len(self._running) > self._most_frames)
        ):
            self._wait_for_oldest()

    def _wait_for_oldest(self) -> None:
        future, size_bytes = self._running.popleft()
        future.result()
        self._running_bytes -= size_bytes

    def finish(self) -> None:
        """Wait until every task so far has been delivered."""
        while self._gathering:
            self._start_tiles(self._gathering.popitem()[1])
        while self._running:
            self._wait_for_oldest()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _deliver(tasks: list[Task], maps: Sequence[np.ndarray] | np.ndarray) -> None:
    for task, task_maps in zip(tasks, maps, strict=True):
        for deliver, energy in zip(task.deliveries, task_maps, strict=True):
            deliver(energy)
