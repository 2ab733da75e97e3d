"""Every kind of input, and each way in which one can be bad."""

import http.server
import os
import shutil
import subprocess
import threading

import numpy as np
import pytest
import torch
from PIL import Image

import jldvideo
from examples.make import scene
from jldvideo import JldError
from jldvideo.media.read import pipe
from jldvideo.media.read.open import open_source
from jldvideo.options import Reading
from tests.media.support import QUICK, compared, equal_frames
from tests.support import CLIPS, FFMPEG, LOSSLESS, RETIME, cli, ffmpeg, filtered, json_lines, real

ODD = [
    "anamorphic_800x640_sar64_45.mp4",
    "first_pts_10s.mp4",
    "hdr10_pq_av1_1080p_mdcv.mp4",
    "hlg_colorchart_1080p.mp4",
    "interlaced_ntsc_camcorder.dv",
    "rot180_720p.mp4",
    "vfr_slowmo_720p.mp4",
]


@pytest.mark.parametrize("name", ODD)
def test_odd_real_files(name, tmp_path):
    path = real(f"odd/{name}")
    transcode = ffmpeg(path, "-an -preset superfast -threads 1", tmp_path / "transcode.mp4")
    itself, other = jldvideo.score_renditions(path, [path, transcode], **QUICK)
    assert itself.jld == 0
    assert 0 < other.jld < 0.12 and other.alignment == itself.alignment


def test_cover_art_thumbnails_and_audio_are_passed_over(brief, tmp_path):
    cover = filtered(brief, "scale=640:360", tmp_path / "cover.png", "-frames:v 1")
    small = filtered(brief, "scale=64:36", tmp_path / "small.mp4")
    streams = "-map 0:a -map 1:v -map 2:v -map 3:v -c:v copy -disposition:v:0 attached_pic"
    for name in ("all.mp4", "all.mkv"):
        mixed = ffmpeg(None, f"-f lavfi -t 5 -i sine -i {cover} -i {small} -i {brief} {streams}", tmp_path / name)
        assert jldvideo.score(brief, mixed, **QUICK).jld == 0


def test_names_are_only_names(brief, tmp_path):
    for name in ("a:b, [c] it's 50%d 称.mp4", "concat:x|y.mp4", "%03d.mp4"):
        assert jldvideo.score(brief, shutil.copy(brief, tmp_path / name), **QUICK).jld == 0
    picture = ffmpeg(brief, "-frames:v 1", tmp_path / "picture.png")
    assert jldvideo.score(picture, shutil.copy(picture, tmp_path / "50%d.png"), **QUICK).jld == 0


def test_tags_that_are_not_utf8(brief, tmp_path):
    assert (
        jldvideo.score(brief, ffmpeg(brief, "-c copy -metadata title=caf\udce9", tmp_path / "a.mkv"), **QUICK).jld == 0
    )


def test_y4m_and_raw_yuv(brief, tmp_path):
    raw = ffmpeg(brief, "-f rawvideo", tmp_path / "a.YUV")
    assert jldvideo.score(brief, ffmpeg(brief, "", tmp_path / "a.y4m"), **QUICK).jld == 0
    assert jldvideo.score(brief, raw, size="256x144", pix_fmt="yuv420p", rate="25", **QUICK).jld == 0
    with pytest.raises(JldError, match="--size, --pix-fmt and --rate"):
        jldvideo.score(brief, raw, size="256x144", **QUICK)
    with pytest.raises(JldError, match=r"a\.YUV"):
        jldvideo.score(brief, raw, size="256x140", pix_fmt="yuv420p", rate="25", **QUICK)


@pytest.mark.parametrize(
    ("true", "size", "layout", "cause"),
    [
        ("yuv420p", "128x72", "yuv420p", "are 256 samples long, not 128"),
        ("yuv420p", "144x256", "yuv420p", "are 256 samples long, not 144"),
        ("yuv420p", "256x144", "yuv420p10le", "values past 10 bits"),
        ("yuv420p10le", "256x144", "yuv420p", "samples alternate"),
        ("yuv420p", "256x144", "y210be", "cannot convert its pixel format"),
        ("yuv420p", "256x72", "yuv420p", "is not 256x72"),
    ],
)
def test_raw_files_that_are_misread_alike_are_refused(true, size, layout, cause, source, encode, tmp_path):
    pair = [ffmpeg(path, f"-f rawvideo -pix_fmt {true}", tmp_path / f"{path.stem}.yuv") for path in (source, encode)]
    with pytest.raises(JldError, match=rf"source\.yuv: .*{cause}"):
        jldvideo.score(*pair, size=size, pix_fmt=layout, rate="25")


