"""From a source to a folder with its ladder: rungs, HLS and ladder.json."""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jldvideo import __version__
from jldvideo.analysis.curves import hull, savings
from jldvideo.compare.vmaf import SMALLEST_SIDE
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import Folder
from jldvideo.media.write.package import MASTER, write_hls
from jldvideo.media.write.playlist import master_playlist
from jldvideo.options import Options
from jldvideo.pipelines.ladder.metric import Metric
from jldvideo.pipelines.ladder.rungs import Limits, apple_settings, explore, pick
from jldvideo.pipelines.ladder.trials import Probe, Prober
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress
from jldvideo.reports.ladder import ladder_page

SCHEMA = 1
_REPORTS, _PACKAGE = ("ladder.json", "report.html"), (MASTER, "hls/", "rungs/")
_VMAF_EVERY = 5  # Odd, so that it meets every place in a group of B-frames.


def probe_folder(folder: Folder) -> Path:
    """Encodes are kept here between runs."""
    (folder.path / ".probes").mkdir(exist_ok=True)
    return folder.path / ".probes"


def rung_name(rung: Probe) -> str:
    return f"{rung.width}x{rung.height}_crf{rung.crf}"


def plan_ladder(prober: Prober, limits: Limits) -> dict[str, Any]:
    """The rungs as the probes measured them, each with the FFmpeg command that makes it."""
    probes = explore(prober, limits)
    rungs = pick(prober.source.name, probes, prober.metric, limits)
    commands = [
        {"command": prober.recipe(rung.setting, whole=True).command(f"{rung_name(rung)}.mp4")} for rung in rungs
    ]
    return _record(prober.source.name, prober.metric, probes, rungs, commands) | _how(prober)


def build_ladder(prober: Prober, limits: Limits, folder: Folder, compare: bool) -> dict[str, Any]:
    """With `compare`, VMAF and Apple's ladder are measured too."""
    folder.check(*_REPORTS, *_PACKAGE)
    probes = explore(prober, limits)
    chosen = pick(prober.source.name, probes, prober.metric, limits)
    folder.check(*(f"rungs/{rung_name(rung)}.mp4" for rung in chosen))
    settings = [rung.setting for rung in chosen]
    options = prober.options.but(vmaf=prober.options.baselines.vmaf or prober.metric.name == "vmaf")
    if compare and not options.baselines.wanted and min(prober.size_at(None)) >= SMALLEST_SIDE:
        options = options.but(vmaf=True, vmaf_every=_VMAF_EVERY)
    rungs = prober.measure(settings, options, whole=True)
    extras = [{"file": f"rungs/{rung_name(rung)}.mp4"} for rung in rungs]
    record = _record(prober.source.name, prober.metric, probes, rungs, extras)
    if compare:
        fixed = prober.measure(apple_settings(prober, probes, chosen), options.but(tolerance=0.04))
        # A long title's two ladders are compared on the same sampled stretches.
        record["apple"] = _against(fixed, prober.measure(settings, options) if prober.sampled else rungs)
    files = dict(zip(map(rung_name, rungs), prober.files(settings, whole=True), strict=True))
    with folder.updating(*_PACKAGE) as stage:
        with prober.timed("packaging"):
            _package(prober, files, stage)
        record |= _how(prober) | {"vmaf_every": options.baselines.vmaf_every}
        _report(record, stage)
    return record


def choose_among(
    source: str,
    renditions: Sequence[str],
    metric: Metric,
    limits: Limits,
    options: Options,
    folder: Folder,
    on_progress: OnProgress,
) -> dict[str, Any]:
    """A ladder from renditions that were encoded elsewhere. They are scored, and left as they are."""
    folder.check(*_REPORTS)
    files: dict[int, str] = {}
    probes = []
    for result in score_each(
        source, renditions, options.but(vmaf=options.baselines.vmaf or metric.name == "vmaf"), on_progress
    ):
        if isinstance(result, JldError):
            raise result
        probes.append(Probe.of(result, 0, metric))
        files[id(probes[-1])] = os.path.relpath(Path(result.distorted).resolve(), folder.path.resolve())
    allowed = [
        p for p in probes if limits.min_lines <= min(p.width, p.height) <= (limits.max_lines or min(p.width, p.height))
    ]
    if not allowed:
        raise JldError(f"{source}: none of its renditions lies within the limits on height")
    rungs = pick(source, allowed, metric, limits)
    record = _record(source, metric, probes, rungs, [{"file": files[id(rung)]} for rung in rungs]) | {"vmaf_every": 1}
    # An earlier ladder's package would contradict this one. It stays, whole, if any of it was read.
    was_read = any(folder.guard.holds(folder.path / name) for name in folder.ours(*_PACKAGE))
    with folder.updating(*() if was_read else _PACKAGE) as stage:
        _report(record, stage)
    return record


def _row(probe: Probe) -> dict[str, Any]:
    row = asdict(probe) | {"crf": probe.crf or None}
    del row["value"], row["scale"]
    return row


def _record(
    source: str, metric: Metric, probes: list[Probe], rungs: list[Probe], extras: list[dict[str, str]]
) -> dict[str, Any]:
    on_hull = set(hull([probe.point(metric) for probe in probes]))
    return {
        "schema": SCHEMA,
        "jldvideo": __version__,
        "source": source,
        "metric": metric.name,
        "scale": rungs[0].scale,
        "rungs": [_row(rung) | extra for rung, extra in zip(rungs, extras, strict=True)],
        "probes": [_row(probe) | {"on_hull": probe.point(metric) in on_hull} for probe in probes],
    }


def _how(prober: Prober) -> dict[str, Any]:
    return {
        "source_sha256": prober.sha256,
        "codec": asdict(prober.encoding),
        "sampled": prober.sampled,
        "encodes": prober.encodes,
        "seconds": {task: round(seconds, 2) for task, seconds in prober.seconds.items()},
    }


def _against(fixed: list[Probe], rungs: list[Probe]) -> dict[str, Any]:
    apple, ours = ([(probe.bitrate_kbps, probe.jld, probe.vmaf) for probe in side] for side in (fixed, rungs))
    return {"rungs": [_row(probe) for probe in fixed], "saving": savings(apple, ours)}


def _package(prober: Prober, files: dict[str, Path], stage: Path) -> None:
    for name in ("hls", "rungs"):
        (stage / name).mkdir()
    write_hls(files, prober.source, stage / "hls")
    write_text(stage / MASTER, master_playlist(stage / "hls", files, float(prober.source.info.rate), "hls/"))
    (stage / "hls" / MASTER).unlink()
    for name, path in files.items():
        shutil.copyfile(path, stage / f"rungs/{name}.mp4")


def _report(record: dict[str, Any], stage: Path) -> None:
    write_text(stage / "report.html", ladder_page(record))
    write_text(stage / "ladder.json", json.dumps(record, indent=1))
