"""Checks and times the CUDA path. It needs no network, and fails where there is no GPU.

python benchmarks/gpu.py --export FOLDER    once, with a network: saves the first block's weights (10 MB)
python benchmarks/gpu.py FOLDER [REFERENCE ENCODE]
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import torch
from safetensors.torch import load_file, save_file

import jldvideo
from jldvideo.encoders.network import Network
from jldvideo.encoders.weights import Checkpoint
from jldvideo.lenses.store import find_lens
from jldvideo.lenses.variants import variant_for
from jldvideo.media.inputs import open_source
from jldvideo.media.pairs import Pair
from jldvideo.media.reader import Seen
from jldvideo.media.view import View
from jldvideo.options import Options, parse_display
from jldvideo.pipelines.layout import Layout, Window
from jldvideo.scoring.scorer import Scorer, shared_scorer

EXAMPLE = [str(Path(__file__).resolve().parent.parent / "examples" / name) for name in ("reference.mp4", "encode.mp4")]


def export(folder: Path) -> None:
    source = Checkpoint("dinov2").folder
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "config.json", folder / "config.json")
    tensors = load_file(source / "model.safetensors")
    save_file(
        {k: v for k, v in tensors.items() if k.startswith(("embeddings.", "encoder.layer.0."))},
        folder / "model.safetensors",
    )


def random_videomae(folder: Path, width: int) -> Path:
    """Two blocks and a lens with random weights, which run as fast as real ones."""
    shapes = {"embeddings.patch_embeddings.projection": (width, 3, 2, 16, 16)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        shapes |= {
            f"{layer}.attention.{name}": (width, width)
            for name in ("attention.query", "attention.key", "attention.value", "output.dense")
        }
        shapes |= {f"{layer}.intermediate.dense": (4 * width, width), f"{layer}.output.dense": (width, 4 * width)}
        shapes |= {f"{layer}.layernorm_{name}": (width,) for name in ("before", "after")}
    torch.manual_seed(0)
    save_file(
        {f"{name}.weight": 0.02 * torch.randn(shape) + (len(shape) == 1) for name, shape in shapes.items()},
        folder / "model.safetensors",
    )
    config = {"model_type": "videomae", "num_frames": 16, "image_size": 224, "num_attention_heads": width // 64}
    (folder / "config.json").write_text(json.dumps(config))
    digest = Network(Checkpoint(str(folder)), 2).fingerprint(2)
    origin = replace(
        find_lens("dinov2", None)[0].origin, family="videomae", encoder=str(folder), revision="", weights_sha256=digest
    )
    origin = replace(origin, block=2, patch=16, tubelet=2, frames=16)
    identity = np.eye(width, dtype=np.float32)
    jldvideo.Lens(identity[:, :16], identity, identity.diagonal(), origin, {}).save(folder / "lens.safetensors")
    return folder / "lens.safetensors"


def check(name: str, device: str, **options: object) -> None:
    ours, plain = (
        jldvideo.score(*EXAMPLE, device=device, **options),
        jldvideo.score(*EXAMPLE, device="cpu", precision="float32", **options),
    )
    same = jldvideo.score(EXAMPLE[0], EXAMPLE[0], device=device, **options).jld
    print(
        f"{name}: {ours.jld:.5f} in {ours.provenance['precision']}, "
        f"{plain.jld:.5f} in float32 on the CPU; {same} against itself"
    )
    if abs(ours.jld / plain.jld - 1) > 0.005 or same:
        sys.exit(f"{name}: the devices disagree")


def rate(work: Callable[[], object], pairs: int, seconds: float) -> float:
    """Results come back to the CPU, so each call has finished when it returns."""
    work()
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < seconds:
        work()
        calls += 1
    return calls * pairs / (time.perf_counter() - started)


def batch_of_work(scorer: Scorer, lens: jldvideo.Lens, arguments: argparse.Namespace) -> tuple[Callable, int]:
    """A function that scores every tile of one batch and returns their maps, and the pairs of frames in it."""
    variant, size = scorer.distance.variant, parse_display(arguments.display)
    layout = Layout("", size, lens, variant)
    views = [View.of(open_source(path, "", "", Options())) for path in arguments.pair]
    pictures = (next(view.pictures_of([(0, view.source.first_frame.reformat(*size))])) for view in views)
    pair = Pair(*(Seen(picture, None) for picture in pictures), 1)
    window = Window(0, [pair] * variant.frames, np.ones(variant.frames))

    def cuts(level: object, tile: int | None) -> list:
        return [layout.cuts(window, side, level, tile) for side in ("reference", "distorted")]

    if variant.frames > 1:
        tiles = [cuts(layout.levels[0], tile) for tile in range(len(layout.levels[0].shares))]
        return lambda: [scorer.regions(tiles)], variant.frames
    batch = [[cuts(level, None) for level in layout.levels]] * max(scorer.batch_pixels // (2 * size[0] * size[1]), 1)
    return partial(scorer.frames, batch, scorer.uploaded(batch)), len(batch)


def time_network(name: str, lens_name: str, weights: str | None, arguments: argparse.Namespace) -> None:
    lens, scores = find_lens(lens_name, None)[0], []
    modes = [("float32", "float32", np.inf), ("as it starts", "auto", np.inf), ("fused", "auto", 0)]
    for mode, precision, until_fused in modes[: 3 if arguments.device == "cuda" else 2]:
        scorer = Scorer(lens, variant_for(lens, None, still=False), weights, arguments.device, precision)
        scorer.pixels_until_fused = until_fused
        work, pairs = batch_of_work(scorer, lens, arguments)
        started = time.perf_counter()
        scores.append(sum(4**level * float(energy.mean()) for level, energy in enumerate(work())) ** 0.5)
        first_s, speed = time.perf_counter() - started, rate(work, pairs, arguments.seconds)
        print(f"{name}, {mode}: {speed:.0f} pairs a second after {first_s:.0f} s; score {scores[-1]:.5f}")
    if max(scores) / min(scores) > 1.005:
        sys.exit(f"{name}: the modes disagree")


def decode(pair: list[str]) -> int:
    """Both files at once, each on a thread of its own. Returns the frames of the first."""

    def count(path: str) -> int:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            return sum(1 for _ in container.decode(video=0))

    with ThreadPoolExecutor() as pool:
        return next(pool.map(count, pair))


def time_files(arguments: argparse.Namespace) -> None:
    pair, device, weights = arguments.pair, arguments.device, str(arguments.weights)
    started = time.perf_counter()
    frames = decode(pair)
    print(f"decoding alone: {frames / (time.perf_counter() - started):.0f} pairs a second")

    def timed(label: str, **options: object) -> None:
        started, busy = time.perf_counter(), time.process_time()
        result = jldvideo.score(*pair, weights=weights, **{"device": device} | options)
        speed, busy = frames / (time.perf_counter() - started), time.process_time() - busy
        print(f"from files, {label}: {speed:.0f} pairs a second, {busy:.0f} s of CPU time; score {result.jld:.5f}")

    timed("by default")
    if device == "cuda":
        timed("--device cpu", device="cpu")
        timed("--nvdec", nvdec=True)
        timed("--exact", exact=True)
        lens = find_lens("dinov2", None)[0]
        shared_scorer(lens, variant_for(lens, None, still=False), weights, device, "auto").pixels_until_fused = 0
        timed("--exact, fusing", exact=True)
        timed("--exact, fused", exact=True)
        timed("--exact --nvdec, fused", exact=True, nvdec=True)


def main(arguments: argparse.Namespace) -> None:
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("there is no CUDA device")
    device, weights = arguments.device, str(arguments.weights)
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "with torch", torch.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        video_lens = str(random_videomae(Path(scratch), arguments.width))
        check("pyramid, sampled", device, weights=weights, display="216p")
        check("pyramid, exact", device, weights=weights, display="144p", exact=True)
        check("fast", device, weights=weights, display="72p", variant="fast", exact=True)
        check("tubelet", device, lens=video_lens, display="72p", exact=True)
        time_network("pyramid, frames on the device", "dinov2", weights, arguments)
        time_network("tubelet, with upload", video_lens, None, arguments)
    time_files(arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", type=Path)
    parser.add_argument("pair", nargs="*", default=EXAMPLE)
    parser.add_argument("--export", action="store_true")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the same code")
    parser.add_argument("--display", default="1080p")
    parser.add_argument("--width", type=int, default=768, help="of the VideoMAE; 768 is Base")
    parser.add_argument("--seconds", type=float, default=3, help="for each timing")
    parsed = parser.parse_args()
    export(parsed.weights) if parsed.export else main(parsed)
