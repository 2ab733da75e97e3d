"""Finding media in folders, and reading a folder of titles as a table of pairs."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from jldvideo.datasets.table import MAX_ROWS, Table
from jldvideo.errors import JldError

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm")
VIDEOS = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".m2ts", ".mts", ".mpg", ".mpeg", ".mxf", ".flv", ".wmv"),
    *(".y4m", ".nut", ".dv", ".ivf", ".obu", ".264", ".h264", ".265", ".h265", ".hevc", ".266", ".vvc"),
)
_NO_PICTURES = ("_init.mp4", "-init.mp4")  # The opening segments of HLS and DASH.
REFERENCE_NAMES = ("source.*", "reference.*", "ref.*")


def walk(root: Path, suffixes: Sequence[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder, parents first, with its files of these kinds. Hidden ones are passed over, and links followed."""

    def refuse(error: OSError) -> None:
        raise JldError(f"{error.filename}: {error.strerror}") from error

    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        if Path(folder).is_symlink() and any(map(Path(folder).samefile, Path(folder).absolute().parents)):
            children.clear()  # A loop.
            continue
        children[:] = sorted(name for name in children if not name.startswith("."))
        wanted = (name for name in sorted(names) if name.lower().endswith(tuple(suffixes)) and name[0] != ".")
        yield Path(folder), [Path(folder, name) for name in wanted]


def titles_in(root: Path, reference: str | None) -> Table:
    """Each video is an encode of the nearest reference, in its own folder or one above. `reference` is a pattern."""
    patterns = [reference.lower()] if reference else REFERENCE_NAMES
    named = " or ".join(patterns)
    references: dict[Path, Path | None] = {}
    rows: list[list[str]] = []
    for folder, videos in walk(root, VIDEOS):
        own = [path for path in videos if any(fnmatchcase(path.name.lower(), pattern) for pattern in patterns)]
        if own[1:]:
            raise JldError(
                f"{folder}: both {own[0].name} and {own[1].name} could be the reference; "
                "give each title a folder and name one with --reference, or list the pairs in a table"
            )
        source = references[folder] = own[0] if own else references.get(folder.parent)
        for encode in (path for path in videos if path != source and not path.name.endswith(_NO_PICTURES)):
            if source is None:
                raise JldError(
                    f"{encode}: has no reference named {named} in its folder or above; "
                    "name it with --reference, such as --reference '*_master.mov', or list the pairs in a table"
                )
            rows.append([str(path.relative_to(root)) for path in (source, encode)])
        if len(rows) > MAX_ROWS:
            raise JldError(f"{root}: holds more encodes than the limit of 1,000,000")
    if not rows:
        raise JldError(f"{root}: holds no title, which is a folder with a video named {named}, and its encodes")
    return Table(root, ["reference", "distorted"], rows, list(range(1, len(rows) + 1)))
