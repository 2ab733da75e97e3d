import hashlib
import os
import shutil
from contextlib import closing

import numpy as np
import psutil
import pytest

from jldvideo import JldError
from jldvideo.pipelines.cache import ScoreCache
from jldvideo.store import Store

SIZE = 12_000_000


@pytest.fixture
def cache(tmp_path):
    with closing(Store(tmp_path / "scores.sqlite")) as store:
        yield ScoreCache(store)


@pytest.fixture
def drive(tmp_path):
    (folder := tmp_path / "drive").mkdir()
    for seed, name in enumerate(("ref.mp4", "a.mp4", "0.ts", "1.ts", "01.png", "02.png")):
        (folder / name).write_bytes(np.random.default_rng(seed).bytes(SIZE))
    (folder / "a.m3u8").write_text("#EXTM3U\n#EXTINF:1,\n0.ts\n#EXTINF:1,\n1.ts\n#EXT-X-ENDLIST\n")
    return folder


def stored(cache, folder, fresh, encode="a.mp4", settings="default", **keywords):
    """The score that comes back, where scoring anew would give `fresh`."""
    reference, encode = str(folder / "ref.mp4"), str(folder / encode)
    record = {"jld": fresh, "reference": reference, "distorted": encode, "notes": [f"{encode} is cropped."]}
    [found] = cache.scores(reference, [encode], settings, lambda _: [record], **keywords)
    assert isinstance(found, JldError) or found == record | {"jld": found["jld"]}
    return found if isinstance(found, JldError) else found["jld"]


def flip(path):
    """One bit, with the size and the time kept."""
    status = path.stat()
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, SIZE // 2 + 12345)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), SIZE // 2 + 12345)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("skim", [False, True])
@pytest.mark.parametrize(
    ("encode", "changed"), [("a.mp4", "a.mp4"), ("a.mp4", "ref.mp4"), ("a.m3u8", "1.ts"), ("%02d.png", "02.png")]
)
def test_one_changed_bit_is_scored_again(cache, drive, encode, changed, skim):
    assert [stored(cache, drive, fresh, encode, skim=skim) for fresh in (1, 2)] == [1, 1]
    flip(drive / changed)
    assert stored(cache, drive, 3, encode, skim=skim) == 3
    flip(drive / changed)
    assert stored(cache, drive, 4, encode, skim=skim) == (4 if skim else 1)


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="counts the bytes read")
def test_an_unchanged_file_is_not_read_whole_again(cache, drive):
    path = drive / "ref.mp4"
    assert cache.fingerprint(str(path)).digest == hashlib.sha256(path.read_bytes()).hexdigest()
    before = psutil.Process().io_counters().read_chars
    cache.fingerprint(str(path))
    assert psutil.Process().io_counters().read_chars - before < SIZE / 8


def test_scores_outlive_errors_other_settings_and_a_move(cache, drive, tmp_path):
    assert [stored(cache, drive, 1), stored(cache, drive, 2, settings="exact")] == [1, 2]
    shutil.copytree(drive, tmp_path / "copy")
    shutil.rmtree(drive)
    assert "ref.mp4: No such file" in str(stored(cache, drive, 3))
    assert [stored(cache, tmp_path / "copy", 4, settings=each) for each in ("default", "exact")] == [1, 2]


def test_a_file_that_changes_while_it_is_scored_is_not_stored(cache, drive):
    def score(encodes):
        flip(drive / "a.mp4")
        return [{"jld": 1}, {"jld": 2}]

    changed, other = cache.scores(str(drive / "ref.mp4"), [str(drive / "a.mp4"), str(drive / "0.ts")], "default", score)
    assert ("a.mp4: changed while" in str(changed), other) == (True, {"jld": 2})
    flip(drive / "a.mp4")
    assert stored(cache, drive, 3) == 3
