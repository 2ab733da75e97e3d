"""Checking raw video against the size and pixel format that were claimed for it.

Two files that are misread alike still pair up, and would get a believable score. But a picture nearly repeats after
each row, and a video after each frame, so the true lengths show in the samples.
"""

from collections.abc import Iterator
from itertools import islice

import av
import numpy as np
from av.container import InputContainer

from jldvideo.errors import JldError

_FRAMES, _PIXELS = 6, 2**22  # Small frames are read in greater number.
_MOST_SAMPLES, _COLUMNS = 2**17, 48
_SHORTEST = 16  # Over fewer steps than this, any smooth picture resembles itself.
_REPEATS = 0.25  # Unrelated samples give 1.


def check_layout(name: str, container: InputContainer, seekable: bool) -> None:
    stream = container.streams.video[0]
    context = stream.codec_context
    count = min(max(_PIXELS // (context.width * context.height), _FRAMES), 4 * _FRAMES)
    if seekable and (spare := (stream.duration or 0) - count) > 0:  # Titles often open on black.
        container.seek(spare // 2, stream=stream)
    packets = [packet for packet in islice(container.demux(stream), count) if packet.size and not packet.is_corrupt]
    assert context.format
    layout = av.VideoFormat(context.format.name, context.width, context.height)
    if packets and (
        doubt := next(_doubts([np.frombuffer(memoryview(packet), np.uint8) for packet in packets], layout), None)
    ):
        raise JldError(
            f"{name}: is not {layout.width}x{layout.height} {layout.name}: {doubt}. Check --size and --pix-fmt; "
            "if they are right, --align none scores it unchecked"
        )


def _doubts(frames: list[np.ndarray], layout: av.VideoFormat) -> Iterator[str]:
    depth = layout.components[0].bits
    planes = {part.plane: part for part in layout.components}
    separate = len(planes) == len(layout.components)
    if not 8 <= depth <= 16 or layout.has_palette or "f16" in layout.name or not (separate or layout.is_planar):
        return  # Packed formats come in too many shapes.
    if depth > 8:
        frames = [frame.view(">u2" if layout.is_big_endian else "<u2") for frame in frames]
        top = int(frames[0].max())
        if separate and "msb" not in layout.name and top >= 2**depth:
            yield f"it has values past {depth} bits"
        if layout.name.startswith("yuv") and 0 < top < 2 ** (depth - 2):
            yield f"its values are too small for {depth} bits"
    start = 0
    for number, part in sorted(planes.items()):
        shared = sum(other.plane == number for other in layout.components)
        width = part.width * shared
        plane = frames[0][start : start + width * part.height].astype(np.float32)
        start += len(plane)
        middle = plane[max(len(plane) - _MOST_SAMPLES, 0) // 2 :][:_MOST_SAMPLES]
        if shared == 1 and _alternates(middle):
            yield "its samples alternate, as those of 10-bit, NV12 or packed video do"
        if found := _other_period(middle[:, None], width):
            yield f"the rows of its {'colour' if number else 'first plane'} are {found} samples long, not {width}"
    samples = np.concatenate(frames)
    rows = samples[: len(samples) // layout.width * layout.width].reshape(-1, layout.width)
    claimed = round(len(frames[0]) / layout.width)
    if not len(frames[0]) % layout.width and (
        found := _other_period(rows[:, :: -(-layout.width // _COLUMNS)].astype(np.float32), claimed)
    ):
        yield f"its frames are {found / claimed:.2f} times that long"


def _alternates(samples: np.ndarray) -> bool:
    if len(samples) < _SHORTEST**2:
        return False
    neighbours = ((samples[step:], samples[:-step]) for step in (1, 2))
    one, two = (np.square(later - earlier).mean() for later, earlier in neighbours)
    return bool(one > 3 * two + 1)


def _other_period(values: np.ndarray, claimed: int) -> int | None:
    """The number of steps after which `values` repeat, if that is clearly not `claimed`."""
    if claimed < 2 * _SHORTEST or len(values) < 3 * claimed:
        return None
    unlike = _unlikeness(values)
    for share in (4, 3, 2):
        if claimed // share >= _SHORTEST and unlike[claimed // share] < min(_REPEATS, unlike[claimed] + 1e-3):
            return claimed // share
    best = _SHORTEST + int(unlike[_SHORTEST:].argmin())
    # Slanting edges and motion move the best match a little, and interlacing doubles it.
    times = round(best / claimed)
    near = abs(best - times * claimed) <= 2 + claimed // 200
    clear = unlike[best] < _REPEATS and unlike[claimed] > max(3 * unlike[best], 0.6 if near else 0.1)
    return best if clear and not (near and times == 1) else None


def _unlikeness(values: np.ndarray) -> np.ndarray:
    """For each lag, the mean squared difference over its mean at shorter lags, as the YIN pitch detector has it."""
    count = len(values)
    centred = values - values.mean(dtype=float)
    length = 2 ** (2 * count - 1).bit_length()
    products = np.fft.irfft(np.square(np.abs(np.fft.rfft(centred, length, 0))).sum(1))[: count * 2 // 3]
    energy = np.append(0, np.square(centred).sum(1).cumsum())
    lags = np.arange(len(products))
    differences = (energy[count - lags] + energy[-1] - energy[lags] - 2 * products) / (count - lags)
    differences = differences + values.shape[1]  # Rounding noise, so that flat pictures say nothing.
    return differences * (lags + 1) / differences.cumsum()
