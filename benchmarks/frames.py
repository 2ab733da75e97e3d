"""Times the network alone, in a warm process, beside whole-frame `fast` through transformers in float32.

python benchmarks/frames.py REFERENCE_1080P ENCODE_1080P
"""

import sys
import time
from collections.abc import Callable
from itertools import islice

import av
import numpy as np
import torch
import transformers

import jldvideo
from jldvideo.lenses.store import find_lens

FRAMES = 24


def best_of(work: Callable[[], object], runs: int) -> float:
    work()
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    model = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small", num_hidden_layers=1).eval()
    basis = torch.from_numpy(find_lens("dinov2", None)[0].basis)
    clips = [
        np.stack([f.to_ndarray(format="rgb24") for f in islice(av.open(path).decode(video=0), FRAMES)])
        for path in sys.argv[1:3]
    ]

    @torch.inference_mode()
    def by_transformers(height: int, width: int) -> torch.Tensor:
        """Without the pre-filter, which favours this side."""
        pixels = torch.from_numpy(np.stack([clip[0, :height, :width] for clip in clips])).permute(0, 3, 1, 2) / 255
        x, y = model(pixels, output_hidden_states=True).hidden_states[1][:, 1:]
        return ((x - y) @ basis).square().sum(-1).mean().sqrt()

    stills = [clip[0, :384, :512] for clip in clips]
    rows = [
        (
            "--exact, a 1080p frame",
            best_of(lambda: jldvideo.score(*clips, exact=True), 1) / FRAMES,
            best_of(lambda: by_transformers(1078, 1918), 2),
        )
    ]
    for precision in ("auto", "bfloat16"):
        ours = best_of(lambda: jldvideo.score(*stills, variant="fast", precision=precision), 20)  # noqa: B023
        rows.append((f"fast, 512x384, precision {precision}", ours, best_of(lambda: by_transformers(378, 504), 20)))
    for name, ours, theirs in rows:
        print(f"{name}: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms ({theirs / ours:.1f}x)")
