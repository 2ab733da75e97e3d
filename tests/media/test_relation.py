"""The common area and the colour coding, as the pictures show them. Most tests need no tiles."""

from contextlib import closing

import numpy as np
import pytest

import jldvideo
from jldvideo import JldError
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.media.relation.relate import relate
from jldvideo.media.relation.review import Misrelated, review
from jldvideo.media.relation.witnesses import Witnesses
from jldvideo.options import Matching
from tests.media.support import UNTAGGED, compared, noted, piped
from tests.support import LOSSLESS, RETIME, ffmpeg, filtered, real, rgb_frames

LOSSY = "-c:v libx264 -threads 1 -preset veryfast -crf 26"
TO_601, TO_FULL = "scale=in_color_matrix=bt709:out_color_matrix=bt601", "scale=out_range=pc"
ZOOM = "crop=240:136:10:2,scale=256:144,setsar=1"


def related(reference, encode):
    """The confirmed match of two files whose frames are in step."""
    match = relate(open_source(reference), open_source(encode, "distorted"))
    while True:
        witnesses = Witnesses()
        with closing(match.reference.pictures()) as theirs, closing(match.distorted.pictures()) as ours:
            for pair in zip(theirs, ours, strict=False):
                witnesses.add(*pair)
        try:
            return review(match, witnesses.kept, Matching())
        except Misrelated as better:
            match = better.match


def crops(match):
    return match.reference.crop, match.distorted.crop


def codings(match):
    return [f"{view.color.matrix} {view.color.range}" for view in match.views]


@pytest.mark.parametrize(
    ("steps", "theirs", "ours"),
    [
        ("crop=256:136", (0, 4, 256, 136), None),
        ("crop=256:142:0:2", (0, 2, 256, 142), None),
        ("crop=200:120:50:6", (50, 6, 200, 120), None),
        ("crop=82:144:20:0,scale=124:216", (20, 0, 82, 144), None),
        (ZOOM, (10, 2, 240, 136), None),
        ("crop=240:132:4:8,scale=160:132", (4, 8, 240, 132), None),
        ("scale=192:108,crop=180:102:6:0", (8, 0, 240, 136), None),
        ("crop=240:130:6:6,pad=270:150:20:10:white", (6, 6, 240, 130), (20, 10, 240, 130)),
        ("crop=256:108,pad=256:144:0:18", (0, 18, 256, 108), (0, 18, 256, 108)),
        ("scale=192:108,pad=256:144:32:18", None, (32, 18, 192, 108)),
        ("crop=256:136:0:8,drawbox=10:10:50:20:white:fill,gblur=sigma=2", (0, 8, 256, 136), None),
        ("crop=248:144:8:0,format=yuv420p10le", (8, 0, 248, 144), None),
    ],
)
def test_crops_and_pads_are_found_to_the_pixel(steps, theirs, ours, source, tmp_path):
    match = related(source, filtered(source, steps, tmp_path / "encode.mp4", LOSSY))
    assert crops(match) == (theirs, ours) and noted(match, "cropped") and not noted(match, "damage")


