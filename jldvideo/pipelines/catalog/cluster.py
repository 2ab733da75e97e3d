"""A local Dask cluster: one worker for each GPU, or for each core."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Nanny, Scheduler, SpecCluster
lazy import torch

from jldvideo.cores import cores
from jldvideo.datasets.folders import PICTURES
from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import variant_for
from jldvideo.media.read.members import SEQUENCE
from jldvideo.options import Options
from jldvideo.scoring.scorer import needs_no_gpu
from jldvideo.urls import redacted
lazy from jldvideo.backends.with_torch import choose_device

# A scheduler runs whatever it is sent, so nothing of ours listens beyond this machine.
_LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
RESTART_S = 120  # Ample for a worker to start again on a busy machine.
_SETTINGS = {
    "distributed.scheduler.allowed-failures": 1,
    # By default Dask gives up on a worker that takes over 15 s to come back. The pool decides that instead.
    "distributed.deploy.lost-worker-timeout": "52 weeks",
    "distributed.worker.profile.enabled": False,
    # Dask's default makes every freed buffer a page fault the next time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**28,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


def gpus_for(references: list[str], options: Options, lens: Lens) -> list[str]:
    """Work that is bound by decoding gets no GPU: a worker for each would leave most cores idle."""
    model, pictures = options.model, (Path(name) for name in references if name.lower().endswith(PICTURES))
    still = any(not SEQUENCE.fullmatch(picture.name) for picture in pictures)
    variant = variant_for(lens, model.variant, still=still)
    on_cores = needs_no_gpu(variant, model.device, model.precision, options.sampling.exhaustive)
    return [] if on_cores else visible_gpus(model.device)


def visible_gpus(device: str) -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if device == "cpu":
        return []
    chosen, count = choose_device(device), torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [name.strip() for name in listed.split(",")[:count]] if listed else list(map(str, range(count)))
    return [] if chosen.type == "cpu" else names if chosen.index is None else [names[chosen.index]]


@contextmanager
def local_client(gpus: list[str], workers: int | None) -> Iterator[Client]:
    """Each worker sees one GPU as its only one; with more workers than GPUs, they take turns."""
    specification: dict[int, dict[str, Any]] = {}
    for number in range(workers or len(gpus) or cores()):
        environment = {"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)] if gpus else ""}
        options = _LOOPBACK | {"nthreads": 1, "memory_limit": 0, "env": environment, "silence_logs": logging.CRITICAL}
        specification[number] = {"cls": Nanny, "options": options}
    scheduler = {"cls": Scheduler, "options": _LOOPBACK | {"port": 0}}
    with (
        dask.config.set(_SETTINGS),
        SpecCluster(specification, scheduler, silence_logs=logging.CRITICAL) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def slots_by_host(client: Client) -> dict[str, int]:
    """How many tasks run at once on each."""
    slots: Counter[str] = Counter()
    for address, threads in client.nthreads().items():
        slots[address.partition("://")[2].rpartition(":")[0]] += threads
    return dict(slots)


def joined_client(address: str) -> Client:
    """TLS is set up through Dask's own configuration."""
    try:
        return Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise JldError(f"{redacted(address)}: no Dask scheduler answers there ({redacted(str(error))})") from error
