"""Where lenses live: in the package, in the user's data folder, or in a file that the user names."""

import re
from pathlib import Path

from jldvideo.errors import SetupError
from jldvideo.files import data_folder
from jldvideo.lenses.lens import Lens

SHIPPED = Path(__file__).parent / "data"
NON_COMMERCIAL = "The published VideoMAE weights are licensed CC BY-NC 4.0: for non-commercial use only."


def user_path(name: str) -> Path:
    return data_folder() / "lenses" / (re.sub(r"[^\w.-]+", "--", name) + ".safetensors")


def lens_path(name: str, variant: str | None) -> Path:
    if name == "dinov2":
        return SHIPPED / f"dinov2-block{0 if variant == 'lin' else 1}.safetensors"
    return Path(name) if Path(name).is_file() or name.endswith(".safetensors") else user_path(name)


def find_lens(name: str, variant: str | None, loaded: Lens | None = None) -> tuple[Lens, str]:
    """The lens, and the word for it in a scale's name."""
    if name == "dinov2":
        return Lens.load(lens_path(name, variant)), name
    lens = loaded or _users_lens(name)
    # No two fits give the same values, so each is a scale of its own.
    return lens, f"{lens.origin.family}.{lens.sha256[:8]}"


def _users_lens(name: str) -> Lens:
    path = lens_path(name, None)
    if not path.is_file() and not name.endswith(".safetensors"):
        licence = f" {NON_COMMERCIAL}" if "videomae" in name else ""
        raise SetupError(
            f"{name}: no such lens file, and no lens of that name has been fitted. "
            f"Run `jldvideo fit CLIPS --encoder {name}` on a folder of unlabelled clips.{licence}"
        )
    return Lens.load(path)
