"""No command writes or removes what it reads, or a file of the user's."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from examples.make import scene, write
from jldvideo import JldError
from jldvideo.cli.main import app
from jldvideo.lenses.store import SHIPPED
from tests.checkpoints import save_random
from tests.support import COMMAND, cli, ffmpeg

QUICK = "--rungs 2 --no-compare --preset veryfast"


def run(words):
    assert not app(words.split(), standalone_mode=False)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "jldvideo." not in path.name)
    return {path.as_posix(): path.read_bytes() for path in files}


def assert_refused(words, cause):
    before = contents(".")
    with pytest.raises(JldError, match=cause):
        run(words)
    assert contents(".") == before


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    write(folder / "ref.mp4", scene(6, 128, 72), crf=10)
    ffmpeg(folder / "ref.mp4", "-crf 30", folder / "good.mp4")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run(f"ladder ref.mp4 --out a {QUICK}")
    return folder


@pytest.fixture
def rungs(prepared, tmp_path, monkeypatch):
    """Those of a ladder in `a`, in a working folder of the test's own."""
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work"))
    return sorted(map(str, Path("a/rungs").iterdir()))


def test_picking_among_a_ladders_own_rungs_keeps_its_package(rungs):
    before = contents("a")
    run(f"ladder ref.mp4 {' '.join(rungs)} --out a --rungs 1")
    assert {name for name, data in before.items() if contents("a").get(name) != data} == {
        "a/ladder.json",
        "a/report.html",
    }
    assert f"a/{json.loads(Path('a/ladder.json').read_text())['rungs'][0]['file']}" in rungs


def test_picking_among_other_encodes_removes_the_outdated_package(rungs):
    run("ladder ref.mp4 good.mp4 --out a")
    assert {name for name in contents("a") if ".probes" not in name} == {"a/ladder.json", "a/report.html"}


@pytest.mark.parametrize("way", ["name", "symlink", "hard link", "playlist"])
def test_a_ladder_spares_a_source_that_lies_in_its_folder(way, rungs):
    source = {"name": rungs[0], "playlist": "own.m3u8"}.get(way, "link.mp4")
    if way == "playlist":
        text = Path(f"a/hls/{Path(rungs[0]).stem}.m3u8").read_text()
        Path(source).write_text(text.replace("128x72", "a/hls/128x72"))
    elif way != "name":
        (Path.symlink_to if way == "symlink" else Path.hardlink_to)(Path(source), rungs[0])
    assert_refused(f"ladder {source} --out a {QUICK}", "is also an input")


def test_a_users_report_stays_after_an_aborted_run(rungs):
    with pytest.raises(JldError, match="no encode is within"):
        run(f"ladder ref.mp4 --out b --max-kbps 0.001 {QUICK}")
    Path("b/report.html").write_text("mine")
    assert_refused(f"ladder ref.mp4 --out b {QUICK}", r"report\.html: exists and was not written by jldvideo")


def test_a_replaced_rung_is_kept_and_a_lost_one_made_again(rungs, caplog):
    before = contents("a/rungs")
    shutil.copy("good.mp4", rungs[0])
    Path(rungs[1]).unlink()
    run(f"ladder ref.mp4 --out a {QUICK}")
    assert contents("a/rungs") == before and rungs[0] in caplog.text
    assert list(contents("a/changed-1").values()) == [Path("good.mp4").read_bytes()]


@pytest.mark.parametrize("study", ["ev/scores.csv", "rated.csv --scores ev/scores.csv"])
def test_an_evaluation_spares_its_tables(study, rungs):
    rows = (f"{n},{'av1' if n % 2 else 'vp9'},{n},{1 / n}" for n in range(1, 7))
    Path("rated.csv").write_text("\n".join(["name,codec,mos,jld", *rows]))
    run("evaluate rated.csv --out ev")
    assert_refused(f"evaluate {study} --out ev --without-codec av1", r"scores\.csv: is also an input")


def test_a_score_spares_frames_segments_weights_and_the_lens(rungs):
    Path("fr").mkdir()
    ffmpeg("good.mp4", "", "fr/%02d.png")
    assert_refused("score ref.mp4 fr/%02d.png --map fr/03.png", r"03\.png: is also an input")
    stem = f"a/hls/{Path(rungs[0]).stem}"
    assert_refused(f"score ref.mp4 {stem}.m3u8 --map {stem}_init.mp4", "is also an input")
    shutil.copy(SHIPPED / "dinov2-block1.safetensors", "lens.json")
    assert_refused("score ref.mp4 good.mp4 --lens lens.json --log lens.json", "is also an input")
    Path("config.json").write_text("{}")
    assert_refused("score ref.mp4 good.mp4 --weights . --log config.json", "is also an input")


def test_a_score_spares_the_file_behind_standard_input(rungs, prepared):
    with Path("good.mp4").open("rb") as file:
        refused = cli("score", "ref.mp4", "-", "--map", "good.mp4", stdin=file)
    assert refused.returncode == 2 and "is also an input" in refused.stderr
    assert Path("good.mp4").read_bytes() == (prepared / "good.mp4").read_bytes()


def test_a_fit_spares_its_pictures_and_weights_even_when_forced(rungs):
    save_random("vit", "weights")
    for target in (rungs[0], "weights/model.safetensors"):
        assert_refused(f"fit a/rungs --encoder weights --force --out {target}", "is also an input")


def test_the_next_run_clears_what_a_killed_one_left(rungs, source):
    Path("out").mkdir()
    with subprocess.Popen([*COMMAND, "search", source, "--target", "0.1", "--out", "out/killed.mp4"]) as process:
        while not list(Path("out").glob(".p*/*.mp4")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    run("search ref.mp4 --target 0.1 --out out/found.mp4 --preset veryfast")
    assert [path.name for path in Path("out").iterdir()] == ["found.mp4"]

    for name in ("a/rungs/.part-0123abcd.mp4", "a/.part-0123abcd.html", "a/.probes/.part-k3_x9qzt/1.m4s"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("half")
    run(f"ladder ref.mp4 --out a {QUICK}")
    assert not list(Path("a").rglob(".part-*"))
