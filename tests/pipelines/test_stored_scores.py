"""Evaluations, searches and ladders reuse a score only while its inputs hold the same content."""

import hashlib
import json
import os
from pathlib import Path

import pytest

import jldvideo
from examples.make import scene, write
from jldvideo import JldError
from jldvideo.cli.main import app
from tests.support import ffmpeg

HLS = "-f hls -hls_list_size 0 -hls_segment_filename {0}%d.ts"


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "ref.mp4", scene(6, 128, 72), crf=10)


def printed(words, capsys):
    assert not app([*words.split(), "--json"], standalone_mode=False)
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_an_evaluation_notices_a_new_segment_and_a_file_of_the_same_size_and_time(capsys):
    def scores():
        printed("evaluate pairs.csv --out ev --no-vmaf", capsys)
        return [float(line.rpartition(",")[2]) for line in Path("ev/scores.csv").read_text().splitlines()[1:]]

    names = ["list.m3u8", "raw.y4m", "same.mp4"]
    Path("pairs.csv").write_text("reference,distorted,mos\n" + "".join(f"ref.mp4,{n},{len(n)}\n" for n in names))
    for name, options in zip(names, (f"-crf 18 {HLS.format('list')}", "", "-crf 30"), strict=True):
        ffmpeg("ref.mp4", options, name)
    before, status = scores(), Path("raw.y4m").stat()
    ffmpeg("ref.mp4", f"-crf 38 {HLS.format('list')}", "other.m3u8")
    ffmpeg("ref.mp4", "-vf gblur=2", "raw.y4m")
    os.utime("raw.y4m", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert scores() == pytest.approx([jldvideo.score("ref.mp4", name).jld for name in names], rel=0.02)
    assert [new > 2 * old for new, old in zip(scores(), before, strict=True)] == [True, True, False]


def test_a_ladder_notices_a_new_segment_of_its_source(capsys):
    command = "ladder list.m3u8 --out out --rungs 1 --no-compare --preset veryfast"
    ffmpeg("ref.mp4", f"-crf 10 {HLS.format('list')}", "list.m3u8")
    printed(command, capsys)
    ffmpeg("ref.mp4", f"-crf 10 -vf vflip {HLS.format('list')}", "other.m3u8")
    ladder = printed(command, capsys)
    (rung,) = ladder["rungs"]
    assert rung["jld"] == pytest.approx(jldvideo.score("list.m3u8", f"out/{rung['file']}").jld, rel=0.02)
    assert ladder["source_sha256"] == hashlib.sha256(Path("list.m3u8").read_bytes()).hexdigest()


def test_a_repeated_search_encodes_nothing():
    events, trials = [], []
    first = jldvideo.search(Path("ref.mp4"), 0.1, preset="veryfast", on_trial=trials.append)
    assert first["met"] and first["probes"] == len(trials) and {trial["type"] for trial in trials} == {"probe"}
    assert jldvideo.search("ref.mp4", 0.1, preset="veryfast", on_progress=events.append) == first and not events


def test_a_source_that_changes_during_a_run_leaves_no_wrong_encode():
    original, other = Path("ref.mp4").read_bytes(), ffmpeg("ref.mp4", "-vf vflip", Path("other.mp4"))

    def swap(event):
        if other.exists():
            other.replace("ref.mp4")

    keywords = {"rungs": 1, "compare": False, "preset": "veryfast"}
    with pytest.raises(JldError, match=r"ref\.mp4: changed while"):
        jldvideo.ladder("ref.mp4", "out", on_progress=swap, **keywords)
    Path("ref.mp4").write_bytes(original)
    (rung,) = jldvideo.ladder("ref.mp4", "out", **keywords)["rungs"]
    assert rung["jld"] == pytest.approx(jldvideo.score("ref.mp4", f"out/{rung['file']}").jld, rel=0.02)
