"""Draws examples/reference.mp4, a pan over invented hills, and encodes it again as examples/encode.mp4."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np


def texture(random: np.random.Generator, height: int, width: int, roughness: float) -> np.ndarray:
    """Noise whose spectrum falls as that of natural pictures does."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(width), np.fft.fftfreq(height))) + 1 / width
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=(height, width))) / frequency**roughness, (height, width))
    return (field - field.mean()) / field.std()


def scene(frames: int, width: int, height: int, seed: int = 0) -> Iterator[np.ndarray]:
    """RGB frames: a sky, three ridges that pass at different speeds, and a bouncing ball."""
    random = np.random.default_rng(seed)
    span, rows = width + 4 * frames, np.arange(height)[:, None]
    sky = np.array([120, 165, 220]) + 22 * texture(random, height, span, 1.6)[..., None]
    ridges = []
    for depth, color in enumerate([(105, 120, 150), (75, 125, 75), (140, 110, 60)]):
        crest = height * (0.35 + 0.2 * depth + 0.06 * texture(random, 8, span, 1.8)[0])
        shade = 1 + 0.2 * texture(random, height, span, 1.15)[..., None]
        ridges.append((np.clip(rows - crest, 0, 1)[..., None], np.array(color) * shade))
    for frame in range(frames):
        picture = sky[:, frame // 2 : frame // 2 + width]
        for speed, (cover, ground) in enumerate(ridges, 1):
            seen = np.s_[:, frame * speed : frame * speed + width]
            picture = picture + cover[seen] * (ground[seen] - picture)
        x, y = width * (0.5 + 0.4 * np.sin(frame / 23 + seed)), height * (0.8 - 0.6 * abs(np.sin(frame / 9)))
        ball = np.clip(height / 14 - np.hypot(np.arange(width) - x, rows - y), 0, 1)[..., None]
        yield (picture + ball * (np.array([215, 60, 45]) - picture)).clip(0, 255).astype(np.uint8)


def write(path: Path, frames: Iterable[np.ndarray], crf: int, rate: int = 25) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
        context = stream.codec_context
        context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1  # BT.709, limited
        for pixels in frames:
            if not context.is_open:
                context.height, context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels).reformat(format="yuv420p", dst_colorspace="ITU709")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


if __name__ == "__main__":
    for name, crf in (("reference", 17), ("encode", 30)):
        write(Path(__file__).with_name(f"{name}.mp4"), scene(75, 640, 360), crf)
