import av
import numpy as np
import pytest
import torch

import jldvideo
from jldvideo import JldError
from jldvideo.backends.with_numpy import NumpyBackend
from jldvideo.cores import ordinary_priority
from jldvideo.media.picture.thumbnail import Shrinker
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.scoring.cut import Region, cut
from jldvideo.scoring.render import render
from tests.media.support import QUICK, UNTAGGED
from tests.support import ffmpeg, filtered, rgb_frames

FFV1 = "-frames:v 10 -c:v ffv1"
AS_PQ = "format=yuv420p10le,setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"


def rendered(path, region=None, copy=False):
    view = View.of(open_source(path))
    region = region or Region(view.size, 1, (0, view.size[1]), (0, view.size[0]))
    return render(NumpyBackend(), [cut(view.first_picture(), region, copy=copy)])[0].transpose(1, 2, 0)


@pytest.mark.parametrize("matrix", ["709", "170m", "2020_ncl"])
@pytest.mark.parametrize("levels", ["limited", "full"])
@pytest.mark.parametrize("layout", ["yuv444p", "yuv444p10le", "yuv444p16le"])
def test_rgb_equals_zimgs(matrix, levels, layout, brief, tmp_path):
    path = filtered(
        brief, f"zscale=matrix={matrix}:range={levels},format={layout}", tmp_path / "a.mkv", "-frames:v 1 -c:v ffv1"
    )
    assert np.abs(rendered(path) - rgb_frames(path, 256, 144)[0]).max() < 2e-5


@pytest.mark.parametrize(
    "layout",
    ["yuv420p12le", "yuv422p", "yuv411p", "yuv440p", "yuva420p", "nv12", "p010le", "uyvy422", "yuv420p10be",
     "yuv444p16le", "rgb24", "bgra", "gbrp10le", "rgb48be", "0rgb", "gbrpf32le"],
)  # fmt: skip
def test_other_layouts_show_the_same_picture(layout, brief, tmp_path):
    steps = f"scale=flags=accurate_rnd+full_chroma_int,format={layout}"
    raw = filtered(brief, steps, tmp_path / "a.yuv", "-frames:v 10 -f rawvideo")
    result = jldvideo.score(brief, raw, size="256x144", pix_fmt=layout, rate=25, **QUICK)
    assert result.frames == 10 and result.jld < 0.025


def test_grey_is_read_at_full_range(source, tmp_path):
    grey = filtered(source, "format=gray", tmp_path / "grey.png", "-frames:v 1")
    for layout in ("rgb24", "gray16be", "ya8"):
        assert jldvideo.score(grey, ffmpeg(grey, f"-pix_fmt {layout}", tmp_path / f"{layout}.png")).jld < 1e-5


@pytest.mark.parametrize("siting", ["left", "center"])
def test_chroma_siting_is_found_from_the_pictures(siting, source, tmp_path):
    full = filtered(source, "scale=128:72,format=yuv444p10le", tmp_path / "444.mkv", FFV1)
    steps = f"zscale=chromal={siting}:filter=bicubic,format=yuv420p10le"
    result = jldvideo.score(full, filtered(full, steps, tmp_path / "420.mkv", FFV1), **QUICK)
    assert bool(result.provenance["distorted"]["chroma_shift"]) == (siting == "left")
    assert result.jld < 0.015


def test_more_bits_of_the_same_values_score_zero(brief, tmp_path):
    assert jldvideo.score(brief, filtered(brief, "format=yuv420p10le", tmp_path / "ten.mp4"), **QUICK).jld == 0


def test_thumbnails_do_not_depend_on_the_depth(brief, tmp_path):
    deep = filtered(brief, "format=yuv420p16le", tmp_path / "deep.mkv", FFV1)
    for size in ((128, 72), (16, 9)):
        chroma = [Shrinker(size).chroma(View.of(open_source(path)).first_picture()) for path in (brief, deep)]
        assert chroma[0] == pytest.approx(chroma[1], abs=1e-4)


def test_the_low_bits_count(brief, tmp_path):
    nudged = filtered(brief, "format=yuv420p10le,lutyuv=y=val+1", tmp_path / "nudged.mp4")
    assert 0 < jldvideo.score(brief, nudged, **QUICK).jld < 0.01


def test_an_untagged_file_takes_the_others_tags(brief, tmp_path):
    untagged = filtered(brief, UNTAGGED, tmp_path / "untagged.mp4")
    assert jldvideo.score(brief, untagged, **QUICK).jld == 0
    result = jldvideo.score(untagged, brief, **QUICK)
    assert result.jld == 0 and any("no matrix tag" in note for note in result.notes)


def test_a_false_tag_counts_until_it_is_overridden(brief, tmp_path):
    false = filtered(brief, "setparams=range=pc", tmp_path / "false.mp4")
    assert jldvideo.score(brief, false, **QUICK).jld > 0.03
    for spelling in ("range=limited", "color_range: TV"):
        result = jldvideo.score(brief, false, dist_as=spelling, **QUICK)
        assert result.jld == 0 and any("range=limited" in note for note in result.notes)


def test_hdr_has_its_own_scale_and_meets_only_its_like(brief, tmp_path):
    pq = filtered(brief, AS_PQ, tmp_path / "pq.mp4")
    hlg = filtered(brief, AS_PQ.replace("smpte2084", "arib-std-b67"), tmp_path / "hlg.mp4")
    result = jldvideo.score(pq, ffmpeg(pq, "-crf 30", tmp_path / "encode.mp4"), **QUICK)
    assert result.jld > 0 and result.scale == "dinov2-pyramid-pq-v2"
    for other in (brief, hlg):
        with pytest.raises(JldError, match="cannot be compared"):
            jldvideo.score(pq, other, **QUICK)


def test_film_grain_can_be_switched_off(brief, tmp_path):
    noisy = filtered(brief, "noise=alls=20:allf=t", tmp_path / "noisy.mp4")
    grainy = tmp_path / "grainy.mkv"
    with ordinary_priority(), av.open(noisy) as reader, av.open(grainy, "w") as writer:
        stream = writer.add_stream(
            "libsvtav1", 25, {"svtav1-params": "film-grain=40:film-grain-denoise=1", "preset": "10"}
        )
        stream.codec_context.width, stream.codec_context.height = 256, 144
        for frame in [*reader.decode(video=0), None]:
            writer.mux(stream.encode(frame))
    on, off = (jldvideo.score(brief, grainy, film_grain=grain, **QUICK) for grain in (True, False))
    assert off.jld < on.jld and off.provenance["film_grain"] is False


@pytest.mark.parametrize("size", [(256, 144), (400, 225), (150, 84)])
@pytest.mark.parametrize("reduction", [1, 2, 4])
def test_a_tile_equals_that_part_of_the_whole(size, reduction, brief, tmp_path):
    brief = filtered(brief, "eq=contrast=0.5:saturation=0.5", tmp_path / "unclipped.mkv", FFV1)
    width, height = size[0] // reduction, size[1] // reduction
    full = torch.from_numpy(rendered(brief, Region(size, 1, (0, size[1]), (0, size[0])))).permute(2, 0, 1)
    whole = torch.nn.functional.avg_pool2d(full, reduction).permute(1, 2, 0).numpy()
    tile = rendered(brief, Region(size, reduction, (-6, 14), (width - 14, width + 6)), copy=True)
    assert np.abs(tile - np.pad(whole[:height], ((6, 6), (6, 6), (0, 0)), "reflect")[:20, -20:]).max() < 1e-5