def test_a_crop_after_an_odd_scaling_is_trimmed_to_where_pixels_meet(source, tmp_path):
    match = related(source, filtered(source, "scale=218:122,crop=200:110:10:8", tmp_path / "encode.mp4", LOSSY))
    theirs, ours = (np.array(box or (0, 0, 200, 110)).reshape(2, 2).cumsum(0) for box in crops(match))
    assert np.abs(theirs - (ours + np.array([10, 8])) * [256 / 218, 144 / 122]).max() < 0.3
    assert np.diff(ours, axis=0).prod() > 0.85 * 200 * 110


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("crop=254:144:0:0,pad=256:144:2:0", "shifted, in pixels, 2 right"),
        ("crop=256:136:0:8,pad=256:144:0:0,scale=128:72", "8 up"),
        ("scale=160:90:flags=fast_bilinear", "stretched"),
        ("drawbox=0:100:256:44:black:fill", None),
        (f"lutyuv=u=val+8,{UNTAGGED}", "tinted, in colour"),
        (f"lutyuv=y=val-10,{UNTAGGED}", "tinted, in brightness"),
        (f"eq=contrast=1.16,{UNTAGGED}", "tinted"),
        (f"{TO_FULL},setparams=range=tv", "--dist-as range=full"),
        (f"{TO_601},setparams=colorspace=bt709", "--dist-as matrix=bt601"),
    ],
)
def test_damage_is_not_explained_away(steps, words, source, tmp_path):
    match = related(source, filtered(source, steps, tmp_path / "encode.mp4", LOSSY))
    assert crops(match) == (None, None) and codings(match) == ["bt709 limited"] * 2
    assert words is None or noted(match, words)


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [
        ("null", f"{TO_601},{UNTAGGED}", ["bt709 limited", "bt601 limited"]),
        (f"{TO_601},{UNTAGGED}", "null", ["bt601 limited", "bt709 limited"]),
        (UNTAGGED, f"{TO_601},{UNTAGGED}", ["bt709 limited", "bt601 limited"]),
        ("null", f"{TO_FULL},format=yuv420p10le,{UNTAGGED}", ["bt709 limited", "bt709 full"]),
        (TO_FULL, UNTAGGED, ["bt709 full", "bt709 limited"]),
        (f"{TO_FULL},format=yuv420p10le,{UNTAGGED}", "null", ["bt709 full", "bt709 limited"]),
        ("hue=s=0", f"hue=s=0,{UNTAGGED}", ["bt709 limited", "bt709 limited"]),
    ],
)
def test_the_pictures_decide_a_missing_tag(theirs, ours, expected, source, tmp_path):
    match = related(filtered(source, theirs, tmp_path / "a.mp4"), filtered(source, ours, tmp_path / "b.mp4", LOSSY))
    assert codings(match) == expected and noted(match, "tag and was read as") and not noted(match, "damage")


@pytest.mark.parametrize(
    ("size", "matrix"), [("1280:536", "bt709"), ("960:720", "bt709"), ("1024:576", "bt601"), ("720:578", "bt709")]
)
def test_an_untagged_file_alone_is_read_as_mpv_reads_it(size, matrix, source, tmp_path):
    path = filtered(source, f"scale={size}", tmp_path / "a.y4m", "-frames:v 1")
    assert View.of(open_source(path)).color.matrix == matrix


@pytest.mark.parametrize(
    "clip", ["bbb_720p.mp4", "dark_lights_1080p50.mov", "ferris_night_720p.mp4", "squirrel_720p.mp4"]
)
def test_plain_encodes_are_left_as_they_are(clip, tmp_path):
    reference = filtered(real(f"clips/{clip}"), "scale=640:360", tmp_path / "reference.mp4", f"-frames:v 24 {LOSSLESS}")
    for size, crf in (("640:360", 45), ("426:240", 18), ("416:240", 38), ("320:176", 45)):
        steps = f"scale={size},setsar=1,{UNTAGGED}"
        match = related(reference, filtered(reference, steps, tmp_path / f"{size[:3]}.mp4", f"{LOSSY} -crf {crf}"))
        assert crops(match) == (None, None) and len(set(codings(match))) == 1 and not match.revisions


@pytest.mark.parametrize(("bar", "steps"), [(2, "gblur=sigma=3"), (12, "lutyuv=y=val*0.7+40")])
def test_a_border_that_both_have_is_no_bar_in_one(bar, steps, brief, tmp_path):
    framed = filtered(brief, f"drawbox=0:0:iw:ih:black:{bar}", tmp_path / "framed.mp4")
    assert crops(related(framed, filtered(framed, steps, tmp_path / "encode.mp4"))) == (None, None)


def test_a_missing_pixel_aspect_is_the_other_files(brief, tmp_path):
    wide = filtered(brief, "scale=192:144,setsar=4/3", tmp_path / "wide.mp4")
    bare = filtered(wide, "setsar=0", tmp_path / "bare.mp4")
    for pair in ((wide, bare), (bare, wide), (brief, bare), (bare, brief)):
        match = related(*pair)
        assert match.size == (256, 144) and crops(match) == (None, None) and noted(match, "sar=4/3")


def test_a_sliver_of_the_picture_is_refused(source, tmp_path):
    with pytest.raises(JldError, match=r"a fifth|same content|different shapes"):
        compared(source, filtered(source, "crop=96:64:80:60", tmp_path / "sliver.mp4"))


