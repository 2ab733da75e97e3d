"""Motion masking, lost motion and flicker, against their definitions worked out by hand."""

import json

import numpy as np
import pytest

import jldvideo
from jldvideo.scoring import temporal
from tests.support import LOSSLESS, RETIME, cli_here, ffmpeg, filtered, real

ROUGH = {"tolerance": 0.2}
VARIABLE = f"-fps_mode vfr {LOSSLESS}"


@pytest.fixture(scope="module")
def lively(source, media):
    """It moves enough to lose all that can be lost, and has room for an offset."""
    return filtered(source, "scroll=h=0.02,eq=contrast=0.7", media / "lively.mp4")


@pytest.mark.parametrize(("step", "extra_s"), [(2, 0.04), (4, 0.12), (8, 0.15)])
def test_lost_motion_grows_with_the_extra_time_on_screen(step, extra_s, lively, tmp_path):
    result = jldvideo.score(lively, filtered(lively, f"framestep={step}", tmp_path / "slow.mp4"), **ROUGH)
    assert (result.parts.picture, result.parts.flicker) == (0, 0)
    assert result.jld == result.parts.lost_motion == pytest.approx(3 * extra_s, rel=1e-3)


def test_one_frame_that_is_held_loses_its_share(lively, tmp_path):
    result = jldvideo.score(lively, filtered(lively, "select='not(eq(n,33))'", tmp_path / "gap.mkv", VARIABLE), **ROUGH)
    assert result.jld == pytest.approx(3 * 0.04 * (2 / 80) ** 0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("prepare", "steps"),
    [
        ("trim=end_frame=1,loop=59:1", "fps=5"),
        ("fps=50", "framestep=2"),
        (f"loop=40:1:20,{RETIME}", "mpdecimate=hi=0:lo=0"),
        ("null", "settb=1001/25000,setpts=N"),
        ("null", "settb=1/24,setpts=N"),
    ],
    ids=["still", "repeated-frames", "pause", "a-thousandth-slower", "slowed-down"],
)
def test_where_nothing_is_lost(prepare, steps, lively, tmp_path):
    reference = filtered(lively, prepare, tmp_path / "reference.mp4")
    encode = filtered(reference, steps, tmp_path / "encode.mkv", f"-enc_time_base 1/1000 {VARIABLE}")
    assert jldvideo.score(reference, encode, **ROUGH).jld == 0


def test_flicker_is_the_unsteady_part_of_the_luma_error(lively, tmp_path):
    long = ffmpeg(lively, "-vf scale=128:72 -qp 0", tmp_path / "long.mp4", before="-stream_loop 7")
    steps = {"steady": "lutyuv=y=val+6", "flicker": "lutyuv=y=val+6:enable='mod(n,2)'"}
    encodes = [filtered(long, step, tmp_path / f"{name}.mp4") for name, step in steps.items()]
    steady, flicker = jldvideo.score_renditions(long, encodes, **ROUGH)
    # Five frames of 0 and 6 average 2.4 or 3.6, so each frame is 2.4 from its average.
    assert steady.parts.flicker == 0 and flicker.parts.flicker == pytest.approx(0.035 * 2.4, rel=0.01)
    assert flicker.jld > steady.jld and np.hypot(flicker.parts.picture, flicker.parts.flicker) == pytest.approx(
        flicker.jld
    )


def test_another_matrix_is_neither_flicker_nor_a_tint(lively, tmp_path):
    other = filtered(lively, "zscale=matrix=170m,format=yuv420p10le", tmp_path / "bt601.mp4")
    result = jldvideo.score(lively, other, **ROUGH)
    untinted = jldvideo.score(lively, filtered(other, "zscale=matrix=709", tmp_path / "back.mp4"), **ROUGH)
    assert result.parts.flicker < 0.003 and result.jld < 1.1 * untinted.jld


def test_one_code_value_of_chroma_is_forgiven_and_no_more(lively, tmp_path):
    encodes = [filtered(lively, f"lutyuv=u=val+{n}:v=val-{n}", tmp_path / f"{n}.mp4") for n in (1, 3)]
    one, three = jldvideo.score_renditions(lively, encodes, **ROUGH)
    assert one.jld < 0.001 and three.jld > 0.03


def test_a_cut_or_a_flash_is_no_motion():
    changes = np.array([np.nan, 2, 2, 2, 60, 2, 2, 2, 2, 2, 2, 90, 90, 2, 2, 2])
    speeds = temporal.speeds(changes, np.array(1 / 60))
    assert temporal.motion(speeds, np.arange(16) / 60).tolist() == [2] * 16


@pytest.mark.parametrize("name", ["dog_walk_720p.mp4", "ferris_night_720p.mp4"])
def test_motion_is_close_to_libvmafs(name, tmp_path, monkeypatch):
    clip = filtered(
        real(f"clips/{name}"), "trim=end_frame=20,settb=1/30,setpts=N", tmp_path / "a.mp4", f"-r 30 {LOSSLESS}"
    )
    ffmpeg(clip, f"-vf vmafmotion=stats_file={tmp_path}/motion.txt -f null", "-")
    changes = [float(line.rpartition(":")[2]) for line in (tmp_path / "motion.txt").read_text().splitlines()[1:]]
    seen, masking = [], temporal.masking
    monkeypatch.setattr(temporal, "masking", lambda m: masking(seen.append(m) or m))
    jldvideo.score(clip, clip, tolerance=0.5)
    assert seen[0].mean() == pytest.approx(np.mean(changes) * 0.5**0.75, rel=0.15)


@pytest.mark.parametrize("rate", ["12.5", "10", "5"])
def test_vmaf_and_the_papers_variants_meet_the_frames_as_shown(rate, source, tmp_path):
    source = filtered(source, "trim=end_frame=30", tmp_path / "source.mp4")
    slow = filtered(source, f"fps={rate}", tmp_path / "slow.mp4", "-crf 25")
    shown = filtered(slow, "fps=25", tmp_path / "shown.mp4")
    ffmpeg(shown, f"-i {source} -lavfi libvmaf=log_fmt=json:log_path={tmp_path}/log.json -f null", "-")
    expected = json.loads((tmp_path / "log.json").read_text())["pooled_metrics"]["vmaf"]["mean"]
    result = jldvideo.score(source, slow, vmaf=True, **ROUGH)
    assert result.vmaf["vmaf_v0.6.1"] == pytest.approx(expected, abs=0.01)
    assert result.timeline.metrics["vmaf_v0.6.1"].mean() == pytest.approx(expected, abs=0.01)
    quick = {"variant": "lin", "exact": True}
    linear = jldvideo.score(source, slow, **quick)
    assert linear.jld == pytest.approx(jldvideo.score(source, shown, align="none", **quick).jld, rel=1e-4)
    assert linear.scale == "dinov2-lin-v2"


def test_the_terminal_and_the_report_name_a_part_that_matters(lively, visit, tmp_path):
    slow = filtered(lively, "framestep=4", tmp_path / "slow.mp4", "-crf 18")
    run = cli_here("score", lively, slow, "--tolerance", "20%", "--report", tmp_path / "report.html")
    for text in (run.stdout, visit(tmp_path / "report.html").inner_text("main")):
        assert "all of this is lost motion (0.3600" in text and "flicker" not in text
