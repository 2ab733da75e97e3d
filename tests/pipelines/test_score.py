from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import jldvideo
from jldvideo import JldError
from tests.support import LOSSLESS, RETIME, ROOT, ffmpeg, filtered


@pytest.fixture(scope="module")
def long_result(long_source, long_encode):
    return jldvideo.score(long_source, long_encode, tolerance=0.04)


def test_a_long_title_needs_a_small_share_of_its_tiles(long_result):
    assert long_result.tiles < 3000 and long_result.ci95[1] <= 1.04 * long_result.jld


def test_a_seed_fixes_the_sample(source, encode):
    first, again, other = (jldvideo.score(source, encode, seed=seed, tolerance=0.04) for seed in (1, 1, 2))
    assert first == again and first.jld != other.jld


def test_a_tighter_tolerance_is_met():
    result = jldvideo.score(ROOT / "examples/reference.mp4", ROOT / "examples/encode.mp4", tolerance=0.01)
    assert 0.99 * result.jld <= result.ci95[0] < result.ci95[1] <= 1.01 * result.jld


def test_renditions_score_as_they_do_alone(source, encode, tmp_path):
    source, encode = (filtered(path, "trim=end_frame=40", tmp_path / path.name) for path in (source, encode))
    others = [
        encode,
        filtered(source, "scale=128:72", tmp_path / "half.mp4"),
        filtered(encode, "pad=256:200:0:28", tmp_path / "bars.mp4"),
    ]
    others.append(filtered(encode, f"trim=start_frame=2,{RETIME}", tmp_path / "late.mp4"))
    together = [result.jld for result in jldvideo.score_renditions(source, others, tolerance=0.1)]
    assert together == pytest.approx([jldvideo.score(source, other, tolerance=0.1).jld for other in others], rel=1e-3)


def test_one_bad_block_in_a_long_title_is_found_and_counted_exactly(long_source, tmp_path):
    damaged = filtered(long_source, "drawbox=150:60:24:24:white:fill:enable='eq(n,777)'", tmp_path / "block.mp4")
    result = jldvideo.score(long_source, damaged)
    left, top, width, height = result.worst[0].box
    assert result.worst[0].frame == 777 and left <= 150 < left + width and top <= 60 < top + height
    steps = f"select='between(n,762,792)',{RETIME}"
    around = [filtered(path, steps, tmp_path / f"around-{path.name}") for path in (long_source, damaged)]
    assert result.jld == pytest.approx(jldvideo.score(*around, exact=True).jld * (31 / 1500) ** 0.5, rel=0.01)


def assert_skims_to(whole, *pair):
    skimmed = jldvideo.score(*pair, skim=True, tolerance=0.1)
    assert skimmed.provenance["sampling"] == "skim" and skimmed.frames < 300
    assert any("go unnoticed" in note for note in skimmed.notes)
    assert skimmed.jld == pytest.approx(whole.jld, rel=0.12)
    return skimmed


def test_skimming_sees_the_right_frames(long_source, long_encode, long_result):
    assert_skims_to(long_result, long_source, long_encode)


def test_skimming_sees_the_right_frames_in_open_gops(long_source, tmp_path):
    encode = ffmpeg(long_source, "-crf 28 -preset veryfast -g 48 -x264-params open-gop=1", tmp_path / "a.ts")
    assert_skims_to(jldvideo.score(long_source, encode, tolerance=0.1), long_source, encode)


def test_skimming_at_half_the_rate_sees_the_right_frames_lost_motion_and_flicker(long_source, tmp_path):
    steps = "framestep=2,lutyuv=y=val+4:enable='mod(n,2)'"
    encode = filtered(long_source, steps, tmp_path / "a.mkv", "-crf 28 -preset veryfast -g 30 -r 12.5")
    whole = jldvideo.score(long_source, encode, tolerance=0.1)
    assert min(whole.parts.lost_motion, whole.parts.flicker) > 0.04
    assert vars(assert_skims_to(whole, long_source, encode).parts) == pytest.approx(vars(whole.parts), rel=0.15)


def test_skimming_a_slipped_encode_reads_it_all(long_source, tmp_path):
    reference = filtered(long_source, "trim=end_frame=700", tmp_path / "reference.mp4", f"-g 50 {LOSSLESS}")
    slipped = filtered(
        reference, f"select='not(eq(n,470))',{RETIME}", tmp_path / "slip.mp4", "-crf 28 -g 30 -preset veryfast"
    )
    result = jldvideo.score(reference, slipped, skim=True, tolerance=0.1)
    assert result.alignment.dropped == [470] and "do not confirm" in result.notes[0]


def test_skimming_a_short_clip_reads_it_all(source, encode):
    assert jldvideo.score(source, encode, skim=True, tolerance=0.2).frames == 80


def test_the_callers_torch_settings_stay(source, encode):
    def settings():
        with ThreadPoolExecutor(1) as fresh:  # New threads start from a setting of their own.
            return torch.get_num_threads(), fresh.submit(torch.get_num_threads).result(), torch.is_grad_enabled()

    usual = torch.get_num_threads()
    torch.set_num_threads(5)
    try:
        jldvideo.score(source, encode, variant="fast", tolerance=0.5, threads=2)
        assert settings() == (5, 5, True)
    finally:
        torch.set_num_threads(usual)


@pytest.mark.parametrize(
    "options",
    [{"exact": True, "skim": True}, {"tolerance": 2}, {"variant": "tubelet"}, {"display": "huge"}, {"device": "tpu"},
     {"dist_as": "matrix=p3"}, {"ref_as": "colour"}, {"vmaf_models": "v9"}, {"seed": -1}, {"rate": "1e999"}],
)  # fmt: skip
def test_bad_options(options, source):
    with pytest.raises(JldError):
        jldvideo.score(source, source, **options)


def test_whole_frame_variants_have_a_size_limit(source, tmp_path):
    with pytest.raises(JldError, match="4096x2176"):
        jldvideo.score(source, ffmpeg(source, "-c copy", tmp_path / "a.mkv"), variant="fast", display="8k")
