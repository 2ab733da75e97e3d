"""Random crops of pictures and clips, at their own size."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from jldvideo.backends.with_torch import TorchBackend
from jldvideo.errors import JldError
from jldvideo.media.picture.view import View
from jldvideo.scoring.cut import Region, cut
from jldvideo.scoring.render import render


def shown_pixels(view: View) -> tuple[int, int]:
    width, height = view.shown_size
    return round(width), round(height)


def check_usable(view: View, frames: int, side: int) -> None:
    name, (width, height) = view.source.name, shown_pixels(view)
    if min(width, height) < side:
        raise JldError(f"{name}: {width}x{height} is smaller than the {side}x{side} crops that a fit takes")
    if (view.expected_frames or 0) < frames:
        raise JldError(f"{name}: this encoder is fitted on clips of at least {frames} frames")


def random_crops(view: View, count: int, frames: int, side: int, random: np.random.Generator) -> Iterator[Tensor]:
    """`count` crops of (frames, 3, side, side), each from a random time and place."""
    size = shown_pixels(view)
    for _ in range(count):
        left, top = (int(random.integers(length - side + 1)) for length in size)
        region = Region(size, 1, (top, top + side), (left, left + side))
        start = int(random.integers((view.expected_frames or frames) - frames + 1))
        while True:
            with closing(view.pictures(max(start - 0.5, 0) / view.rate)) as pictures:
                cuts = [cut(picture, region, copy=True) for picture in islice(pictures, frames)]
            if len(cuts) == frames:
                break
            if not start:
                raise JldError(f"{view.source.name}: has {len(cuts)} frames; a fit needs {frames}")
            start //= 2  # The header promised more frames than there are.
        yield torch.cat([render(TorchBackend(), [each]) for each in cuts])