@pytest.mark.parametrize(
    ("steps", "timing"),
    [
        ("crop=220:130:30:4", "trim=start_frame=30"),
        ("crop=220:130:30:4", "tpad=start=20"),
        (ZOOM, "trim=start_frame=30"),
        (ZOOM, "select='not(between(n,20,29))'"),
    ],
)
def test_a_crop_is_found_whatever_the_timing(steps, timing, source, tmp_path):
    encode = filtered(source, f"{timing},{RETIME},{steps}", tmp_path / "encode.mp4", LOSSY)
    found = compared(source, encode, overlap=True)
    assert found.match.reference.crop == ((10, 2, 240, 136) if steps == ZOOM else (30, 4, 220, 130))
    assert found.alignment.offset == {"tr": 30, "se": 0, "tp": -20}[timing[:2]]


def test_a_late_start_in_a_slow_pan_is_not_a_shift(tmp_path):
    pan = "trim=end_frame=100,format=yuv444p,crop=960:540:n*0.5:n*0.3,scale=320:180,format=yuv420p"
    reference = filtered(real("clips/squirrel_720p.mp4"), pan, tmp_path / "reference.mp4")
    steps = f"trim=start_frame=8,{RETIME},crop=320:178:0:2"
    found = compared(reference, filtered(reference, steps, tmp_path / "encode.mp4", f"{LOSSY} -crf 30"))
    assert (found.alignment.offset, crops(found.match)) == (8, ((0, 2, 320, 178), None))


@pytest.fixture(scope="module")
def late_zoom(source, media):
    """A reference that opens on black, so that only the pass can show its encode's zoom and matrix."""
    reference = filtered(source, "fade=in:10:10", media / "faded.mp4")
    return reference, filtered(reference, f"{ZOOM},{TO_601},{UNTAGGED}", media / "late_zoom.ts", LOSSY)


def test_another_relation_costs_one_pass_and_reaches_vmaf(late_zoom, tmp_path):
    reference, encode = late_zoom
    zoomed, plain = jldvideo.score_renditions(reference, [encode, reference], vmaf=True, tolerance=0.5)
    twin = filtered(reference, "crop=240:136:10:2", tmp_path / "twin.mp4")
    given = jldvideo.score(twin, encode, dist_as="matrix=bt601", align="none", vmaf=True, tolerance=0.5)
    assert (zoomed.jld, zoomed.vmaf) == (given.jld, given.vmaf)
    assert (zoomed.provenance["passes"], plain.provenance["passes"], plain.jld) == (2, 1, 0)
    assert jldvideo.score(reference, encode, align="none", tolerance=0.5).jld > 2 * zoomed.jld


def test_a_pipe_is_related_again(late_zoom):
    assert compared(late_zoom[0], piped(late_zoom[1])).match.reference.crop == (10, 2, 240, 136)


def test_a_skim_checks_the_relation(long_source, tmp_path):
    reference = filtered(long_source, "trim=end_frame=700,fade=in:2:2", tmp_path / "faded.mp4", f"-g 50 {LOSSLESS}")
    steps = f"crop=252:142:2:2,scale=256:144,setsar=1,{TO_FULL},{UNTAGGED}"
    result = jldvideo.score(
        reference, filtered(reference, steps, tmp_path / "encode.mp4", f"-g 50 {LOSSY}"), skim=True, tolerance=0.5
    )
    assert result.provenance["sampling"] == "skim" and result.provenance["reference"]["crop"] == [2, 2, 252, 142]
    assert result.provenance["distorted"]["color"]["range"] == "full"


def test_arrays_and_single_pictures(source, tmp_path):
    frames = rgb_frames(source, 256, 144, "trim=end_frame=8")
    for theirs, ours in ((frames, frames[:, 3:140, 7:250]), (frames[0], frames[0, 3:140, 7:250])):
        result = jldvideo.score(theirs, ours, variant="pyramid")
        assert result.jld == 0 and result.provenance["reference"]["crop"] == [7, 3, 243, 137]
    encode = ffmpeg(source, f'-vf "{UNTAGGED}" -frames:v 8 {LOSSY}', tmp_path / "encode.mp4")
    assert codings(related(frames, encode))[1] == "bt709 limited"
