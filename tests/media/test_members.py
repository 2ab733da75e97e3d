import os
import subprocess
import sys

import pytest

from jldvideo import JldError
from jldvideo.media.read import members
from jldvideo.media.read.members import files_of
from tests.support import ffmpeg

TWO = "-map 0 -map 0 -c:v libx264 -preset ultrafast -g 25"


def names(found, folder):
    return sorted(os.path.relpath(path, folder) for path in found)


def touch(folder, *files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


@pytest.mark.parametrize(
    ("arguments", "target", "entry"),
    [
        ("-hls_time 1 -hls_segment_type fmp4 -var_stream_map 'v:0 v:1' -master_pl_name m.m3u8", "%v/a.m3u8", "m.m3u8"),
        ("-seg_duration 1", "a.mpd", "a.mpd"),
        ("-seg_duration 1 -use_template 0", "a.mpd", "a.mpd"),
        ("-seg_duration 1 -single_file 1", "a.mpd", "a.mpd"),
        ("-seg_duration 1 -media_seg_name 'v$RepresentationID$-$Time$.m4s'", "a.mpd", "a.mpd"),
    ],
)
def test_a_package_is_all_that_ffmpeg_wrote_for_it(source, tmp_path, arguments, target, entry):
    ffmpeg(source, f"{TWO} {arguments}", tmp_path / target)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    touch(tmp_path, "other.m4s", "chunk-stream0-1x.m4s")
    found = files_of(tmp_path / entry)
    assert found[0] == tmp_path / entry
    assert len(written) > 2
    assert names(found, tmp_path) == names(written, tmp_path)


def test_nested_lists_keys_loops_and_pipes(tmp_path):
    touch(tmp_path, "it's a.ts", "keys/k.bin", "v/1.ts", "f/01.png", "f/02.png", "f/3.png", "f/02.jpg")
    os.mkfifo(tmp_path / "v/pipe.ts")
    (tmp_path / "v/a.txt").write_text(
        '#EXTM3U\r\n#EXT-X-TARGETDURATION:6.5\r\n#EXT-X-KEY:METHOD=AES-128,URI="../keys/k.bin"\r\n'
        + "".join(f"#EXTINF:1,\r\n{name}\r\n" for name in ("1.ts?v=2", "pipe.ts", "gone.ts", "../list", "x" * 999))
    )
    (tmp_path / "list").write_text("ffconcat version 1.0\nfile 'it'\\''s a.ts'\nfile v/a.txt\nfile f/%02d.png\n")
    wanted = ["f/01.png", "f/02.png", "it's a.ts", "keys/k.bin", "list", "v/1.ts", "v/a.txt"]
    assert names(files_of(tmp_path / "list"), tmp_path) == wanted
    assert files_of(tmp_path / "v/pipe.ts") == files_of(tmp_path) == files_of("s3://bucket/a.mp4") == []


def test_dash_addresses_and_templates_are_inherited(tmp_path):
    touch(tmp_path, "media/hd/init.mp4", "media/hd/007.m4s", "media/sd/007.m4s", "m/a.mpd")
    (tmp_path / "m/a.mpd").write_text(
        "<MPD><BaseURL>../media/</BaseURL><Period><AdaptationSet>"
        '<SegmentTemplate initialization="init.mp4" media="$Number%03d$.m4s"/>'
        "<Representation><BaseURL>hd/</BaseURL></Representation></AdaptationSet></Period></MPD>"
    )
    assert names(files_of(tmp_path / "m/a.mpd"), tmp_path) == ["m/a.mpd", "media/hd/007.m4s", "media/hd/init.mp4"]


def test_broken_and_endless_lists_are_refused(tmp_path, monkeypatch):
    (tmp_path / "a.mpd").write_text("<MPD><Period>")
    with pytest.raises(JldError, match=r"a\.mpd: is not a well-formed playlist"):
        files_of(tmp_path / "a.mpd")
    monkeypatch.setattr(members, "MAX_MEMBERS", 5)
    (tmp_path / "list").write_text("ffconcat version 1.0\n" + "file a\n" * 6)
    with pytest.raises(JldError, match="more than 5 files"):
        files_of(tmp_path / "list")


def test_standard_input_is_the_file_behind_it(source):
    command = [sys.executable, "-c", "from jldvideo.media.read.members import *; print(*files_of('-'))"]
    with source.open("rb") as file:
        assert subprocess.check_output(command, stdin=file, text=True).strip() == str(source)
    assert subprocess.check_output(command, input="", text=True).strip() == ""
