"""Scoring a rated study, and measuring each metric's agreement with its viewers."""

import functools
import json
import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from jldvideo.analysis.agreement import FEWEST_PAIRS, agreement, fitted
from jldvideo.datasets import avt, waterloo
from jldvideo.datasets.download import download as fetch
from jldvideo.datasets.rated import Rated, Study, read_study, with_scores
from jldvideo.errors import JldError
from jldvideo.files import write_text
from jldvideo.folder import open_folder
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import Record, ScoreCache, settings_key
from jldvideo.pipelines.inputs import Names, guard_over, listed, options_among
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress, ignore
from jldvideo.reports.evaluation import evaluation_page
from jldvideo.reports.tables import write_csv
from jldvideo.store import open_cache

SCHEMA = 1
Place = str | os.PathLike[str] | None
_FILES = ("report.html", "evaluation.json", "scores.csv")
_AT_ONCE = 6  # Encodes that share a decode of their source, and are stored together.


def evaluate(
    study: str | os.PathLike[str], folder: Place = None, *, out: Place = None, preset: str = "paper",
    download: bool = False, base_url: str | None = None, partial: bool = False, scores: Place = None,
    without_codec: Names = None, lens: Names = None, variant: Names = None, vmaf: bool = True,
    vmaf_models: Names = None, on_progress: OnProgress = ignore, **options: Any,
) -> dict[str, Any]:  # fmt: skip
    """How well each metric agrees with a study's ratings: the object that `jldvideo evaluate --json` prints.

    `study` is a table with a `mos` column, or `avt` or `waterloo` with the database's `folder`. Keywords are the
    command's options; those that may be repeated take a list. Pairs that cannot be scored are listed in `errors`.
    """
    shared = options_among(options, "tolerance", "exact", "paper_protocol", "overlap")
    choices = _choices(shared, listed(lens), listed(variant), vmaf=vmaf, vmaf_models=tuple(listed(vmaf_models)))
    root, table = Path(folder).absolute() if folder else None, Path(scores) if scores else None
    rated, errors = _load(os.fspath(study), root, preset, table, listed(without_codec)), list[str]()
    if download and study != "avt":
        raise JldError(f"{study}: --download is for avt only")
    inputs = [study, scores or study, *(name for item in rated.items for name in (item.reference, item.distorted))]
    with ExitStack() as stack:
        if out:
            guard = guard_over(inputs, *(choice.model for choice in choices.values()))
            (results := stack.enter_context(open_folder(Path(out), guard))).check(*_FILES)
        for path in map(Path, _missing(rated) if download else ()):
            address = f"{(base_url or avt.BASE_URL).rstrip('/')}/{quote(path.relative_to(root or '').as_posix())}"
            fetch(address, path, on_progress)
        if missing := _missing(rated):
            rated = _without(rated, missing, partial)
        if not all(item.scores for item in rated.items):
            store = results.store if out else stack.enter_context(open_cache())
            rated, errors = _score_study(rated, choices, ScoreCache(store), on_progress)
        summary = _summary(rated, errors, shared.sampling.seed) | {"missing": missing}
        if out:
            with results.updating() as stage:
                _write(rated, summary, stage)
    return summary


def _choices(shared: Options, lenses: list[str], variants: list[str], **baselines: Any) -> dict[str, Options]:
    """By their names in the results. The baselines run once, with the first."""
    choices: dict[str, Options] = {}
    for lens, variant in product(lenses or ["dinov2"], variants or [""]):
        label = ":".join(["jld", *[lens] * bool(lenses[1:]), *[variant] * bool(variants[1:])])
        choices.setdefault(label, shared.but(lens=lens, variant=variant or None, **{} if choices else baselines))
    return choices


def _load(name: str, root: Path | None, preset: str, scores: Path | None, without_codecs: list[str]) -> Study:
    if name in ("avt", "waterloo"):
        presets = avt.PRESETS if name == "avt" else waterloo.PRESETS
        if root is None or preset not in presets:
            raise JldError(f"{name}: name the database's folder after it, and a --preset of {', '.join(presets)}")
        study = avt.read_avt(root, preset, not scores) if name == "avt" else waterloo.read_waterloo(root, preset)
    elif root:
        raise JldError(f"{root}: a folder is named only after avt or waterloo; a manifest's paths are relative to it")
    else:
        study = read_study(Path(name))
    unwanted = {codec.casefold() for codec in without_codecs}
    if unknown := unwanted - {item.codec.casefold() for item in study.items}:
        raise JldError(f"{study.title}: has no encodes of the codec {unknown.pop()!r}")
    study = replace(study, items=[item for item in study.items if item.codec.casefold() not in unwanted])
    if not study.items:
        raise JldError(f"{study.title}: has no rated encodes")
    return with_scores(study, scores) if scores else study


