"""Measures `pyramid` against human ratings of pictures, beside VMAF.

python benchmarks/ratings.py TABLE [TABLE ...]

A table has the columns reference, distorted and mos. Where its pictures are stills of rated videos, `motion` has each
source's mean libvmaf motion at 60 frames a second, which a still cannot show, and `vmaf_of_video` the video's VMAF.
"""

import sys
from pathlib import Path

import pandas as pd

import jldvideo
from jldvideo.scoring.temporal import masking


def scored(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    for reference, rows in table.groupby("reference"):
        encodes = [path.parent / name for name in rows.distorted]
        results = jldvideo.score_renditions(
            path.parent / reference, encodes, variant="pyramid", vmaf=True, align="none"
        )
        values = [(result.jld, result.vmaf["vmaf_v0.6.1"], result.psnr_y) for result in results]
        table.loc[rows.index, ["pyramid", "VMAF of the pictures", "PSNR"]] = values
    if "motion" in table:
        table["pyramid, with the source's motion"] = table.pyramid * masking(table.pop("motion")) ** 0.5
    return table.rename(columns={"vmaf_of_video": "VMAF of the whole videos"})


if __name__ == "__main__":
    for name in sys.argv[1:]:
        table = scored(Path(name))
        print(f"{name}: SRCC over {len(table)} pairs")
        print(table.corr("spearman", numeric_only=True).mos.drop("mos").abs().round(3).to_string(), flush=True)
