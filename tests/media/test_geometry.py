import pytest

import jldvideo
from jldvideo import JldError
from tests.support import LOSSLESS, ffmpeg, filtered


@pytest.mark.parametrize(
    "flags",
    [
        "-display_rotation 90",
        "-display_rotation 180",
        "-display_rotation 270",
        "-display_hflip",
        "-display_vflip",
        "-display_rotation 90 -display_hflip",
        "-display_rotation 90 -display_vflip",
    ],
)
def test_a_display_matrix_turns_the_picture_as_ffmpeg_does(flags, source, tmp_path):
    tagged = ffmpeg(source, "-c copy", tmp_path / "tagged.mp4", before=flags)
    assert jldvideo.score(tagged, ffmpeg(tagged, LOSSLESS, tmp_path / "baked.mp4")).jld == 0


def test_a_false_rotation_can_be_overridden(source, tmp_path):
    tagged = ffmpeg(source, "-c copy", tmp_path / "tagged.mp4", before="-display_rotation 90")
    with pytest.raises(JldError, match="rotation"):
        jldvideo.score(source, tagged)
    result = jldvideo.score(source, tagged, dist_as="rotation=0")
    assert result.jld == 0 and result.provenance["distorted"]["overrides"] == {"rotation": "0"}


@pytest.mark.parametrize(
    "pad",
    [
        "256:192:0:24",
        "320:144:32:0",
        "256:146:0:0",
        "256:160:0:0:green",
        "272:160:0:0:gray",
        "256:200:0:10",
        "384:216:64:36",
    ],
)
def test_bars_and_padding_on_either_side_are_cropped(pad, source, tmp_path):
    padded = filtered(source, f"pad={pad}", tmp_path / "padded.mp4")
    for pair in ((source, padded), (padded, source)):
        result = jldvideo.score(*pair)
        assert result.jld == 0 and result.provenance["display"] == [256, 144]
        assert any("cropped" in note for note in result.notes)


def test_bars_around_a_smaller_lossy_encode_that_fades_in(source, tmp_path):
    faded = filtered(source, "fade=in:10:10", tmp_path / "faded.mp4")
    plain = filtered(faded, "scale=192:108", tmp_path / "plain.mp4", "-crf 20")
    boxed = filtered(faded, "scale=192:108,pad=192:144:0:18", tmp_path / "boxed.mp4", "-crf 20")
    assert jldvideo.score(faded, boxed).jld == pytest.approx(jldvideo.score(faded, plain).jld, rel=0.1)


def test_another_shape_is_never_stretched(source, tmp_path):
    squeezed = filtered(source, "scale=160:144,setsar=1", tmp_path / "squeezed.mp4")
    with pytest.raises(JldError, match=r"160x144.*256x144"):
        jldvideo.score(source, squeezed)
    anamorphic = filtered(source, "scale=160:144,setsar=8/5", tmp_path / "anamorphic.mp4")
    assert jldvideo.score(source, squeezed, dist_as="sar=8:5").jld == jldvideo.score(source, anamorphic).jld


@pytest.mark.parametrize("size", ["128:72", "170:96", "384:216"])
def test_scaling_is_ffmpegs_bicubic(size, source, tmp_path):
    other = filtered(source, f"scale={size}", tmp_path / "other.mp4")
    back = filtered(
        other, "format=yuv420p10le,scale=256:144:flags=bicubic+accurate_rnd,setsar=1", tmp_path / "back.mp4"
    )
    ours = jldvideo.score(source, other, exact=True).jld
    assert jldvideo.score(back, other).jld < 0.012
    assert ours == pytest.approx(jldvideo.score(source, back, exact=True).jld, abs=0.004)


def test_display_scales_both(source, encode):
    result = jldvideo.score(source, encode, display="360p")
    assert result.provenance["display"] == [640, 360]
    assert jldvideo.score(source, source, display="360p").jld == 0


def test_a_size_change_in_mid_stream(source, tmp_path):
    first = filtered(source, "trim=end_frame=40", tmp_path / "first.ts")
    second = filtered(source, "trim=start_frame=40,scale=128:72", tmp_path / "second.ts")
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    result = jldvideo.score(source, tmp_path / "joined.ts", exact=True)
    small = jldvideo.score(source, filtered(source, "scale=128:72", tmp_path / "small.mp4"), exact=True)
    assert result.timeline.metrics["jld"] == pytest.approx([0] * 40 + small.timeline.metrics["jld"][40:].tolist())
    assert any("changes size" in note for note in result.notes)


def test_an_odd_size(source, tmp_path):
    odd = filtered(source, "crop=255:143:0:0:exact=1", tmp_path / "odd.mkv", "-c:v ffv1")
    assert jldvideo.score(odd, source).jld == 0
    assert jldvideo.score(odd, filtered(odd, "scale=254:142", tmp_path / "even.mp4")).jld < 0.05


@pytest.mark.parametrize("scan", ["tff", "bff"])
@pytest.mark.parametrize(("mode", "frames"), [("send_field", 120), ("send_frame", 60)])
def test_interlaced_against_progressive(scan, mode, frames, source60, tmp_path):
    fields = filtered(source60, f"interlace={scan}:lowpass=off", tmp_path / "fields.mkv", f"-flags +ildct {LOSSLESS}")
    result = jldvideo.score(fields, filtered(fields, f"bwdif={mode}", tmp_path / "smooth.mp4"))
    assert (result.jld, result.frames) == (0, frames)
    assert any("bwdif" in note for note in result.notes)


def test_combing_that_lost_its_flag_is_not_deinterlaced(source60, tmp_path):
    fields = filtered(source60, "interlace=lowpass=off", tmp_path / "fields.mkv", f"-flags +ildct {LOSSLESS}")
    assert jldvideo.score(fields, filtered(fields, "setfield=prog", tmp_path / "combed.mp4")).jld == 0
