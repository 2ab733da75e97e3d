import numpy as np
import pytest

import jldvideo
from tests.sampling.bursts import Title
from tests.support import CLIPS, ffmpeg, filtered

BURST = "pixelize=32:32:enable='between(t,{},{})'"


def test_a_burst_in_real_footage_is_found_and_measured(tmp_path):
    named, ratio, _, steps = Title(tmp_path, 18, CLIPS[4:6]).trial(3)
    assert named and ratio == pytest.approx(1, abs=0.15), steps


@pytest.fixture(scope="module")
def small(source, media):
    return filtered(source, "scale=128:72", media / "small-source.mp4")


@pytest.mark.parametrize(("first_s", "last_s"), [(0, 0.3), (1.3, 1.7), (2.9, 3.2)])
def test_the_worst_second_is_that_of_the_frames_scores(first_s, last_s, small, tmp_path):
    encode = filtered(small, BURST.format(first_s, last_s), tmp_path / "encode.mp4", "-crf 20")
    exact, sampled = jldvideo.score(small, encode, exact=True), jldvideo.score(small, encode, tolerance=0.05)
    seconds = np.convolve(exact.timeline.jld**2, np.ones(25) / 25, "valid") ** 0.5
    assert (exact.worst_second.time, exact.worst_second.jld) == pytest.approx((seconds.argmax() / 25, seconds.max()))
    assert not sampled.exact and sampled.worst_second.jld == pytest.approx(seconds.max(), rel=0.1)
    assert last_s - 1.05 <= sampled.worst_second.time <= first_s + 0.05


def test_the_interval_holds_where_a_second_has_few_tiles(flaws):
    pair = flaws / "hills/source.mp4", flaws / "hills/plain.mp4"
    exact = jldvideo.score(*pair, exact=True, precision="float32")  # As a sample is scored.
    seconds = np.convolve(exact.timeline.jld**2, np.ones(6) / 6, "valid") ** 0.5
    for seed in range(3):
        result = jldvideo.score(*pair, tolerance=0.1, seed=seed)
        low, high = result.worst_second.ci95
        assert not result.exact and low - 1e-5 <= seconds[round(6 * result.worst_second.time)] <= high + 1e-5


def test_damage_that_the_prescreen_underrates_is_followed_to_its_worst(source, tmp_path):
    encode = filtered(source, "hue=h=60:enable='between(t,1.7,2.7)'", tmp_path / "encode.mp4", "-crf 20")
    assert jldvideo.score(source, encode, tolerance=0.1).worst_second.time == pytest.approx(1.7, abs=0.1)


def test_a_stall_is_the_worst_second_though_no_frame_is_damaged(source, tmp_path):
    encode = filtered(source, "select='not(between(n,41,52))'", tmp_path / "stall.mp4", "-fps_mode passthrough -crf 14")
    result = jldvideo.score(source, encode, tolerance=0.05)
    assert 1.1 <= result.worst_second.time <= 1.65 and result.worst_second.jld > 1.5 * result.jld


def test_a_burst_late_in_a_long_title_is_found_and_a_skim_claims_no_worst_second(long_source, long_encode, tmp_path):
    encode = filtered(long_encode, BURST.format(47.2, 47.5), tmp_path / "encode.mp4")
    result = jldvideo.score(long_source, encode, tolerance=0.05)
    low, high = result.worst_second.ci95
    assert 46.4 <= result.worst_second.time <= 47.25 and 1.5 * result.jld < low and high - low < 0.22 * low
    assert jldvideo.score(long_source, long_encode, skim=True).worst_second is None


def test_a_short_clip_is_its_own_worst_second_and_a_copy_has_none_worse_than_zero(source, tmp_path):
    short = filtered(source, "trim=end_frame=20", tmp_path / "short.mp4")
    result = jldvideo.score(short, ffmpeg(short, "-crf 30", tmp_path / "encode.mp4"), tolerance=0.05)
    assert (result.worst_second.time, result.worst_second.jld) == (0, result.jld)
    assert jldvideo.score(source, source, tolerance=0.05).worst_second.ci95 == (0, 0)
