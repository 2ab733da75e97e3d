"""Times `jldvideo catalog`: on one core and two, beside a loop of FFmpeg VMAF runs, and on 100,000 rows.

python benchmarks/catalog.py FOLDER    (as for speed.py)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed import make, time_peer

TITLES, KINDS = 16, ("crf26", "720p", "half", "360p")
# The local scheduler runs in the client's process, so its CPU time counts too.
CLIENT = """
import resource, sys, time, jldvideo
first = []
note_first = lambda event: event.done and not first and first.append(time.process_time())
jldvideo.catalog(*sys.argv[1:], on_progress=note_first)
print(first[0], time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def run(manifest: Path, out: Path, cores: int) -> float:
    command = [sys.executable, "-m", "jldvideo", "catalog", manifest, "--out", out]
    allowed, started = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    subprocess.run(command, preexec_fn=lambda: os.sched_setaffinity(0, allowed), capture_output=True, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    reference, encodes = folder / "1080p_10s.mp4", [make(folder, "1080p_10s", kind) for kind in KINDS]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for title in range(TITLES):
            # Equal content is scored once, so each title ends in a padding box of its own.
            (scratch / f"{title}.mp4").write_bytes(reference.read_bytes() + b"\0\0\0\x0cfree" + title.to_bytes(4))
        rows = [f"{title}.mp4,{encode}" for title in range(TITLES) for encode in encodes]
        (scratch / "titles.csv").write_text("\n".join(["reference,distorted", *rows]))
        one, two = (run(scratch / "titles.csv", scratch / f"cores{cores}", cores) for cores in (1, 2))
        loop = TITLES * time_peer("v0.6.1", reference, encodes)
        print(
            f"{TITLES} titles of {len(KINDS)} encodes: {one:.0f} s on one core, {two:.0f} s on two ({one / two:.2f}x)"
        )
        print(f"a loop of VMAF runs, from one title's: {loop:.0f} s ({loop / two:.2f}x)", flush=True)

        # The files do not exist, so all of the time is the client's, the scheduler's and the store's.
        rows = [f"masters/{row // 4}.mp4,encodes/{row}.mp4" for row in range(100_000)]
        (scratch / "large.csv").write_text("\n".join(["reference,distorted", *rows]))
        printed = subprocess.check_output([sys.executable, "-c", CLIENT, scratch / "large.csv", scratch / "large"])
        first, seconds, megabytes = map(float, printed.split())
        print(
            f"100,000 rows, in the client's CPU time: first row after {first:.1f} s, "
            f"{(seconds - first) / 25:.1f} ms a task, {megabytes:.0f} MB"
        )
