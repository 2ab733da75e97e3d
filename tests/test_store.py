import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jldvideo import JldError
from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.cache import settings_key
from jldvideo.store import Store


@pytest.mark.parametrize("change", ["PRAGMA user_version=2", "PRAGMA application_id=0"])
def test_a_newer_or_foreign_store_is_left_alone(change, tmp_path):
    Store(tmp_path / "store").close()
    with closing(sqlite3.connect(tmp_path / "store")) as database:
        database.execute(change)
    before = (tmp_path / "store").read_bytes()
    with pytest.raises(JldError, match="another program or a newer"):
        Store(tmp_path / "store")
    assert (tmp_path / "store").read_bytes() == before


@given(st.integers(0, 200) | st.integers(4096, 4200) | st.integers(8120, 8191), st.binary(min_size=1, max_size=4))
def test_a_damaged_store_never_gives_another_value(media, at, junk):
    path = media / "fuzzed.sqlite"
    path.unlink(missing_ok=True)
    with closing(Store(path)) as store:
        store.put({"key": {"jld": 0.0456789012345}})
    data = path.read_bytes()
    path.write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        with closing(Store(path)) as store:
            assert store.get("key") in (None, {"jld": 0.0456789012345})
    except JldError as error:
        assert "fuzzed.sqlite" in str(error)


def test_the_key_of_a_released_scale_stays(monkeypatch):
    """As 0.2.0 gave it. A changed key would make users score their catalogs again."""
    monkeypatch.setattr("jldvideo.pipelines.cache.SCALE_VERSION", 1)
    key = settings_key(Options.of(vmaf=True, seed=3, threads=2), find_lens("dinov2", None)[0])
    assert key == "c2e08f4b0cb099283a6ee786b9265134158ad0b5a404003b762c2aacb03e8740"
