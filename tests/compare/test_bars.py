"""Bars on both files change nothing, and hide nothing."""

import numpy as np
import pytest

import jldvideo
from tests.support import RETIME, filtered

PAD = "pad=320:192:32:24"


def pair(source, encode, folder, before, after="null"):
    steps = f"trim=end_frame=16,{before}"
    return filtered(source, steps, folder / "a.mp4"), filtered(encode, f"{steps},{after}", folder / "b.mp4")


@pytest.mark.parametrize("variant", ["pyramid", "lin"])
@pytest.mark.parametrize(
    ("opening", "pad"), [("null", PAD), ("null", "pad=256:200:0:10"), ("fade=in:3:6", "pad=400:144:72:0")]
)
def test_the_score_is_that_of_the_picture_between_them(variant, opening, pad, source, encode, tmp_path):
    plain = jldvideo.score(*pair(source, encode, tmp_path, opening), exact=True, variant=variant)
    boxed = jldvideo.score(*pair(source, encode, tmp_path, f"{opening},{pad}"), exact=True, variant=variant)
    assert boxed.jld == pytest.approx(plain.jld, rel=0.02) and boxed.provenance["passes"] == 1
    assert any("bars around a picture of 256x144" in note for note in boxed.notes)
    assert np.subtract(boxed.worst[0].box, plain.worst[0].box).tolist() == [*map(int, pad.split(":")[2:]), 0, 0]


def test_damage_in_the_bars_counts_and_buys_nothing(source, encode, tmp_path):
    clean = jldvideo.score(*pair(source, encode, tmp_path, PAD), exact=True)
    speck = jldvideo.score(
        *pair(source, encode, tmp_path, PAD, "drawbox=0:0:8:4:gray:fill:enable='eq(n,9)'"), exact=True
    )
    logo = jldvideo.score(*pair(source, encode, tmp_path, PAD, "drawbox=0:0:100:20:white:fill"), exact=True)
    assert 0.9 * clean.jld < speck.jld < 1.15 * clean.jld < logo.jld and "differ there" in " ".join(logo.notes)


def test_a_picture_that_later_fills_the_frame_has_no_bars(source, encode, tmp_path):
    bars = "drawbox=0:0:256:24:black:fill:enable='lt(n,14)',drawbox=0:120:256:24:black:fill:enable='lt(n,14)'"
    result = jldvideo.score(*pair(source, encode, tmp_path, bars), tolerance=0.2)
    assert result.provenance["picture"] == [0, 0, 256, 144]


def test_bars_that_first_show_near_the_end(source, encode, tmp_path):
    result = jldvideo.score(*pair(source, encode, tmp_path, f"fade=in:13:1,{PAD}"), tolerance=0.2)
    assert result.provenance["picture"] == [32, 24, 256, 144]


@pytest.mark.parametrize("steps", ["scale=48:28,pad=256:144:100:60", "vignette=1.5,vignette=1.5,vignette=1.5"])
def test_a_logo_on_black_or_a_dark_picture_has_none(steps, source, encode, tmp_path):
    result = jldvideo.score(*pair(source, encode, tmp_path, f"{steps},{RETIME}"), tolerance=0.2)
    assert result.provenance["picture"] == [0, 0, 256, 144]
