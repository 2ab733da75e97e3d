"""Times every command and public function on a tiny input, a usual one, and one ten times larger.

python benchmarks/growth.py SCRATCH CLIPS PHOTOS [CASE ...]

CLIPS is a folder of real clips, and PHOTOS one of a hundred pictures. The inputs are made in SCRATCH on first use.
Commands are timed as whole processes, and functions in a process that has loaded the model; memory is the largest
sum over a process and its children.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from speed import FFMPEG, vmaf_command

# Picture size, seconds, and the count of titles, renditions or pictures.
SIZES = {"tiny": ("320:180", 1, 1), "usual": ("1280:720", 10, 4), "tenfold": ("1280:720", 100, 40)}
SCORE = "score source.mp4 encode.mp4"
COMMANDS = {
    "score": SCORE,
    "score --vmaf": f"{SCORE} --vmaf",
    "score --skim": f"{SCORE} --skim",
    "score --exact": f"{SCORE} --exact",
    "score --report --log": f"{SCORE} --report out/a.html --log out/a.json --map out/a.png",
    "score --map": "score short.mp4 short_encode.mp4 --map out/a.mp4",
    "score pictures": "score a.png b.png",
    "search": "search source.mp4 --target 0.06 --preset veryfast --out out/a.mp4",
    "ladder": "ladder source.mp4 --preset veryfast --out out",
    "catalog": "catalog titles --out out",
    "evaluate": "evaluate rated.csv --out out",
    "evaluate scores": "evaluate scores.csv --out out",
    "fit": "fit photos --crops 2 --probes 4 --out out/a.safetensors",
}
CLIP = (
    "frames = [[f.to_ndarray(format='rgb24') for f in av.open(n).decode()] for n in ('short.mp4', 'short_encode.mp4')]"
)
BATCH = "loss = jldvideo.JLD('fast'); x = torch.rand(COUNT, 3, 224, 224); y = (0.9 * x).requires_grad_()"
FUNCTIONS = {  # What is set up, and what is timed.
    "score()": ("", "jldvideo.score('source.mp4', 'encode.mp4').to_dict()"),
    "score(arrays)": (CLIP, "jldvideo.score(*frames)"),
    "score_renditions()": ("", "jldvideo.score_renditions('titles/0/source.mp4', ['titles/0/encode.mp4'] * COUNT)"),
    "catalog()": ("", "jldvideo.catalog('titles', 'out')"),
    "fit(), Lens": ("", "jldvideo.fit('photos', crops=2, probes=4).save('out/a'); jldvideo.Lens.load('out/a')"),
    "JLD, backward": (BATCH, "loss(x, y).sum().backward()"),
    "JLD.map": (BATCH, "loss.map(x, y.detach())"),
}
PROGRAM = """
import time, av, torch, jldvideo
jldvideo.score(*torch.rand(2, 3, 3, 64, 64), align="none")
COUNT = {count}
{0}
started = time.perf_counter()
{1}
print(time.perf_counter() - started)
"""


def ffmpeg(*words: object) -> None:
    subprocess.run([*FFMPEG, "-y", *map(str, words)], check=True)


def make(folder: Path, clips: list[Path], photos: list[Path]) -> None:
    """The clips are mirrored, retimed and cut together, so that no other benchmark has seen the result."""
    size, seconds, count = SIZES[folder.name]
    (folder / "photos").mkdir(parents=True)
    each = f"fps=25,scale={size},setsar=1,hflip,format=yuv420p,trim=duration=2,setpts=PTS-STARTPTS"
    graph = "".join(f"[{n}:v]{each}[{n}];" for n in range(len(clips))) + "".join(f"[{n}]" for n in range(len(clips)))
    inputs, x264 = [word for clip in clips for word in ("-i", clip)], ["-preset", "veryfast", "-g", 50, "-crf"]
    graph += f"concat={len(clips)},setparams=colorspace=bt709:range=tv:color_primaries=bt709:color_trc=bt709"
    ffmpeg(*inputs, "-lavfi", graph, "-an", "-t", min(seconds, 10), *x264, 14, folder / "once.mp4")
    ffmpeg("-stream_loop", (seconds - 1) // 10, "-i", folder / "once.mp4", "-c", "copy", folder / "source.mp4")
    ffmpeg("-i", folder / "source.mp4", *x264, 28, folder / "encode.mp4")
    ffmpeg("-i", folder / "source.mp4", "-t", max(seconds / 10, 1), *x264, 14, folder / "short.mp4")
    ffmpeg("-i", folder / "short.mp4", *x264, 28, folder / "short_encode.mp4")
    still = {"tiny": "64:48", "usual": "512:384", "tenfold": "1620:1214"}[folder.name]
    for name, picture in (("source.mp4", "a.png"), ("encode.mp4", "b.png")):
        ffmpeg("-i", folder / name, "-frames:v", 1, "-vf", f"scale={still},setsar=1", folder / picture)
    ffmpeg("-i", folder / "once.mp4", *x264, 28, folder / "once_encode.mp4")
    rated = ["reference,distorted,mos"]
    for number in range(max(count, 3)):
        title = folder / "titles" / (str(number) if number < count else f".{number}")
        title.mkdir(parents=True)
        os.link(folder / "once.mp4", title / "source.mp4")
        # Equal content is scored once, so each encode ends in a padding box of its own.
        padding = b"\0\0\0\x0cfree" + number.to_bytes(4)
        (title / "encode.mp4").write_bytes((folder / "once_encode.mp4").read_bytes() + padding)
        rated.append(f"{title / 'source.mp4'},{title / 'encode.mp4'},{number}")
    (folder / "rated.csv").write_text("\n".join(rated))
    for photo in photos[:count]:
        shutil.copy(photo, folder / "photos")
    ratings = np.random.default_rng(0).normal(size=(count * 100 if count > 1 else 10, 3)).cumsum(1)
    rows = [f"{n},{n // 20},{a},{b},{c}" for n, (a, b, c) in enumerate(ratings)]
    (folder / "scores.csv").write_text("\n".join(["name,source,mos,one,other", *rows]))


def measure(command: list, folder: Path, timed_inside: bool = False) -> str:
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    started, peak = time.perf_counter(), 0
    environment = os.environ | {"JLDVIDEO_HOME": str(folder / "out" / "home")}
    with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        if process.returncode:
            sys.exit(f"failed: {command}")
        seconds = float(process.stdout.read()) if timed_inside else time.perf_counter() - started
    return f"{seconds:.{1 + (seconds < 1)}f} s, {peak / 1e6:.0f} MB"


def row(name: str, folder: Path) -> str:
    if name in FUNCTIONS:
        program = PROGRAM.format(*FUNCTIONS[name], count=SIZES[folder.name][2])
        return measure([sys.executable, "-c", program], folder, timed_inside=True)
    if name in COMMANDS:
        return measure([sys.executable, "-m", "jldvideo", *shlex.split(COMMANDS[name])], folder)
    return measure(vmaf_command(folder / "source.mp4", folder / "encode.mp4"), folder)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    scratch, clips, photos = (Path(name).resolve() for name in sys.argv[1:4])
    for name in SIZES:
        if not (scratch / name / "scores.csv").exists():
            make(scratch / name, sorted(clips.iterdir()), sorted(photos.glob("*.png")))
    print(f"| Work | {' | '.join(SIZES)} |\n{'|---' * 4}|")
    for name in sys.argv[4:] or ["FFmpeg's VMAF", *COMMANDS, *FUNCTIONS]:
        print(f"| {name} | {' | '.join(row(name, scratch / size) for size in SIZES)} |", flush=True)
