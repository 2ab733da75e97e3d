"""Fitting a lens to an encoder, from folders of unlabelled pictures or clips."""

import os
from pathlib import Path

import numpy as np
import torch

from jldvideo import __version__
from jldvideo.backends.with_torch import TorchBackend, choose_device
from jldvideo.datasets.folders import PICTURES, VIDEOS, walk
from jldvideo.encoders.network import Network
from jldvideo.encoders.weights import Checkpoint
from jldvideo.errors import JldError
from jldvideo.fitting.crops import check_usable, random_crops
from jldvideo.fitting.sensitivity import probe
from jldvideo.fitting.solve import overlap, spectrum
from jldvideo.lenses.lens import Lens, Origin
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.pipelines.inputs import Names, listed
from jldvideo.progress import OnProgress, Progress, ignore

_TOKENS_AT_ONCE = 1100


def fit(
    inputs: Names,
    encoder: str | os.PathLike[str] = "dinov2",
    *,
    block: int | None = None,
    rank: int | None = None,
    crops: int = 4,
    probes: int = 8,
    seed: int = 0,
    device: str = "auto",
    on_progress: OnProgress = ignore,
) -> Lens:
    """Fit a lens on `crops` random crops of each picture or clip, with `probes` backward passes a crop."""
    files = media_files(inputs)
    if min(crops, probes) < 1 or seed < 0 or len(files) * crops < 2:
        raise JldError("a fit needs at least two crops in all, one probe, and a seed of 0 or more")
    checkpoint, target = Checkpoint(os.fspath(encoder)), choose_device(device)
    network = Network(TorchBackend(target), checkpoint)
    frames, side = network.encoder.window
    side -= side % network.patch
    depth = len(network.blocks)
    block = min(2 if frames > 1 else 1, depth - 1) if block is None else block
    rank = min(16 if frames > 1 else 64, network.width) if rank is None else rank
    if not (0 <= block < depth and 1 <= rank <= network.width):
        raise JldError(f"{checkpoint.name}: block must be 0 to {depth - 1}, and rank 1 to {network.width}")
    views = [View.of(open_source(file)) for file in files]
    for view in views:
        check_usable(view, frames, side)

    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    at_once = max(1, _TOKENS_AT_ONCE * network.tubelet * network.patch**2 // (frames * side * side))
    # The halves share no file, if there are two or more, so that their overlap tells whether the files sufficed.
    halves, done = np.zeros((2, network.width, network.width)), 0
    for number, view in enumerate(views):
        taken = torch.stack(list(random_crops(view, crops, frames, side, random)))
        for batch in taken.split(at_once if len(views) > 1 else 1):
            half = (number if len(views) > 1 else done) % 2
            halves[half] += probe(network, batch.to(target), block, probes, generator).numpy() * len(batch)
            done += len(batch)
            on_progress(Progress("Fitting", done, len(views) * crops))

    sensitivity = halves.sum(0) / done
    values, vectors = spectrum(sensitivity)
    origin = Origin(
        family=checkpoint.model_type,
        encoder=checkpoint.name,
        revision=checkpoint.revision or "",
        weights_sha256=network.fingerprint(block),
        all_weights_sha256=network.fingerprint(depth),
        block=block,
        patch=network.patch,
        tubelet=network.tubelet,
        frames=frames,
        side=side,
    )
    record = {"files": len(files), "crops": crops, "probes": probes, "seed": seed, "jldvideo": __version__}
    record["half_overlap"] = overlap(halves[0], halves[1], rank)
    basis, matrix, eigenvalues = (np.ascontiguousarray(a, np.float32) for a in (vectors[:, :rank], sensitivity, values))
    return Lens(basis, matrix, eigenvalues, origin, record)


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
