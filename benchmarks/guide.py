"""Measures which JLD goes with which VMAF, over CRF and resolution.

python benchmarks/guide.py CLIP [CLIP ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import imageio_ffmpeg
import numpy as np

import jldvideo

LEVELS = (95, 90, 80, 60)


def crossings(clip: str, divisor: float, folder: Path) -> list[float]:
    """The JLD at which encodes of one size pass each VMAF level."""
    encodes = [folder / f"{crf}.mp4" for crf in (16, 22, 27, 32, 38)]
    for encode in encodes:
        scale = f"scale=-2:trunc(ih/{divisor}/2)*2"
        x264 = ["-an", "-vf", scale, "-c:v", "libx264", "-preset", "fast", "-crf", encode.stem]
        subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", "-i", clip, *x264, encode], check=True)
    results = jldvideo.score_renditions(clip, encodes, vmaf_models=["vmaf_v0.6.1"], tolerance=0.04)
    vmaf, jld = np.array(sorted((result.vmaf["vmaf_v0.6.1"], result.jld) for result in results)).T
    return np.interp(LEVELS, vmaf, jld, left=np.nan, right=np.nan).tolist()


if __name__ == "__main__":
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for clip in sys.argv[1:]:
            for divisor in (1, 1.5, 2):
                rows.append(crossings(clip, divisor, Path(scratch)))
                print(Path(clip).name, f"1/{divisor}", np.round(rows[-1], 3), file=sys.stderr)
    print("| VMAF v0.6.1 | Median JLD | 10th to 90th percentile | Curves |\n|---|---|---|---|")
    for level, values in zip(LEVELS, np.array(rows).T, strict=True):
        low, median, high = np.nanpercentile(values, [10, 50, 90])
        print(f"| {level} | {median:.3f} | {low:.3f} to {high:.3f} | {np.isfinite(values).sum()} |")
