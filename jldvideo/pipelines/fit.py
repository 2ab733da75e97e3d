"""Fitting a lens to an encoder, from folders of unlabelled pictures or clips."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jldvideo.backends.with_torch import TorchBackend, choose_device, true_float32
from jldvideo.datasets.folders import PICTURES, VIDEOS, walk
from jldvideo.encoders.network import network_for
from jldvideo.encoders.weights import Checkpoint
from jldvideo.errors import JldError
from jldvideo.files import data_folder
from jldvideo.fitting.crops import check_usable, random_crops
from jldvideo.fitting.sensitivity import covariance, moments, probe
from jldvideo.fitting.solve import overlap, spectrum
from jldvideo.fitting.sums import Sums
from jldvideo.lenses.lens import Lens, Origin
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.pipelines.inputs import Names, listed
from jldvideo.progress import OnProgress, Progress, ignore
from jldvideo.store import key_of
from jldvideo.version import __version__

_TOKENS_AT_ONCE = 1100
_BASES = ("lens", "pca", "random")


def fit(
    inputs: Names,
    encoder: str | os.PathLike[str] = "dinov2",
    *,
    revision: str | None = None,
    basis: str = "lens",
    block: int | None = None,
    rank: int | None = None,
    crops: int = 4,
    probes: int = 8,
    seed: int = 0,
    device: str = "auto",
    on_progress: OnProgress = ignore,
) -> Lens:
    """Fit a lens on `crops` random crops of each picture or clip, with `probes` backward passes a crop.

    A `basis` of `pca` or `random` takes other directions of the same tokens, to show what the lens gains.
    """
    if basis not in _BASES:
        raise JldError(f"basis {basis!r} is not one of {', '.join(_BASES)}")
    files = media_files(inputs)
    if min(crops, probes) < 1 or seed < 0 or len(files) * crops < 2:
        raise JldError("a fit needs at least two crops in all, one probe, and a seed of 0 or more")
    checkpoint, target = Checkpoint(os.fspath(encoder), revision), choose_device(device)
    network = network_for(TorchBackend(target), checkpoint)
    depth, block = len(network.blocks), network.usual_block if block is None else block
    if not network.first_block <= block < depth:
        raise JldError(f"{checkpoint.name}: block must be {network.first_block} to {depth - 1}")
    (frames, side), (patch, tubelet, width) = network.window, network.token_shape(block)
    rank = min(16 if frames > 1 else 64, width) if rank is None else rank
    if not 1 <= rank <= width:
        raise JldError(f"{checkpoint.name}: rank must be 1 to {width}")
    origin = Origin(
        family=checkpoint.model_type,
        encoder=checkpoint.name,
        revision=checkpoint.revision or "",
        weights_sha256=network.fingerprint(block),
        all_weights_sha256=network.fingerprint(depth),
        block=block,
        patch=patch,
        tubelet=tubelet,
        frames=frames,
        side=side - side % patch,
    )
    views = [View.of(open_source(file)) for file in files]
    for view in views:
        check_usable(view, frames, origin.side)

    record: dict[str, Any] = {"files": len(files), "crops": crops, "probes": probes, "seed": seed, "basis": basis}
    record["jldvideo"] = __version__
    if basis == "random":
        draws = np.random.default_rng(seed).normal(size=(2, width, width))
        halves = draws @ draws.mT
        matrix = halves.sum(0)
    else:
        states = [(str(file.resolve()), *_state(file)) for file in files]
        path = data_folder() / "fits" / f"{key_of(vars(origin), record, states)}.npz"
        sums = Sums(path, width + (basis == "pca"), seed)

        def measure(batch: Tensor) -> Tensor:
            batch = batch.to(target)
            return (
                moments(network, batch, block)
                if basis == "pca"
                else probe(network, batch, block, probes, sums.generator)
            )

        with true_float32:
            _sum_over(views, origin, crops, measure, sums, on_progress)
        halves, matrix = sums.halves, sums.halves.sum(0) / (len(views) * crops)
        if basis == "pca":
            halves, matrix = np.array([covariance(half) for half in halves]), covariance(matrix)
    values, vectors = spectrum(matrix)
    record["half_overlap"] = overlap(halves[0], halves[1], rank)
    kept, matrix, values = (np.ascontiguousarray(each, np.float32) for each in (vectors[:, :rank], matrix, values))
    return Lens(kept, matrix, values, origin, record)


def _state(file: Path) -> tuple[int, ...]:
    """A pattern such as %04d.png names no one file, so a fit on it is never taken for an earlier one."""
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_file() else (time.time_ns(),)


def _sum_over(
    views: list[View],
    origin: Origin,
    crops: int,
    measure: Callable[[Tensor], Tensor],
    sums: Sums,
    on_progress: OnProgress,
) -> None:
    """The halves share no file, if there are two or more, so that their overlap tells whether the files sufficed."""
    tokens = origin.frames // origin.tubelet * (origin.side // origin.patch) ** 2
    at_once, done = max(1, _TOKENS_AT_ONCE // tokens) if len(views) > 1 else 1, sums.files * crops
    for view in views[sums.files :]:
        taken = torch.stack(list(random_crops(view, crops, origin.frames, origin.side, sums.random)))
        for batch in taken.split(at_once):
            sums.halves[(sums.files if len(views) > 1 else done) % 2] += measure(batch).numpy() * len(batch)
            done += len(batch)
            on_progress(Progress("Fitting", done, len(views) * crops))
        sums.count_file()
    sums.discard()


def media_files(inputs: Names) -> list[Path]:
    files = []
    for path in map(Path, listed(inputs)):
        if not path.is_dir():
            files.append(path)
            continue
        found = [file for _, own in walk(path, PICTURES + VIDEOS) for file in own]
        if not found:
            raise JldError(f"{path}: holds no pictures or clips ({' '.join(PICTURES + VIDEOS)})")
        files += sorted(found)
    return files
