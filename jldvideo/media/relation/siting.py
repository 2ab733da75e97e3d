"""Where subsampled chroma lies: on the left pixel of each two, or between them.

It cancels where both files have the same size and layout. Elsewhere a wrong guess adds up to 0.02 to the score,
and tags cannot settle it: FFmpeg centres the chroma that it makes from RGB, and H.264 then calls it left.
"""

import numpy as np

from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import Picture


def common_siting(*pictures: Picture) -> float:
    """For a frame of the reference and one of the encode: the shift that lines up the encode's chroma."""
    if any(picture.color.model == "gray" for picture in pictures):
        return 0.0
    widths = [picture.planes[1].shape[1] for picture in pictures]
    # How far a left-sited sample lies from a centred one, as a share of the picture's width.
    offsets = [0.5 / width - 0.5 / picture.planes[0].shape[1] for width, picture in zip(widths, pictures, strict=True)]
    expected = offsets[1] - offsets[0]
    if not expected or min(widths) < 8:
        return 0.0
    size = min(widths), min(picture.planes[1].shape[0] for picture in pictures)
    ref, dist = (Shrinker(size).chroma(picture) for picture in pictures)
    slope = np.gradient(ref + dist, axis=2) * (size[0] / 2)
    power = float(np.vdot(slope, slope)) + 1e-12
    found = float(np.vdot(ref - dist, slope)) / power
    clear = 3 * np.sqrt(np.square(ref - dist).mean() / power) < abs(expected) / 2 and power > 1e-6
    # Where these frames cannot tell, video that was scaled as video is left-sited.
    left = found / expected > 0.5 if clear else all(offsets)
    return expected if left else 0.0
