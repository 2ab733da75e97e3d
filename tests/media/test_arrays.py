"""Frames in memory get the right score, or a refusal that names the option that settles it."""

import numpy as np
import pytest

import jldvideo
from examples.make import scene
from jldvideo import JldError

QUICK = {"variant": "lin", "exact": True}


@pytest.fixture(scope="module")
def pair():
    clean = np.stack(list(scene(4, 160, 120)))
    return clean, (clean + np.random.default_rng(0).normal(0, 6, clean.shape)).clip(0, 255).astype(np.uint8)


def test_a_generator_may_reuse_its_buffer(pair):
    def recycled(frames):
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    distorted = np.concatenate([pair[1][:3], pair[0][3:]])  # The last frames are equal.
    expected = jldvideo.score(pair[0], distorted, **QUICK).jld
    assert jldvideo.score(recycled(pair[0]), recycled(distorted), **QUICK).jld == expected > 0


@pytest.mark.parametrize(
    ("convert", "values", "hint"),
    [
        (lambda frames: np.rint(frames * (1023 / 255)).astype(np.uint16), "0:1023", "values=0:1023"),
        (lambda frames: frames.astype(np.uint16), "0:255", "values=0:255"),
        (lambda frames: frames / 255 - 0.5, "-0.5:0.5", "values="),
        (lambda frames: frames / 127.5 - 1, "-1:1", "values="),
    ],
)
def test_values_on_another_scale(convert, values, hint, pair):
    with pytest.raises(JldError, match=f"<reference>.*ref_as='{hint}"):
        jldvideo.score(*map(convert, pair), **QUICK)
    told = jldvideo.score(*map(convert, pair), ref_as=f"values={values}", dist_as=f"values={values}", **QUICK)
    assert told.jld == pytest.approx(jldvideo.score(*pair, **QUICK).jld, rel=0.005)


def test_sixteen_bits_may_open_on_black(pair):
    deep = pair[0].astype(np.uint16) * 257
    deep[0] //= 100
    assert jldvideo.score(deep, deep, **QUICK).jld == 0


def test_four_planes_are_a_clip_or_a_picture(pair):
    grey = [frames[..., 1] for frames in pair]
    with pytest.raises(JldError, match="axes=thw"):
        jldvideo.score(*grey, **QUICK)
    clip = jldvideo.score(*grey, ref_as="axes=thw", dist_as="axes=thw", **QUICK)
    assert (clip.frames, clip.jld) == (4, jldvideo.score(*map(list, grey), **QUICK).jld)
    opaque = [np.dstack([frames[0], np.full((120, 160), 255, np.uint8)]).transpose(2, 0, 1) for frames in pair]
    assert jldvideo.score(*opaque, **QUICK).jld == jldvideo.score(pair[0][0], pair[1][0], **QUICK).jld


def test_a_display_may_be_a_tuple(pair):
    assert jldvideo.score(*pair, display=(320, 240), **QUICK).provenance["display"] == [320, 240]
