"""Scoring a rated study, and measuring each metric's agreement with its viewers."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from jldvideo.analysis.agreement import FEWEST_PAIRS, agreement
from jldvideo.datasets import avt, waterloo
from jldvideo.datasets.download import download
from jldvideo.datasets.rated import Rated, Study, read_study, with_scores
from jldvideo.errors import JldError
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import Record, ScoreCache, settings_key
from jldvideo.pipelines.score import score_each
from jldvideo.progress import OnProgress, Progress
from jldvideo.store import Store

SCHEMA = 1
_AT_ONCE = 6  # Encodes that share a decode of their source, and are stored together.


def load_study(name: str, root: Path | None, preset: str, scores: Path | None, without_codecs: list[str]) -> Study:
    if name in ("avt", "waterloo"):
        presets = avt.PRESETS if name == "avt" else waterloo.PRESETS
        if root is None or preset not in presets:
            raise JldError(f"{name}: name the database's folder after it, and a --preset of {', '.join(presets)}")
        root = root.absolute()
        study = (
            avt.read_avt(root, preset, public_only=not scores)
            if name == "avt"
            else waterloo.read_waterloo(root, preset)
        )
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


def missing_files(study: Study) -> list[str]:
    names = dict.fromkeys(name for item in study.items if not item.scores for name in (item.reference, item.distorted))
    return [name for name in names if not Path(name).exists() and "%" not in name]


def fetch(study: Study, root: Path, base_url: str, on_progress: OnProgress) -> None:
    for path in map(Path, missing_files(study)):
        download(f"{base_url.rstrip('/')}/{quote(path.relative_to(root.absolute()).as_posix())}", path, on_progress)


def score_study(
    study: Study, choices: dict[str, Options], store: Store, on_progress: OnProgress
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
            scored = ScoreCache(store).scores(reference, encodes, settings, partial(_score, reference, options))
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
            listed = " and ".join(sorted(" with ".join(scale) for scale in scales))
            raise JldError(
                f"{study.title}: its pairs fall on different scales ({listed}); choose one --variant and --display"
            )
    items = [replace(item, scores=_columns(record)) for item, record in zip(kept, records, strict=True)]
    return replace(study, items=items), list(errors.values())


def _score(reference: str, options: Options, encodes: list[str]) -> list[Record | JldError]:
    return [each if isinstance(each, JldError) else each.to_dict() for each in score_each(reference, encodes, options)]


def _columns(records: dict[str, Any]) -> dict[str, float]:
    first = next(iter(records.values()))
    baselines = first["vmaf"] | {"psnr_y": first["psnr_y"]} if "vmaf" in first else {}
    return {label: record["jld"] for label, record in records.items()} | baselines


def summary_of(study: Study, errors: list[str], seed: int) -> dict[str, Any]:
    """The object that `evaluate --json` prints."""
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
    return (
        {"schema": SCHEMA, "study": study.title}
        | over(study.items)
        | {
            "within_source": over(study.items, True) if len(sizes) > 1 and sizes.max() >= FEWEST_PAIRS else None,
            "codecs": {
                codec: over(items) for codec, items in codecs.items() if len(codecs) > 1 and len(items) >= FEWEST_PAIRS
            },
            "errors": errors,
            "notes": study.notes,
        }
    )
