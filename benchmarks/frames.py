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
from torch.nn import functional

import jldvideo
from jldvideo.lenses.store import find_lens

FRAMES = 24
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def plain_prefilter(rgb: torch.Tensor) -> torch.Tensor:
    red, green, blue = rgb.unbind(1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = functional.pad(torch.stack([0.564 * (blue - luma), 0.713 * (red - luma)], 1), (6,) * 4, "reflect")
    kernel = (-((torch.arange(13) - 6) ** 2) / 8).softmax(0).expand(2, 1, 1, 13)
    cb, cr = functional.conv2d(functional.conv2d(chroma, kernel, groups=2), kernel.mT, groups=2).unbind(1)
    return torch.stack([luma + 1.403 * cr, luma - 0.344 * cb - 0.714 * cr, luma + 1.773 * cb], 1).clamp(0, 1)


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
        rgb = torch.from_numpy(np.stack([clip[0, :height, :width] for clip in clips])).permute(0, 3, 1, 2) / 255
        pixels = (plain_prefilter(rgb) - MEAN) / DEVIATION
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
    loss, tensors = jldvideo.JLD("fast"), [torch.from_numpy(still).permute(2, 0, 1) / 255 for still in stills]
    plain = best_of(lambda: by_transformers(378, 504), 20)
    rows.append(("JLD('fast'), 512x384", best_of(torch.inference_mode()(lambda: loss(*tensors)), 20), plain))
    rows.append(("score(variant='fast'), 512x384", best_of(lambda: jldvideo.score(*stills, variant="fast"), 20), plain))
    for name, ours, theirs in rows:
        print(f"{name}: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms ({theirs / ours:.1f}x)")