@pytest.mark.parametrize("clip", CLIPS)
def test_real_footage_passes_for_what_it_is(clip, tmp_path):
    raw = ffmpeg(
        real(f"clips/{clip}"), "-vf scale=640:360 -frames:v 20 -pix_fmt yuv420p -f rawvideo", tmp_path / "a.yuv"
    )
    assert open_source(raw, reading=Reading(size="640x360", pix_fmt="yuv420p", rate="25")).info.duration_s == 0.8


def test_an_image_sequence(source, tmp_path):
    pattern = ffmpeg(source, "-start_number 1001 -sws_flags accurate_rnd+full_chroma_int", tmp_path / "f%04d.png")
    result = jldvideo.score(pattern, source, **QUICK)
    assert result.frames == 80 and result.jld < 0.02 and result.scale == "dinov2-pyramid-v2"
    (tmp_path / "f1040.png").unlink()
    with pytest.raises(JldError, match="1040"):
        jldvideo.score(pattern, source, **QUICK)


def test_a_pipe_with_a_slip(source):
    steps = ["-vf", f"trim=start_frame=3,{RETIME}", "-f", "yuv4mpegpipe", "-"]
    with subprocess.Popen([FFMPEG, "-v", "error", "-i", source, *steps], stdout=subprocess.PIPE) as feeder:
        (result,) = json_lines(cli("score", source, "-", "--json", "--tolerance", "50%", stdin=feeder.stdout))
    assert (result["jld"], result["frames"], result["alignment"]["offset"]) == (0, 77, 3)


@pytest.mark.parametrize("first", [0, 3])
def test_a_pipe_too_long_to_keep(first, source, tmp_path, monkeypatch):
    monkeypatch.setattr(pipe, "MAX_KEPT_BYTES", 3 * 2**20)
    data = filtered(source, f"trim=start_frame={first},{RETIME}", tmp_path / "a.y4m", "").read_bytes()
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=(tmp_path / "fifo").write_bytes, args=(data,), daemon=True).start()
    if first:
        with pytest.raises(JldError, match=r"starts at frame 3.*from a file"):
            jldvideo.score(source, tmp_path / "fifo", **QUICK)
    else:
        assert jldvideo.score(source, tmp_path / "fifo", **QUICK).jld == 0


def test_a_picture_with_a_color_profile_and_an_orientation(tmp_path):
    from PIL import ImageCms, ImageOps

    exif = Image.Exif()
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(next(scene(1, 256, 144))).save(tmp_path / "a.jpg", exif=exif, icc_profile=profile, subsampling=0)
    ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")).save(tmp_path / "a.png", icc_profile=profile)
    assert jldvideo.score(tmp_path / "a.png", tmp_path / "a.jpg").jld < 0.02


def test_arrays_tensors_and_sequences_agree():
    clean = np.stack(list(scene(6, 160, 120)))
    noisy = (clean + np.random.default_rng(0).normal(0, 6, clean.shape)).clip(0, 255).astype(np.uint8)
    expected = jldvideo.score(clean, noisy, **QUICK).jld
    forms = [
        lambda frames: torch.from_numpy(frames).permute(0, 3, 1, 2) / 255,
        lambda frames: frames.astype(np.uint16) * 257,
        lambda frames: [Image.fromarray(frame) for frame in frames],
        lambda frames: (frame for frame in frames),
    ]
    assert expected > 0
    for form in forms:
        assert jldvideo.score(form(clean), form(noisy), **QUICK).jld == pytest.approx(expected, rel=2e-3)
    assert jldvideo.score(clean[0], noisy[0], **QUICK).scale == "dinov2-full-v1"


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.full((64, 64, 3), 200.0), "0..1"),
        (np.full((64, 64, 3), np.nan), "0..1"),
        (np.zeros((64, 64, 3), np.int64), "uint8"),
        (np.zeros((2, 64, 64, 5), np.uint8), "shape"),
        (np.zeros((8, 8, 3), np.uint8), "smaller than one patch"),
        ([], "no frames"),
        (7, "not a path"),
    ],
)
def test_bad_arrays(value, cause):
    with pytest.raises(JldError, match=cause):
        jldvideo.score(value, value)


