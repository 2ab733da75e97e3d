"""An output folder, and the guard that its writes pass through."""

import os
import shutil
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest

from jldvideo import JldError
from jldvideo.files import Guard, replacing, scratch_folder
from jldvideo.folder import open_folder
from jldvideo.store import Store

OLD = {"index.txt": "old index", "parts/1": "old 1", "parts/2": "old 2"}
NEW = {"index.txt": "new index", "parts/1": "new 1", "parts/3": "new 3"}


def publish(out, files, inputs=()):
    with open_folder(out, Guard(inputs)) as folder, folder.updating("parts/") as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def held(out):
    files = (path for path in out.rglob("*") if path.is_file() and "jldvideo." not in path.name)
    return {path.relative_to(out).as_posix(): path.read_text() for path in files}


def test_a_run_replaces_and_removes_only_its_own(tmp_path):
    publish(tmp_path, OLD)
    (tmp_path / "parts/mine").write_text("mine")
    publish(tmp_path, NEW)
    assert held(tmp_path) == NEW | {"parts/mine": "mine"}


@pytest.mark.parametrize("name", ["parts/1", "parts/2"], ids=["replaced", "removed"])
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_an_input_is_spared_under_any_name(name, link, tmp_path):
    publish(out := tmp_path / "out", OLD)
    if link:
        link(tmp_path / "link", out / name)
    with pytest.raises(JldError, match=f"{name}: is also an input"):
        publish(out, NEW, [tmp_path / "link" if link else out / name])
    assert held(out) == OLD


@pytest.mark.parametrize("name", ["index.txt", "parts/2"])
def test_an_edited_file_is_kept_and_does_not_block(name, tmp_path, caplog):
    publish(tmp_path, OLD)
    status = (tmp_path / name).stat()
    (tmp_path / name).write_text(OLD[name].upper())
    os.utime(tmp_path / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    publish(tmp_path, NEW)
    assert held(tmp_path) == NEW | {f"changed-1/{name}": OLD[name].upper()}
    assert name in caplog.text and "changed-1" in caplog.text


def test_a_name_is_ours_only_once_it_is_written(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_folder(tmp_path, Guard([])) as folder:
        folder.check("index.txt")
        raise KeyboardInterrupt
    (tmp_path / "index.txt").write_text("mine")
    with pytest.raises(JldError, match=r"index\.txt: exists and was not written by jldvideo"):
        publish(tmp_path, NEW)
    assert held(tmp_path) == {"index.txt": "mine"}


def test_a_users_file_in_the_place_of_a_subfolder_is_named(tmp_path):
    (tmp_path / "parts").write_text("mine")
    with pytest.raises(JldError, match="parts: exists and was not written by jldvideo"):
        publish(tmp_path, NEW)
    assert held(tmp_path) == {"parts": "mine"}


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second file system")
def test_a_subfolder_may_link_to_another_disk(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        (tmp_path / "parts").symlink_to(other)
        publish(tmp_path, OLD)
        publish(tmp_path, NEW)
        assert held(Path(other)) == {"1": "new 1", "3": "new 3"}


def test_a_stop_between_any_two_steps_mixes_nothing_and_blocks_nothing(tmp_path, monkeypatch, caplog):
    publish(tmp_path / "first", OLD)
    for step in count():
        out, steps = shutil.copytree(tmp_path / "first", tmp_path / "out"), count()

        def stopping(function):
            def call(*arguments, **keywords):
                if next(steps) == step:  # noqa: B023
                    shutil.copytree(out, tmp_path / "killed")  # noqa: B023
                return function(*arguments, **keywords)

            return call

        with monkeypatch.context() as patch:
            for owner, name in ((Path, "replace"), (Path, "unlink"), (Store, "put")):
                patch.setattr(owner, name, stopping(getattr(owner, name)))
            publish(out, NEW)
        if not (killed := tmp_path / "killed").exists():
            break
        seen = {name: text for name, text in held(killed).items() if not name.startswith(".part-")}
        assert seen in (OLD, NEW) or "index.txt" not in seen
        if "parts/3" not in seen:
            (killed / "parts/3").write_text("mine")
            with pytest.raises(JldError, match="was not written by jldvideo"):
                publish(killed, NEW)
            (killed / "parts/3").unlink()
        publish(killed, OLD)
        assert held(killed) == OLD and not caplog.text
        for path in (out, killed):
            shutil.rmtree(path)
    assert step >= 9


def test_leftovers_go_but_not_a_living_runs_or_a_users(tmp_path):
    code = "import os, pathlib, jldvideo.files as f\nwith f.replacing(pathlib.Path('a.mp4')) as p:"
    subprocess.run([sys.executable, "-c", f"{code} p.write_text('half'); os._exit(0)"], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir())
    users = [".part-1.mp4", ".probes-original/notes.txt", ".part-00000000.mp4"]
    for name in (*users, ".part-0123abcd.mp4", f".probes-k3_x9qzt/{'0' * 24}.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("data")
    with replacing(tmp_path / "living.txt") as living, scratch_folder(tmp_path) as scratch:
        living.write_text("data")
        Guard([tmp_path / users[-1]]).admit(tmp_path / "b.mp4")
        assert scratch.is_dir()
    assert set(held(tmp_path)) == {*users, "living.txt"} and len(list(tmp_path.iterdir())) == 4
