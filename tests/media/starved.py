"""Slips of a frame or two in small, starved encodes of real clips: how many are found, and what a miss costs.

python -m tests.media.starved FIRST_SEED COUNT
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import jldvideo
from tests.support import CLIPS, filtered, real

FRAMES = 120
CODECS = ["libx264 -preset veryfast", "libx264 -preset medium -g 50", "libx265 -preset ultrafast -x265-params log=0"]
RETIMED = "setpts=N/25/TB"


def slip(random, count):
    """The filter for one kind of slip, or for none, and the frame of the reference that each frame then shows."""
    size, at = int(random.integers(1, 3)), int(random.integers(count // 4, 3 * count // 4))
    frames = list(range(count))
    return [
        (f"trim=start_frame={size}", frames[size:]),
        (f"loop={size}:1:1", [0] * size + frames),
        (f"select='not(between(n,{at},{at + size - 1}))'", frames[:at] + frames[at + size :]),
        (f"loop={size}:1:{at}", frames[:at] + [at - 1] * size + frames[at:]),
        ("null", frames),
        (f"trim=end_frame={count - size}", frames[:-size]),
    ][random.integers(6)]


def trial(seed, folder):
    """What became of the pair, a wrong pairing's score over the true one's, and how the encode was made."""
    random, clip = np.random.default_rng(seed), real(f"clips/{CLIPS[seed % len(CLIPS)]}")
    share, left, top = random.uniform(0.6, 1), random.random(), random.random()
    view = f"crop=iw*{share}:ih*{share}:(iw-ow)*{left}:(ih-oh)*{top},scale=480:270,setsar=1,format=yuv420p,{RETIMED}"
    reference = filtered(clip, view, folder / "reference.mp4", f"-r 25 -frames:v {FRAMES} -crf 10 -preset veryfast")
    steps, truth = slip(random, count := jldvideo.score(reference, reference).frames)
    height, codec = random.choice([108, 144, 180]), f"{random.choice(CODECS)} -crf {random.integers(24, 43)}"
    encode = filtered(reference, f"{steps},{RETIMED},scale=-2:{height}", folder / "encode.mp4", f"-r 25 -c:v {codec}")
    how, slipped = f"{clip.name} {steps} {height}p {codec}", truth != list(range(count))[: len(truth)]
    try:
        found = jldvideo.score(reference, encode).alignment
    except jldvideo.JldError:
        return "refused", None, how
    if slipped and found.offset + len(found.dropped) - len(found.inserted) == count - len(truth):
        return "found", None, how
    if not (slipped or found.offset or found.dropped or found.inserted):
        return "rightly none", None, how
    true = filtered(reference, f"{steps},{RETIMED}", folder / "true.mp4", "-r 25 -qp 0 -preset ultrafast")
    ours = jldvideo.score(reference, encode, tolerance=0.01).jld
    return (
        "missed" if slipped else "invented",
        ours / jldvideo.score(true, encode, tolerance=0.01, align="none").jld,
        how,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
            rows.append(trial(seed, Path(scratch)))
            print(seed, *rows[-1], flush=True)
    print(dict(Counter(row[0] for row in rows)))
    print(f"up to {max((abs(row[1] - 1) for row in rows if row[1]), default=0):.1%} off")
