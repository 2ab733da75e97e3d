"""AVT-VQDB-UHD-1 (Rao et al., IEEE ISM 2019): a clone of its repository, with the videos downloaded into it."""

import json
from pathlib import Path, PurePosixPath

from jldvideo.datasets.rated import Rated, Study
from jldvideo.datasets.table import read_table
from jldvideo.errors import JldError

# Each test had its own viewers, so their ratings are never pooled.
PRESETS = ("paper", "test1", "test2", "test3", "test4")
BASE_URL = "https://avtshare01.rz.tu-ilmenau.de/avt-vqdb-uhd-1/"
REPOSITORY = "https://github.com/Telecommunication-Telemedia-Assessment/AVT-VQDB-UHD-1"


def read_avt(root: Path, preset: str, public_only: bool) -> Study:
    test = "test_1" if preset == "paper" else f"test_{preset[-1]}"
    if not (root / test / "mos_ci.csv").is_file():
        raise JldError(f"{root}: has no {test}/mos_ci.csv; name a clone of {REPOSITORY}")
    encodes = {path.name: path for path in _listed(root / f"{test}.json")}
    sources = {path.stem: path for path in _listed(root / "src_videos.json")}
    table = read_table(root / test / "mos_ci.csv", ["src", "video_name", "mos"])
    items = []
    for source, name, mos in zip(table.texts("src"), table.texts("video_name"), table.numbers("mos"), strict=True):
        codec = Path(name).stem.rpartition("_")[2]
        if name in encodes and source in sources:
            items.append(Rated(name, mos, source, codec, str(root / sources[source]), str(root / encodes[name])))
        elif not (public_only or preset == "paper"):
            items.append(Rated(name, mos, source, codec))
    hidden = len(table.frame) - len(items)
    notes = [f"{hidden} rated encodes are of sources that are not public, and are left out."] if hidden else []
    return Study(f"AVT-VQDB-UHD-1, {preset}", items, "2160p", notes)


def _listed(path: Path) -> list[PurePosixPath]:
    try:
        names = [PurePosixPath(name) for name in json.loads(path.read_bytes())]
    except (OSError, ValueError, TypeError) as error:
        raise JldError(f"{path}: is missing, or not the database's list of files") from error
    if outside := next((name for name in names if name.is_absolute() or ".." in name.parts), None):
        raise JldError(f"{path}: lists {outside}, which lies outside the database's folder")
    return names
