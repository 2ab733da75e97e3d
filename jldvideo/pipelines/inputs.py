"""Everything that a command reads, so that none of it is written or removed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jldvideo.errors import JldError
from jldvideo.files import Guard
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.store import lens_path
from jldvideo.media.read.members import files_of
from jldvideo.options import Model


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
