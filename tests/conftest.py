import os
import shutil
from functools import partial

import pytest
from filelock import FileLock
from hypothesis import settings

from examples.make import scene, write
from tests.support import ffmpeg

# Tests run side by side, and torch's idle threads would otherwise spin on the cores that they share.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# transformers asks the hub itself, and a timeout of years overflows there. An hour is ample for a slow mirror.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"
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
def made_once(tmp_path_factory, worker_id):
    """Makes a costly file once for all of a run's workers."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent

    def made(name, make):
        with FileLock(folder / f"{name}.lock"):
            if not (folder / name).exists():
                make(own / f"new_{name}")
                (own / f"new_{name}").rename(folder / name)
        return folder / name

    return made


@pytest.fixture(scope="session")
def long_source(made_once):
    """1,500 frames: long enough to skim, and to split."""
    frames = (frame // 2 + 64 for frame in scene(1500, 256, 144, seed=2))
    return made_once("long.mp4", lambda path: write(path, frames, crf=10))


@pytest.fixture(scope="session")
def encode(source, media):
    return ffmpeg(source, "-c:v libx264 -crf 30", media / "encode.mp4")


@pytest.fixture(scope="session")
def video_lens(media, source, source60):
    """A space-time lens, fitted on a tiny VideoMAE with random weights."""
    import jldvideo
    from tests.checkpoints import save_random

    save_random("videomae", media / "videomae")
    jldvideo.fit([source, source60], media / "videomae", probes=2).save(media / "video.safetensors")
    return media / "video.safetensors"


@pytest.fixture(scope="session")
def long_encode(long_source, made_once):
    return made_once("long_encode.mp4", partial(ffmpeg, long_source, "-c:v libx264 -crf 30 -g 50 -preset veryfast"))


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path and not os.environ.get("JLDVIDEO_REQUIRE_BROWSER"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a report, and afterwards checks that it logged no error, fetched nothing and fitted the window."""
    trouble, pages = [], []

    def open_page(path, width=1200):
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.close()
    assert trouble == []


@pytest.fixture(scope="session")
def flaws(media):
    from tests.flawed import flawed

    return flawed(media / "flaws")
