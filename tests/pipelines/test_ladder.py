import json
import re
import shlex
import subprocess
import time

import av
import bjontegaard
import numpy as np
import pytest

import jldvideo
from examples.make import scene, write
from tests.support import COMMAND, FFMPEG, LOSSLESS, cli, ffmpeg, filtered, json_lines

QUICK = ("--preset", "veryfast")


@pytest.fixture(scope="module")
def title(media):
    """Eight seconds of 640x360 at 12 frames a second, with a tone that starts exactly one second in."""
    write(media / "mute.mp4", scene(96, 640, 360), crf=8, rate=12)
    tone = "aevalsrc='gte(t,1)*sin(2*PI*440*t)':d=8:s=48000"
    return ffmpeg(media / "mute.mp4", f'-f lavfi -i "{tone}" -c:v copy -c:a flac', media / "100% 'title'.mkv")


@pytest.fixture(scope="module")
def built(title, media):
    out = media / "ladder %v %d"
    return out, json_lines(cli("ladder", title, "--out", out, "--json", *QUICK))[0]


def packets(path):
    with av.open(f"file:{path}") as container:
        return [(float(p.pts * p.time_base), p.size, p.is_keyframe) for p in container.demux(video=0) if p.size]


def variants(out):
    return re.findall(r"STREAM-INF:BANDWIDTH=(\d+),AVERAGE-BANDWIDTH=(\d+).*\n(.+)", (out / "master.m3u8").read_text())


def assert_plays(out, frames):
    command = [FFMPEG, "-v", "error", "-xerror", "-i", "master.m3u8", "-map", "0", "-f", "framecrc", "-"]
    run = subprocess.run(command, cwd=out, capture_output=True, text=True, check=True)
    videos = re.findall(r"#media_type (\d+): video", run.stdout)
    assert run.stderr == "" and videos
    assert [len(re.findall(rf"(?m)^{number},", run.stdout)) for number in videos] == [frames] * len(variants(out))


def test_rungs_rise_and_state_true_scores_and_bitrates(built, title):
    out, ladder = built
    rungs = ladder["rungs"]
    assert ladder == json.loads((out / "ladder.json").read_text()) and len(rungs) >= 4
    assert (np.diff([r["jld"] for r in rungs]) < 0).all() and (np.diff([r["bitrate_kbps"] for r in rungs]) > 0).all()
    assert max(rung["height"] for rung in rungs) == 360 and rungs[-1]["jld"] < 0.04
    for rung in rungs:
        assert rung["ci95"][0] <= jldvideo.score(title, out / rung["file"]).jld <= rung["ci95"][1]
        assert rung["bitrate_kbps"] == pytest.approx(
            sum(size for _, size, _ in packets(out / rung["file"])) * 8 / 8000, rel=1e-3
        )
        assert [time_s for time_s, _, key in packets(out / rung["file"]) if key] == [0, 2, 4, 6]


@pytest.mark.parametrize("metric", ["jld", "vmaf"])
def test_the_saving_against_apples_ladder_is_a_bd_rate(built, metric):
    apple, sign = built[1]["apple"], -1 if metric == "jld" else 1
    sides = [
        np.array(sorted((r["bitrate_kbps"], sign * r[metric]) for r in rungs)).T
        for rungs in (apple["rungs"], built[1]["rungs"])
    ]
    change = bjontegaard.bd_rate(*sides[0], *sides[1], method="pchip", require_matching_points=False, min_overlap=0)
    assert apple["saving"][metric] == pytest.approx(-change / 100, abs=1e-4)
    assert [r["height"] for r in apple["rungs"]][:2] == [234, 360]
    assert [r["bitrate_kbps"] for r in apple["rungs"]][:2] == pytest.approx([145, 365], rel=0.25)


def test_the_playlists_play_and_declare_true_bandwidths(built):
    out, ladder = built

    def bitrates(playlist):
        segments = re.findall(r"#EXTINF:([\d.]+),\n(.+)", (out / playlist).read_text())
        seconds, bits = np.array(
            [(float(length), (out / "hls" / name).stat().st_size * 8) for length, name in segments]
        ).T
        return np.array([(bits / seconds)[seconds >= 3].max(), bits.sum() / seconds.sum()])

    assert len(variants(out)) == len(ladder["rungs"])
    for peak, average, playlist in variants(out):
        assert [int(peak), int(average)] == pytest.approx(bitrates(playlist) + bitrates("hls/audio.m3u8"), rel=0.1)
    assert_plays(out, 96)


