"""Times `jldvideo catalog`: on one core and two, beside a loop of FFmpeg VMAF runs, and on 100,000 rows.

python benchmarks/catalog.py FOLDER    (as for speed.py)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from speed import make, time_peer

TITLES, KINDS = 16, ("crf26", "720p", "half", "360p")


def run(manifest: Path, out: Path, cores: int) -> tuple[float, float, float]:
    """Seconds to the first stored result and to the end, and the client's peak megabytes."""
    command = [sys.executable, "-m", "jldvideo", "catalog", manifest, "--out", out]
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started, first, peak = time.perf_counter(), 0.0, 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, preexec_fn=lambda: os.sched_setaffinity(0, allowed), **quiet) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            if not first and (out / "jldvideo.sqlite").exists() and b'{"' in (out / "jldvideo.sqlite").read_bytes():
                first = time.perf_counter() - started
            time.sleep(0.1)
    if not (out / "report.html").exists():
        sys.exit(f"failed: {command}")
    return first, time.perf_counter() - started, peak / 1e6


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    reference, encodes = folder / "1080p_10s.mp4", [make(folder, "1080p_10s", kind) for kind in KINDS]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for title in range(TITLES):
            (scratch / f"{title}.mp4").symlink_to(reference)
        rows = [f"{title}.mp4,{encode}" for title in range(TITLES) for encode in encodes]
        (scratch / "titles.csv").write_text("\n".join(["reference,distorted", *rows]))
        one, two = (run(scratch / "titles.csv", scratch / f"cores{cores}", cores)[1] for cores in (1, 2))
        loop = TITLES * time_peer("v0.6.1", reference, encodes)
        print(
            f"{TITLES} titles of {len(KINDS)} encodes: {one:.0f} s on one core, {two:.0f} s on two ({one / two:.2f}x)"
        )
        print(f"a loop of VMAF runs, from one title's: {loop:.0f} s ({loop / two:.2f}x)", flush=True)

        # The files do not exist, so all of the time is the client's, the scheduler's and the store's.
        rows = [f"masters/{row // 4}.mp4,encodes/{row}.mp4" for row in range(100_000)]
        (scratch / "large.csv").write_text("\n".join(["reference,distorted", *rows]))
        first, seconds, megabytes = run(scratch / "large.csv", scratch / "large", 2)
        print(
            f"100,000 rows: first result after {first:.1f} s, "
            f"{(seconds - first) / 25:.1f} ms a task, client {megabytes:.0f} MB"
        )
