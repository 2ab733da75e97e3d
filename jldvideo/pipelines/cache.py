"""What a stored score depends on, so that it is reused only while all of that is unchanged."""

import hashlib
from pathlib import Path

from jldvideo.lenses.lens import Lens
from jldvideo.lenses.variants import SCALE_VERSION
from jldvideo.options import Options
from jldvideo.store import key_of

_NO_BEARING = ("lens", "weights", "device", "threads", "nvdec")


def settings_key(options: Options, lens: Lens) -> str:
    # Defaults are left out, so that a new option does not orphan what is stored.
    defaults = Options().keywords()
    chosen = {
        key: value for key, value in options.keywords().items() if key not in _NO_BEARING and value != defaults[key]
    }
    return key_of(SCALE_VERSION, lens.sha256, chosen)


def file_stamp(name: str) -> str:
    """Changes when the file does; for an image sequence, when any of its folder's files does."""
    path = Path(name)
    files = [path] if path.exists() or "%" not in path.name else sorted(path.parent.glob(f"*{path.suffix}"))
    return key_of([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)])


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