def test_the_audio_stays_in_step(built):
    with av.open(f"file:{built[0]}/master.m3u8") as container:
        frames = list(container.decode(video=0, audio=0))
    first_picture_s = min(frame.time for frame in frames if isinstance(frame, av.VideoFrame))
    tone = next(
        frame for frame in frames if isinstance(frame, av.AudioFrame) and np.abs(frame.to_ndarray()).max() > 0.3
    )
    assert tone.time - first_picture_s == pytest.approx(1, abs=0.03)


def test_the_report(built, visit):
    page = visit(built[0] / "report.html", 380)
    assert page.locator("tbody tr").count() == len(built[1]["rungs"]) and page.locator(".js-plotly-plot").count() == 2
    assert "100% 'title'.mkv" in page.inner_text("h1")


def test_a_second_run_encodes_nothing_and_plans_equal_commands(built, title, tmp_path):
    out, ladder = built
    (plan,) = json_lines(cli("ladder", title, "--out", out, "--json", "--plan", *QUICK))
    assert plan["encodes"] == 0 and [r["crf"] for r in plan["rungs"]] == [r["crf"] for r in ladder["rungs"]]
    words = shlex.split(plan["rungs"][0]["command"])
    subprocess.run([FFMPEG, "-v", "error", *words[1:]], cwd=tmp_path, check=True)
    assert jldvideo.score(title, tmp_path / words[-1]).jld == pytest.approx(ladder["rungs"][0]["jld"], rel=0.04)


def test_picking_among_renditions_made_elsewhere(built, title, tmp_path):
    files = [built[0] / rung["file"] for rung in built[1]["rungs"]]
    wasteful = filtered(title, "scale=256:144", tmp_path / "wasteful.mp4", "-crf 4")
    (ladder,) = json_lines(cli("ladder", title, *files, wasteful, "--out", tmp_path / "out", "--rungs", 3, "--json"))
    assert len(ladder["rungs"]) == 3 and all(
        (tmp_path / "out" / rung["file"]).resolve() in files for rung in ladder["rungs"]
    )


def test_a_killed_run_resumes(built, title, tmp_path):
    command = ["ladder", title, "--out", tmp_path, "--json", *QUICK]
    with subprocess.Popen([*COMMAND, *command]) as process:
        # The four opening probes are on record once a fifth encode is made.
        while len(list(tmp_path.glob(".probes/[0-9a-f]*.mp4"))) < 5:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    (ladder,) = json_lines(cli(*command))
    # x264 itself varies a little from run to run.
    for rung, expected in zip(ladder["rungs"], built[1]["rungs"], strict=True):
        assert (rung["file"], rung["jld"]) == (expected["file"], pytest.approx(expected["jld"], rel=0.02))
    assert ladder["encodes"] <= built[1]["encodes"] - 4 and not list(tmp_path.rglob(".part-*"))


