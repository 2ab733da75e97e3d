import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from jldvideo import JldError, Lens
from jldvideo.lenses.store import SHIPPED

FILE = SHIPPED / "dinov2-block1.safetensors"


def test_the_shipped_lens_is_like_the_papers():
    lens = Lens.load(FILE)
    assert 0.74 <= np.trace(lens.basis.T @ lens.sensitivity @ lens.basis) / np.trace(lens.sensitivity) <= 0.79
    assert (lens.rank, lens.fit["files"], lens.fit["crops"], lens.fit["probes"]) == (64, 100, 4, 8)


def test_saving_and_loading_changes_nothing(tmp_path):
    lens = Lens.load(FILE)
    lens.save(tmp_path / "copy")
    copy = Lens.load(tmp_path / "copy")
    assert copy == lens and copy.fit == lens.fit and np.array_equal(copy.sensitivity, lens.sensitivity)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": "2"}, "newer jldvideo"), ({"format": "pt"}, "not written by"), ({"patch": "0"}, "patch")],
)
def test_other_files_are_refused(change, cause, tmp_path):
    with safe_open(FILE, "np") as file:
        save_file(load_file(FILE), tmp_path / "other", file.metadata() | change)
    with pytest.raises(JldError, match=f"other: .*{cause}"):
        Lens.load(tmp_path / "other")
