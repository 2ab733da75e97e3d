"""From a source to a folder with its ladder: rungs, HLS and ladder.json."""

import json
import math
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jldvideo import __version__
from jldvideo.analysis.curves import hull, savings
from jldvideo.compare.vmaf import SMALLEST_SIDE
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import Folder, open_folder
from jldvideo.media.write.codecs import CodecOptions, Encoding
from jldvideo.media.write.package import MASTER, write_hls
from jldvideo.media.write.playlist import master_playlist
from jldvideo.options import Options
from jldvideo.pipelines.inputs import Names, guard_over, listed, options_among
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.rungs import Limits, apple_candidates, explore, pick
from jldvideo.pipelines.ladder.title import Title
from jldvideo.pipelines.ladder.trials import Trial, Trials
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, ignore
from jldvideo.reports.ladder import ladder_page

SCHEMA = 1
_REPORTS, _PACKAGE = ("ladder.json", "report.html"), (MASTER, "hls/", "rungs/")
_VMAF_EVERY = 5  # Odd, so that it meets every place in a group of B-frames.
Ladder = dict[str, Any]  # As ladder.json.


def ladder(
    source: str | os.PathLike[str], out: str | os.PathLike[str],
    renditions: Names = None, *, plan: bool = False, compare: bool = True,
    top: float | None = None, floor: float | None = None, rungs: int = 6, metric: str = "jld",
    min_kbps: float = 0, max_kbps: float | None = None, min_height: int = 0, max_height: int | None = None,
    codec: str = "x264", preset: str | None = None, codec_options: CodecOptions = None,
    on_progress: OnProgress = ignore, **options: Any,
) -> Ladder:  # fmt: skip
    """Build a per-title ladder in the folder `out`, or pick one among `renditions`, and return its ladder.json.

    Keywords are the options of `jldvideo ladder`.
    """
    chosen, name, names = options_among(options, "vmaf", "ref_as"), os.fspath(source), listed(renditions)
    measure, encoding = Metric(metric), Encoding.parse(codec, preset, codec_options)
    limits = Limits(measure, top, floor, rungs, min_kbps, max_kbps, min_height, max_height)
    if plan and names:
        raise JldError("--plan is for encodes still to be made; leave it out when naming renditions")
    title, final = Title(name, encoding, chosen), chosen.but(vmaf=chosen.baselines.vmaf or metric == "vmaf")
    with open_folder(Path(out), guard_over([name, *names], chosen.model)) as folder:
        folder.check(*() if plan else _REPORTS if names else (*_REPORTS, *_PACKAGE))
        if names:
            return _pick_among(name, names, limits, final, folder, on_progress)
        trials = Trials(title, measure, folder.store, folder.path / ".probes", on_progress)
        probes = explore(title, trials, limits, chosen)
        picked = pick(name, probes, limits)
        if not plan:
            return _build(title, trials, probes, picked, measure, final, folder, compare)
        commands = [{"command": title.recipe(*rung.candidate, True).command(f"{_name(rung)}.mp4")} for rung in picked]
        return _record(name, measure, probes, picked, commands) | trials.provenance()


def _build(
    title: Title, trials: Trials, probes: list[Trial], picked: list[Trial], metric: Metric, options: Options,
    folder: Folder, compare: bool,
) -> Ladder:  # fmt: skip
    """With `compare`, VMAF and Apple's ladder are measured too."""
    names, candidates = [f"rungs/{_name(rung)}.mp4" for rung in picked], [rung.candidate for rung in picked]
    folder.check(*names)
    if compare and not options.baselines.wanted and min(title.size_at(None)) >= SMALLEST_SIDE:
        options = options.but(vmaf=True, vmaf_every=_VMAF_EVERY)
    rungs = trials.measure(candidates, options, whole=True)
    record = _record(title.source.name, metric, probes, rungs, [{"file": name} for name in names])
    if compare:
        fixed = trials.measure(apple_candidates(title, probes, picked[-1], metric), options.but(tolerance=0.04))
        # A long title's two ladders are compared on the same sampled stretches.
        sides = fixed, trials.measure(candidates, options) if title.sampled else rungs
        apple, ours = ([(trial.bitrate_kbps, trial.jld, trial.vmaf) for trial in side] for side in sides)
        record["apple"] = {"rungs": list(map(_row, fixed)), "saving": savings(apple, ours)}
    files = dict(zip(map(_name, rungs), trials.files(candidates), strict=True))
    with folder.updating(*_PACKAGE) as stage:
        with trials.timed("packaging"):
            _package(title, files, stage)
        return _report(record | trials.provenance() | {"vmaf_every": options.baselines.vmaf_every}, stage)


def _pick_among(
    source: str, names: list[str], limits: Limits, options: Options, folder: Folder, on_progress: OnProgress
) -> Ladder:
    probes = [Trial.of(result, limits.metric) for result in score_each(source, names, options, on_progress)]
    allowed = [p for p in probes if limits.min_lines <= min(p.width, p.height) <= (limits.max_lines or math.inf)]
    if not allowed:
        raise JldError(f"{source}: none of its renditions lies within the limits on height")
    rungs, here = pick(source, allowed, limits), folder.path.resolve()
    files = [{"file": os.path.relpath(Path(names[probes.index(rung)]).resolve(), here)} for rung in rungs]
    # An earlier ladder's package would contradict this one. It stays, whole, if any of it was read.
    with folder.updating(*() if folder.holds_input(*_PACKAGE) else _PACKAGE) as stage:
        return _report(_record(source, limits.metric, probes, rungs, files) | {"vmaf_every": 1}, stage)


def _name(rung: Trial) -> str:
    return f"{rung.width}x{rung.height}_crf{rung.crf}"


def _row(trial: Trial) -> dict[str, Any]:
    return {k: v for k, v in asdict(trial).items() if k not in ("value", "scale")} | {"crf": trial.crf or None}


def _record(source: str, metric: Metric, probes: list[Trial], rungs: list[Trial], more: list[dict[str, str]]) -> Ladder:
    on_hull = set(hull([probe.point(metric) for probe in probes]))
    return {
        "schema": SCHEMA,
        "jldvideo": __version__,
        "source": source,
        "metric": metric.name,
        "scale": rungs[0].scale,
        "rungs": [_row(rung) | extra for rung, extra in zip(rungs, more, strict=True)],
        "probes": [_row(probe) | {"on_hull": probe.point(metric) in on_hull} for probe in probes],
    }


def _package(title: Title, files: dict[str, Path], stage: Path) -> None:
    for name in ("hls", "rungs"):
        (stage / name).mkdir()
    write_hls(files, title.source, stage / "hls")
    write_text(stage / MASTER, master_playlist(stage / "hls", files, float(title.source.info.rate), "hls/"))
    (stage / "hls" / MASTER).unlink()
    for name, path in files.items():
        shutil.copyfile(path, stage / f"rungs/{name}.mp4")


def _report(record: Ladder, stage: Path) -> Ladder:
    write_text(stage / "report.html", ladder_page(record))
    write_text(stage / "ladder.json", json.dumps(record, indent=1))
    return record