def test_a_users_file_is_never_replaced(source, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    run = cli("ladder", source, "--out", tmp_path)
    assert run.returncode == 2 and "report.html" in run.stderr and (tmp_path / "report.html").read_text() == "mine"


PQ = "format=yuv420p10le,setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"


@pytest.mark.parametrize(
    ("steps", "options", "frames", "layout"),
    [
        ("trim=end_frame=25,transpose", ("--metric", "vmaf"), 25, "yuv420p"),
        ("trim=end_frame=25,format=yuv444p,scale=255:143,setsar=1", ("--codec", "vp9", "--preset", "8"), 25, "yuv420p"),
        (f"trim=end_frame=60,{PQ}", ("--codec", "x265", "--preset", "ultrafast"), 60, "yuv420p10le"),
        (
            "trim=end_frame=1,loop=59:1",
            ("--codec", "svt-av1", "--preset", "11", "--codec-option", "svtav1-params=tune=0"),
            60,
            "yuv420p",
        ),
        ("trim=end_frame=1", (), 1, "yuv420p"),
    ],
    ids=["portrait", "odd-sized", "ten-bit", "still", "one-frame"],
)
def test_awkward_sources_and_other_codecs(steps, options, frames, layout, source, tmp_path):
    awkward = filtered(source, steps, tmp_path / "source.mkv", LOSSLESS)
    run = cli("ladder", awkward, "--out", tmp_path / "out", "--rungs", 2, "--json", *options)
    (ladder,) = json_lines(run)
    assert run.stderr == ""
    with av.open(awkward) as theirs, av.open(tmp_path / "out" / ladder["rungs"][-1]["file"]) as ours:
        before, after = (next(container.decode(video=0)) for container in (theirs, ours))
    assert (after.width, after.height, after.format.name) == (before.width // 2 * 2, before.height // 2 * 2, layout)
    assert all(getattr(after, tag) == getattr(before, tag) for tag in ("colorspace", "color_trc", "color_primaries"))
    for rung in ladder["rungs"]:
        assert [time_s for time_s, _, key in packets(tmp_path / "out" / rung["file"]) if key] == [0, 2][
            : 1 + (frames > 50)
        ]
    assert_plays(tmp_path / "out", frames)
    master = (tmp_path / "out/master.m3u8").read_text()
    assert f"RESOLUTION={after.width}x{after.height},FRAME-RATE=25.000" in master
    # Main 10, main tier, level 2, progressive frames only.
    assert ('VIDEO-RANGE=PQ,CODECS="hvc1.2.4.L60.90"' in master) == ("x265" in options)


def test_limits_on_bitrate_and_size(title, built):
    (plan,) = json_lines(
        cli("ladder", title, "--out", built[0], "--plan", "--json", "--max-kbps", 120, "--max-height", 234, *QUICK)
    )
    assert all(rung["bitrate_kbps"] <= 120 and rung["height"] <= 234 for rung in plan["rungs"])


def test_search_finds_the_cheapest_crf_and_writes_it(title, tmp_path):
    *probes, found = json_lines(cli("search", title, "--target", 0.08, "--json", "--out", tmp_path / "out.mp4", *QUICK))
    assert found["met"] and found["probes"] <= 5
    assert found["jld"] <= 0.08 < next(probe["jld"] for probe in probes if probe["crf"] == found["crf"] + 1)
    assert jldvideo.score(title, tmp_path / "out.mp4").jld == pytest.approx(found["jld"], rel=0.02)
    with av.open(tmp_path / "out.mp4") as container:
        assert len(container.streams.audio) == 1
    assert cli("search", title, "--target", 0.08, "--out", tmp_path / "out.mp4").returncode == 2


def test_search_says_when_the_target_cannot_be_met(source, tmp_path):
    run = cli("search", source, "--target", 0.01, "--height", 72, "--out", tmp_path / "out.mp4", *QUICK)
    assert run.returncode == 1 and "cannot be met" in run.stderr and not list(tmp_path.glob("*.mp4"))


def test_the_worst_seconds_ask_for_more_bits(source, tmp_path):
    uneven = filtered(source, "gblur=3:enable='lt(n,50)'", tmp_path / "uneven.mp4")
    mean, worst = (
        json_lines(cli("search", uneven, "--target", 0.05, "--json", *QUICK, *more))[-1]
        for more in ((), ("--percentile", 100))
    )
    assert worst["crf"] < mean["crf"] and worst["jld"] < worst["value"] <= 0.05


def test_a_long_title_is_searched_on_stretches_and_verified_whole(long_source, tmp_path):
    slow = ffmpeg(long_source, "-c copy", tmp_path / "slow.mp4", before="-itsscale 5")
    *lines, found = json_lines(
        cli("search", slow, "--target", 0.1, "--tolerance", "5%", "--json", "--out", tmp_path / "out.mkv", *QUICK)
    )
    estimate = next(line for line in lines if line["type"] == "probe" and abs(line["crf"] - found["crf"]) <= 1)
    assert lines[-1]["type"] == "verify" and found["jld"] <= 0.1 and len(packets(tmp_path / "out.mkv")) == 1500
    assert estimate["size_bytes"] == pytest.approx((tmp_path / "out.mkv").stat().st_size, rel=0.25)
