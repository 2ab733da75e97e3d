"""Times jldvideo beside FFmpeg's libvmaf and beside decoding alone, as whole processes in one run.

python benchmarks/speed.py FOLDER [CASE ...]

FOLDER holds SIZE_LENGTH.mp4 with its encodes SIZE_LENGTH_crf26.mp4 and SIZE_LENGTH_half.mp4, for 1080p_10s, 1080p_60s,
1080p_600s and 2160p_10s; and likewise the unlike 1080p titles in VARIED.
Smaller titles and other encodes are made there on first use.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import av
import imageio_ffmpeg

FFMPEG = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin"]
CORES = len(os.sched_getaffinity(0))
RUNGS = {f"{height}p": {"size": (height * 16 // 9, height)} for height in (900, 720, 432, 360)}
MADE = {
    "hevc10": {
        "codec": "libx265",
        "layout": "yuv420p10le",
        "options": {"crf": "26", "preset": "ultrafast", "x265-params": "log-level=none"},
    }
}
MADE |= {"av1": {"codec": "libsvtav1", "layout": "yuv420p10le", "options": {"crf": "35", "preset": "11"}}} | RUNGS
VMAFS = {"v0.6.1": "", "v1": ":model=version=vmaf_v1.0.16_3d0h", "every 5th": ":n_subsample=5"}


@dataclass(frozen=True)
class Case:
    title: str
    encodes: tuple[str, ...] = ("crf26",)
    options: tuple[str, ...] = ()
    peers: tuple[str, ...] = ("decoding", *VMAFS)


VARIED = ("lively", "smooth", "grain", "screen", "mixed", "shots")
SMALL = {"720p_10s": (720, 10), "360p_10s": (360, 10), "720p_2s": (720, 2)}  # Lines and seconds.
CASES = {name: Case(name, peers=("decoding", "v0.6.1", "every 5th")) for name in (*VARIED, *SMALL)} | {
    "1080p_10s": Case("1080p_10s"),
    "1080p_60s": Case("1080p_60s"),
    "2160p_10s": Case("2160p_10s", peers=("decoding", "v0.6.1", "every 5th")),
    "half": Case("1080p_60s", ("half",), peers=("decoding",)),
    "hevc10": Case("1080p_60s", ("hevc10",), peers=("decoding",)),
    "av1": Case("1080p_60s", ("av1",), peers=("decoding",)),
    "six": Case("1080p_10s", ("crf26", "half", *RUNGS), peers=("decoding", "v0.6.1")),
    "vmaf": Case("1080p_60s", options=("--vmaf",), peers=("v0.6.1",)),
    "skim": Case("1080p_600s", options=("--skim",), peers=()),
    "long": Case("1080p_600s", peers=()),
}


def make(folder: Path, title: str, kind: str) -> Path:
    """An encode of the ten-second title, looped or cut to the length of this one."""
    target, seed = folder / f"{title}_{kind}.mp4", folder / f"1080p_10s_{kind}.mp4"
    if title in SMALL and not target.exists():
        (lines, seconds), reference = SMALL[title], folder / f"{title}.mp4"
        cut = ["-vf", f"scale=-2:{lines}", "-t", str(seconds), "-crf", "12"]
        subprocess.run([*FFMPEG, "-y", "-i", folder / "1080p_10s.mp4", *cut, reference], check=True)
        subprocess.run([*FFMPEG, "-i", reference, "-crf", "26", target], check=True)
    if kind in MADE and not seed.exists():
        how = {
            "codec": "libx264",
            "layout": "yuv420p",
            "size": (1920, 1080),
            "options": {"crf": "26", "preset": "veryfast"},
        } | MADE[kind]
        with av.open(folder / "1080p_10s.mp4") as source, av.open(seed, "w") as output:
            stream = output.add_stream(how["codec"], 30, how["options"] | {"g": "60"})
            context = stream.codec_context
            (context.width, context.height), context.pix_fmt = how["size"], how["layout"]
            for frame in source.decode(video=0):
                frame.pict_type = 0
                output.mux(stream.encode(frame.reformat(*how["size"], how["layout"], interpolation="BICUBIC")))
            output.mux(stream.encode())
    if not target.exists():
        subprocess.run([*FFMPEG, "-stream_loop", "5", "-i", seed, "-c", "copy", target], check=True)
    return target


def run(command: list) -> tuple[float, float]:
    """Seconds and peak megabytes: the best of two, for commands that take under six seconds."""
    runs = []
    while len(runs) < (2 if not runs or runs[0][0] < 6 else 1):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            sys.exit(f"failed: {command}")
        runs.append((time.perf_counter() - started, usage.ru_maxrss / 1000))
    return min(runs)


def vmaf_command(reference: Path, encode: Path, peer: str = "v0.6.1") -> list:
    with av.open(reference) as container:
        width, height = (getattr(container.streams.video[0].codec_context, side) for side in ("width", "height"))
    layout = "yuv420p10le" if peer == "v1" else "yuv420p"
    graph = f"[0:v]scale={width}:{height},format={layout}[d];[1:v]format={layout}[r];"
    graph += f"[d][r]libvmaf=n_threads={CORES}{VMAFS[peer]}"
    return [*FFMPEG, "-i", encode, "-i", reference, "-lavfi", graph, "-an", "-f", "null", "-"]


def time_peer(peer: str, reference: Path, encodes: list[Path]) -> float:
    if peer != "decoding":
        return sum(run(vmaf_command(reference, encode, peer))[0] for encode in encodes)
    files = [reference, *encodes]
    inputs = [word for path in files for word in ("-i", path)]
    return run(
        [*FFMPEG, *inputs, *(word for n in range(len(files)) for word in ("-map", f"{n}:v:0")), "-f", "null", "-"]
    )[0]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder, columns = Path(sys.argv[1]), ["decoding", *VMAFS]
    print(
        f"| Case | jldvideo | Memory | Decoding alone | {' | '.join(f'VMAF {name}' for name in VMAFS)} |\n{'|---' * 7}|"
    )
    for name in sys.argv[2:] or CASES:
        case = CASES[name]
        reference, encodes = (folder / f"{case.title}.mp4", [make(folder, case.title, kind) for kind in case.encodes])
        ours, megabytes = run([sys.executable, "-m", "jldvideo", "score", reference, *encodes, *case.options])
        times = {peer: time_peer(peer, reference, encodes) for peer in case.peers}
        cells = [f"{times[peer]:.1f} s ({times[peer] / ours:.2f}x)" if peer in times else "" for peer in columns]
        print(f"| {name} | {ours:.1f} s | {megabytes:.0f} MB | {' | '.join(cells)} |", flush=True)
