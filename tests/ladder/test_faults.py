"""What cannot work is refused before the first probe."""

import pytest

import jldvideo
from jldvideo import JldError
from tests.ladder.support import TONE, tone_starts_s, with_audio
from tests.support import FFMPEG, ffmpeg, filtered


@pytest.fixture(scope="module")
def small(source, media):
    return filtered(source, "trim=end_frame=8,scale=96:54,settb=1/4,setpts=N", media / "tiny.mp4", "-r 4 -crf 8")


def assert_refused(source, cause, folder, **options):
    events = []
    with pytest.raises(JldError, match=cause):
        jldvideo.ladder(source, folder / "out", on_progress=events.append, **options)
    assert not any(event.stage.startswith(("Encoding", "Scoring")) for event in events)
    assert not [path for path in folder.glob("out/**/*") if "jldvideo" not in path.name]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"codec_options": ["x264-params=ref=2:bframez=3"]}, "bframez"),
        ({"codec_options": ["x264-params=me=slowest"]}, "slowest"),
        ({"codec": "x265", "codec_options": ["x265-params=bframez=3"]}, "bframez"),
        ({"codec": "svt-av1", "codec_options": ["svtav1-params=toon=0"]}, "toon"),
        ({"codec_options": ["x264-params=crf=20"]}, "sets the quality"),
        ({"codec_options": ["bogus=1"]}, "has no option 'bogus'"),
        ({"codec_options": ["g=12"]}, "jldvideo sets"),
        ({"codec_options": ["maxrate=lots"]}, "number of bits"),
        ({"preset": "quick"}, "'quick'"),
        ({"codec": "vp9", "ref_as": "transfer=pq"}, "only 8 bits"),
        ({"segment": 0}, "outside 1 to 30"),
        ({"vmaf": True}, "VMAF needs"),
        ({"encode_command": "no-such-encoder {input} {crf} {output}"}, "not a program"),
        ({"encode_command": [FFMPEG, "{input}", "{output}"]}, "needs"),
        ({"encode_command": [FFMPEG, "{input}", "{crf}", "{outptu}"]}, "outptu"),
        ({"encode_command": [FFMPEG, "{input}", "{crf}", "{output}"], "max_height": 36}, "another size"),
        ({"encode_command": "a 'b"}, "split into words"),
    ],
)
def test_bad_options(options, cause, small, tmp_path):
    assert_refused(small, cause, tmp_path, **options)


def undecodable(path):
    path.write_bytes(path.read_bytes().replace(b"A_AC3", b"A_XYZ"))
    return path


def test_audio_with_no_decoder_is_passed_over_or_refused(small, tmp_path):
    tracks = f'-f lavfi -t 2 -i anullsrc -f lavfi -t 2 -i "{TONE}" -map 0 -map 1 -map 2 -c:v copy -c:a:0 ac3 -c:a:1 aac'
    both = undecodable(ffmpeg(small, tracks, tmp_path / "both.mkv"))
    jldvideo.ladder(both, tmp_path / "good", rungs=1, compare=False)
    assert tone_starts_s(tmp_path / "good/master.m3u8") == pytest.approx(1, abs=0.03)
    only = undecodable(with_audio(small, tmp_path / "only.mkv", 2, "-c:a ac3"))
    assert_refused(only, r"only\.mkv: none of its audio tracks has a decoder", tmp_path)
    with pytest.raises(JldError, match="has a decoder"):
        jldvideo.search(only, 0.1, out=tmp_path / "found.mp4", on_trial=pytest.fail)


def test_damaged_audio(small, tmp_path):
    damaged = with_audio(small, tmp_path / "damaged.mkv", 2, "-c:a ac3 -bsf:a \"noise=amount='gt(n,20)*2'\"")
    assert_refused(damaged, r"damaged\.mkv: its audio, in stream 1, cannot be read", tmp_path)


@pytest.mark.parametrize("name", ["report.html", "manifest.mpd"])
def test_a_users_file_is_never_replaced(name, small, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(JldError, match=f"{name}: exists"):
        jldvideo.ladder(small, tmp_path)
    assert (tmp_path / name).read_text() == "mine" and not (tmp_path / ".probes").exists()