def _missing(study: Study) -> list[str]:
    names = dict.fromkeys(name for item in study.items if not item.scores for name in (item.reference, item.distorted))
    return [name for name in names if not Path(name).exists() and "%" not in name]


def _without(study: Study, missing: list[str], partial: bool) -> Study:
    if not partial:
        problem = f"{study.title}: {len(missing)} files are missing; add them, or go on without them with --partial"
        raise JldError("\nmissing: ".join([problem, *missing]))
    gone = set(missing)
    items = [item for item in study.items if gone.isdisjoint((item.reference, item.distorted))]
    note = f"{len(study.items) - len(items)} rated encodes lack a file, and are left out."
    return replace(study, items=items, notes=[*study.notes, note])


def _score_study(
    study: Study, choices: dict[str, Options], cache: ScoreCache, on_progress: OnProgress
) -> tuple[Study, list[str]]:
    """The items that every choice of options could score, under the choices' names, and the errors of the rest."""
    by_reference = defaultdict(list)
    for item in study.items:
        by_reference[item.reference].append(item.distorted)
    batches = [
        (ref, each[at : at + _AT_ONCE]) for ref, each in by_reference.items() for at in range(0, len(each), _AT_ONCE)
    ]
    found: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    errors: dict[tuple[str, str], str] = {}
    done = 0
    for label, options in choices.items():
        options = options.but(
            display=options.matching.display or (None if options.sampling.paper_protocol else study.display)
        )
        settings = settings_key(options, find_lens(options.model.lens, options.model.variant)[0])
        for reference, encodes in batches:
            on_progress(Progress("Scoring", done, len(study.items) * len(choices)))
            scored = cache.scores(reference, encodes, settings, functools.partial(_score, reference, options))
            for encode, record in zip(encodes, scored, strict=True):
                if isinstance(record, JldError):
                    errors[reference, encode] = str(record)
                else:
                    found[reference, encode][label] = record
            done += len(encodes)
    kept = [item for item in study.items if (item.reference, item.distorted) not in errors]
    records = [found[item.reference, item.distorted] for item in kept]
    for label in choices:
        scales = {(each[label]["scale"], *each[label].get("vmaf", ())) for each in records}
        if len(scales) > 1:
            named = " and ".join(sorted(" with ".join(scale) for scale in scales))
            raise JldError(
                f"{study.title}: its pairs fall on different scales ({named}); choose one --variant and --display"
            )
    items = [replace(item, scores=_columns(record)) for item, record in zip(kept, records, strict=True)]
    return replace(study, items=items), list(errors.values())


def _score(reference: str, options: Options, encodes: list[str]) -> list[Record | JldError]:
    return [each if isinstance(each, JldError) else each.to_dict() for each in score_each(reference, encodes, options)]


def _columns(records: dict[str, Any]) -> dict[str, float]:
    first = next(iter(records.values()))
    baselines = first["vmaf"] | {"psnr_y": first["psnr_y"]} if "vmaf" in first else {}
    return {label: record["jld"] for label, record in records.items()} | baselines


def _summary(study: Study, errors: list[str], seed: int) -> dict[str, Any]:
    if len(study.items) < FEWEST_PAIRS:
        raise JldError(
            f"{study.title}: only {len(study.items)} pairs have scores, too few to correlate. {' '.join(errors[:1])}"
        )

    def over(items: list[Rated], within_source: bool = False) -> dict[str, Any]:
        metrics = {name: np.array([item.scores[name] for item in items]) for name in items[0].scores}
        ratings, sources = np.array([item.mos for item in items]), np.array([item.source for item in items])
        return agreement(metrics, ratings, sources, within_source=within_source, seed=seed)

    codecs = {
        codec: [item for item in study.items if item.codec == codec] for codec in sorted({i.codec for i in study.items})
    }
    sizes = np.unique([item.source for item in study.items], return_counts=True)[1]
    within = over(study.items, True) if len(sizes) > 1 and sizes.max() >= FEWEST_PAIRS else None
    by_codec = {codec: over(items) for codec, items in codecs.items() if len(codecs) > 1 and len(items) >= FEWEST_PAIRS}
    more = {"within_source": within, "codecs": by_codec, "errors": errors, "notes": study.notes}
    return {"schema": SCHEMA, "study": study.title} | over(study.items) | more


def _write(study: Study, summary: dict[str, Any], stage: Path) -> None:
    columns = {key: [getattr(item, key) for item in study.items] for key in ("name", "source", "codec", "mos")}
    scores = {metric: [item.scores[metric] for item in study.items] for metric in summary["metrics"]}
    fits = {metric: fitted(np.array(values), np.array(columns["mos"])) for metric, values in scores.items()}
    write_csv(stage / "scores.csv", columns | scores)
    write_text(stage / "evaluation.json", json.dumps(summary, indent=1))
    write_text(stage / "report.html", evaluation_page(study, summary, fits))
