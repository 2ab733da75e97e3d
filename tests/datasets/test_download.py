import random

import pytest

from jldvideo import JldError
from jldvideo.datasets.download import download
from jldvideo.progress import ignore
from tests.server import serving

DATA = random.Random(0).randbytes(20_000_000)


def test_a_cut_download_goes_on_where_it_stopped(tmp_path):
    starts, target = [], tmp_path / "new/a.mp4"

    def cut_the_first(method, name, start):
        starts.extend([start] * (method == "GET"))
        return "cut" if starts == [0] else None

    with serving({"a.mp4": DATA}, cut_the_first) as address:
        with pytest.raises(JldError, match=r"a\.mp4.*Run again"):
            download(f"{address}/a.mp4", target, ignore)
        kept = (tmp_path / "new/a.mp4.part").stat().st_size
        assert kept and not target.exists()
        download(f"{address}/a.mp4", target, ignore)
    assert starts[:2] == [0, kept] and target.read_bytes() == DATA


@pytest.mark.parametrize(("kept", "ranges"), [(b"", False), (DATA, True)], ids=["no ranges", "already whole"])
def test_a_download_ends_whole(kept, ranges, tmp_path):
    (tmp_path / "a.mp4.part").write_bytes(kept)
    with serving({"a.mp4": DATA}, ranges=ranges) as address:
        download(f"{address}/a.mp4", tmp_path / "a.mp4", ignore)
    assert (tmp_path / "a.mp4").read_bytes() == DATA


@pytest.mark.parametrize(
    ("name", "kept", "ranges", "cause"),
    [("b.mp4", 0, True, "404"), ("a.mp4", 5, False, "range"), ("a.mp4", len(DATA) + 1, True, "afresh")],
)
def test_what_cannot_be_completed_is_not_taken_for_whole(name, kept, ranges, cause, tmp_path):
    (tmp_path / "a.mp4.part").write_bytes(bytes(kept))
    with serving({"a.mp4": DATA}, ranges=ranges) as address, pytest.raises(JldError, match=cause):
        download(f"{address}/{name}", tmp_path / "a.mp4", ignore)
    assert not (tmp_path / "a.mp4").exists()
