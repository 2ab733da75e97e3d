import hashlib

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


@pytest.mark.parametrize(
    ("block", "file_sha256", "lens_sha256"),
    [
        (
            0,
            "4ab395b42a9c7fcee5950442015037833446beff93c4fd8cf688f7585ac9b024",
            "99899193e5f568e369ad3f83d40e38459d17dbd0d68ab09ffacb08834bd305ea",
        ),
        (
            1,
            "a557b136ff7319c9c6409b7408db3c7648bc135ba9062a32af57f41d032dfd5f",
            "c1a963c847ff2a8f5172c216a59cf7735dc86182a7ed594e3ad02048889ed03c",
        ),
    ],
    ids=["block0", "block1"],
)
def test_the_shipped_lenses_are_the_released_ones(block, file_sha256, lens_sha256):
    """Another lens gives other scores, and so needs a new name for its scale."""
    path = SHIPPED / f"dinov2-block{block}.safetensors"
    assert (hashlib.sha256(path.read_bytes()).hexdigest(), Lens.load(path).sha256) == (file_sha256, lens_sha256)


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