def test_a_decord_reader(source, encode):
    decord = pytest.importorskip("decord")
    readers = [decord.VideoReader(str(path)) for path in (source, encode)]
    result = jldvideo.score(*readers)
    assert result.frames == 80
    assert result.jld == pytest.approx(jldvideo.score(source, encode).jld, rel=0.05)


@pytest.mark.parametrize("share", [0.4, 0.97])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.mp4", "-c copy -movflags +faststart"),
        ("late-index.mp4", "-c copy"),
        ("fragments.mp4", "-g 20 -movflags frag_keyframe+empty_moov"),
        ("a.mkv", "-c copy"),
        ("a.ts", "-c copy"),
        ("a.avi", "-c copy"),
        ("a.flv", "-c copy"),
        ("a.y4m", ""),
        ("a.h264", "-c copy"),
        ("a.png", "-frames:v 1"),
        ("a.jpg", "-frames:v 1"),
    ],
)
def test_a_truncated_file_is_refused_even_with_overlap(name, arguments, share, source, tmp_path):
    whole = ffmpeg(source, arguments, tmp_path / name)
    data = whole.read_bytes()
    (tmp_path / f"cut-{name}").write_bytes(data[: int(len(data) * share) | 1])
    with pytest.raises(JldError, match=rf"cut-{name}.*(damaged at|truncated)"):
        compared(whole, tmp_path / f"cut-{name}", overlap=True)


@pytest.fixture(scope="module")
def fine(source, media):
    return ffmpeg(source, "-crf 14 -g 25", media / "fine.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("share", [0.3, 0.55, 0.8])
def test_a_corrupt_stretch_is_refused(name, threads, share, source, fine, tmp_path):
    data = bytearray(ffmpeg(fine, "-c copy", tmp_path / name).read_bytes())
    start = int(len(data) * share)
    data[start : start + 4000] = np.random.default_rng(0).bytes(4000)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(JldError, match=r"damaged at \d"):
        compared(source, tmp_path / name, threads=threads)


def test_bad_files_get_one_line_and_status_2(source, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a video.\n" * 500)
    (tmp_path / "empty.mp4").touch()
    Image.new("L", (9000, 5000)).save(tmp_path / "huge.png")
    ffmpeg(None, "-f lavfi -t 1 -i sine", tmp_path / "sound.m4a")
    causes = {
        "gone.mp4": "no such",
        "": "folder",
        "notes.txt": "text",
        "empty.mp4": "empty",
        "huge.png": "8K",
        "sound.m4a": "no video",
    }
    for name, cause in causes.items():
        run = cli("score", source, tmp_path / name)
        assert (run.returncode, run.stdout) == (2, "")
        (line,) = run.stderr.splitlines()
        assert str(tmp_path / name) in line and cause in line


def test_a_playlist_never_opens_the_network(source, tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:3.2,\n{url}\n#EXT-X-ENDLIST\n")
        (tmp_path / "master.m3u8").write_text("#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\na.m3u8\n")
        (tmp_path / "list.ffconcat").write_text(f"ffconcat version 1.0\nfile '{url}'\n")
        for name, cause in (("a.m3u8", "URL"), ("list.ffconcat", "URL"), ("master.m3u8", "master")):
            with pytest.raises(JldError, match=cause):
                jldvideo.score(source, tmp_path / name)
        server.shutdown()
    assert requests == []


def test_a_local_playlist_is_read(source, tmp_path):
    playlist = ffmpeg(source, f"{LOSSLESS} -g 25 -hls_time 1 -hls_playlist_type vod", tmp_path / "a.m3u8")
    assert equal_frames(compared(source, playlist)) == 80
