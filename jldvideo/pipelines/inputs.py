"""What a command is given: its options, and the files that it reads and must never write or remove."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jldvideo.errors import JldError
from jldvideo.files import Guard
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.store import lens_path
from jldvideo.media.read.members import files_of
from jldvideo.options import Model, Options

Names = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


def listed(names: Names) -> list[str]:
    return [os.fspath(name) for name in ([names] if isinstance(names, str | os.PathLike) else names or ())]


def options_among(given: dict[str, Any], *own: str) -> Options:
    """For a command that takes only some of the options of `score`."""
    if unknown := given.keys() - {"lens", "weights", "display", "seed", "device", *own}:
        raise TypeError(f"unknown option {unknown.pop()!r}")
    return Options.of(**given)


def guard_over(names: Iterable[str | os.PathLike[str]], *models: Model) -> Guard:
    """`names` are media and tables. Each model adds its lens and its folder of weights."""
    files = []
    for name in set(names):
        files.append(Path(name))
        with suppress(JldError):  # Whoever reads it will say what is wrong with it.
            files += files_of(name)
    for model in models:
        files.append(lens := lens_path(model.lens, model.variant))
        with suppress(JldError):
            files += weights_in(Path(model.weights or Lens.load(lens).origin.encoder))
    return Guard(files)


def weights_in(folder: Path) -> list[Path]:
    return [folder / "config.json", folder / "model.safetensors"]
