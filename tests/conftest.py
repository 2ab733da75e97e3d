import pytest
from hypothesis import settings

from examples.make import scene, write
from tests.support import ffmpeg

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JLDVIDEO_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    return tmp_path_factory.mktemp("media")


@pytest.fixture(scope="session")
def source(media):
    """80 lossless frames of 256x144 at 25 a second, tagged BT.709."""
    write(media / "drawn.mp4", scene(80, 256, 144), crf=0)
    return ffmpeg(media / "drawn.mp4", "-c copy -movflags +faststart", media / "source.mp4")


@pytest.fixture(scope="session")
def source60(media):
    write(media / "source60.mp4", scene(120, 256, 144), crf=0, rate=60)
    return media / "source60.mp4"


@pytest.fixture(scope="session")
def long_source(media):
    """1,500 frames: long enough to skim, and to split."""
    write(media / "long.mp4", scene(1500, 256, 144, seed=2), crf=10)
    return media / "long.mp4"


@pytest.fixture(scope="session")
def encode(source, media):
    return ffmpeg(source, "-c:v libx264 -crf 30", media / "encode.mp4")
