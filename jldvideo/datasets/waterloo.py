"""Waterloo IVC 4K (Li, Duanmu, Liu and Wang, ICIAR 2019), laid out as it unpacks."""

import re
from pathlib import Path

from jldvideo.datasets.rated import Rated, Study
from jldvideo.datasets.table import read_table
from jldvideo.errors import JldError

PRESETS = ("paper", "all")
_SIZES = {"540p": "960x540", "1080p": "1920x1080", "2160p": "3840x2160"}
_PAPER_CODECS = ("H264", "HEVC", "VP9")
_VIDEOS = (".mp4", ".mkv", ".mov", ".y4m", ".avi", ".webm", ".yuv")


def read_waterloo(root: Path, preset: str) -> Study:
    table = read_table(root / "scores.txt", [], header=["codec", "source", "resolution", "level", "mos"])
    sources = _sources(root)
    items = []
    columns = table.texts("codec"), map(int, table.numbers("source")), table.texts("resolution")
    rows = zip(*columns, map(int, table.numbers("level")), table.numbers("mos"), strict=True)
    for row, (codec, source, resolution, level, mos) in enumerate(rows):
        codec, resolution = codec.upper(), resolution.lower()
        if resolution not in _SIZES or not codec.isalnum():
            raise table.error(row, f"expected a codec, a source, one of {', '.join(_SIZES)}, a level and a MOS")
        if preset == "paper" and (resolution != "1080p" or codec not in _PAPER_CODECS):
            continue
        found = sources.get(source, [])
        if len(found) > 1:
            raise JldError(f"{root}: {found[0]} and {found[1]} could both be source {source}; keep one")
        reference = found[0] if found else root / "sources" / f"{source:02}.mp4"
        encode = root / codec / f"{source:02}" / f"{_SIZES[resolution]}_{level}.mp4"
        name = f"{codec}_{source:02}_{resolution}_{level}"
        items.append(Rated(name, mos, f"{source:02}", codec, str(reference), str(encode)))
    return Study(f"Waterloo IVC 4K, {preset}", items)


def _sources(root: Path) -> dict[int, list[Path]]:
    """Any video that is not named like an encode, by the one short number in its name, or else its folder's."""
    found: dict[int, list[Path]] = {}
    for path in sorted(root.rglob("*")):
        if path.suffix.lower() in _VIDEOS and not re.fullmatch(r"\d+x\d+_\d|\..*", path.stem):
            numbers = (
                re.search(r"(?<![\dx])(\d{1,2})(?![\dxkK]|bit|fps)", name) for name in (path.stem, path.parent.name)
            )
            if number := next(filter(None, numbers), None):
                found.setdefault(int(number[1]), []).append(path)
    return found
