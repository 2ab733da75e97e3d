"""Measures ladders: the saving against Apple's, the time beside `--metric vmaf`, and the hull against a full grid.

python benchmarks/ladder.py CLIP [CLIP ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jldvideo.analysis.curves import bd_rate, hull
from jldvideo.files import Guard
from jldvideo.folder import open_folder
from jldvideo.media.write.codecs import Encoding
from jldvideo.options import Options
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.title import Title
from jldvideo.pipelines.ladder.trials import Candidate, Trials
from jldvideo.progress import ignore

GRID_CRFS = range(18, 43, 3)


def timed_ladder(clip: str, out: Path, *options: str) -> tuple[dict, float]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "jldvideo", "ladder", clip, "--out", out, "--json", *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout), time.perf_counter() - started


def against_grid(clip: str, out: Path, ladder: dict) -> tuple[int, float]:
    """The grid's size, and the extra bitrate of the ladder's rungs over its hull, all scored again alike."""
    metric, options = Metric(), Options.of(tolerance=0.04, seed=1)
    with open_folder(out, Guard([Path(clip)])) as folder:
        title = Title(clip, Encoding.parse("x264", None, []), options)
        trials = Trials(title, metric, folder.store, out / ".probes", ignore)
        sizes = {(probe["width"], probe["height"]) for probe in ladder["probes"]}
        grid = [Candidate(size, crf) for size in sorted(sizes) for crf in GRID_CRFS]
        rungs = [Candidate((rung["width"], rung["height"]), rung["crf"]) for rung in ladder["rungs"]]
        curves = [hull([trial.point(metric) for trial in trials.measure(each, options)]) for each in (grid, rungs)]
    return len(grid), bd_rate(*curves)


if __name__ == "__main__":
    print(
        "| Clip | Saving by JLD | By VMAF | Probes / grid | Over the grid's hull | Time | Scoring | `--metric vmaf` |"
    )
    print("|---" * 8 + "|")
    for clip in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            ladder, seconds = timed_ladder(clip, Path(scratch, "jld"))
            _, vmaf_seconds = timed_ladder(clip, Path(scratch, "vmaf"), "--metric", "vmaf")
            grid, extra = against_grid(clip, Path(scratch, "jld"), ladder)
        savings = ["-" if value is None else f"{value:.0%}" for value in ladder["apple"]["saving"].values()]
        cells = [Path(clip).stem, *savings, f"{len(ladder['probes'])} / {grid}", f"{extra:+.1%}", f"{seconds:.0f} s"]
        cells += [f"{ladder['seconds']['scoring'] / seconds:.0%}", f"{vmaf_seconds:.0f} s"]
        print(f"| {' | '.join(cells)} |", flush=True)
