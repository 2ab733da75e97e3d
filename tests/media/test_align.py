"""Pairing on real footage under lossy coding, where the truth is known from how each encode was made."""

from contextlib import closing
from functools import lru_cache

import numpy as np
import pytest

from jldvideo import JldError
from jldvideo.media.pairing.check import check_pairing
from jldvideo.media.pairing.pairs import Paired
from jldvideo.media.pairing.reader import Reader
from jldvideo.media.pairing.shifts.rhythm import out_of_rhythm
from jldvideo.media.picture.view import View
from jldvideo.media.read.open import open_source
from jldvideo.media.relation.relate import Match
from jldvideo.options import Matching
from jldvideo.results import Alignment
from tests.support import CLIPS, LOSSLESS, RETIME, ffmpeg, filtered, real

X264 = "-c:v libx264 -preset veryfast -threads 1"
SIZE = (640, 360)
SMALLER = "scale=426:240"  # Quicker to code, and no easier to pair.


@lru_cache(maxsize=8)
def track_of(path):
    view = View.of(open_source(path))
    with closing(Reader(view.pictures, SIZE, view.rate)) as reader:
        while reader.take():
            pass
    return reader.track


def pair_up(reference, distorted):
    match = Match(*(View.of(open_source(path)) for path in (reference, distorted)), SIZE, ())
    tracks = track_of(reference), track_of(distorted)
    pairing, alignment, _ = check_pairing(match, Paired(*tracks, met=None), Matching(overlap=True))
    return pairing, alignment, tracks[0]


@pytest.fixture(scope="module")
def small(media):
    def shrink(name):
        target = media / f"small_{name}.mp4"
        steps = "trim=end_frame=100,scale={}:{}".format(*SIZE)
        return target if target.exists() else filtered(real(f"clips/{name}"), steps, target, f"{X264} -crf 12")

    return shrink


@pytest.mark.parametrize("name", CLIPS)
@pytest.mark.parametrize("crf", [18, 32, 45])
def test_a_plain_encode_has_no_slip(name, crf, small, tmp_path):
    pairing, _, track = pair_up(
        small(name), filtered(small(name), SMALLER, tmp_path / "plain.mp4", f"{X264} -crf {crf}")
    )
    assert pairing.reference_of.tolist() == list(range(len(track)))


@pytest.mark.parametrize("seed", range(24))
def test_random_slips_are_recovered(seed, small, tmp_path):
    random = np.random.default_rng(seed)
    name = CLIPS[seed % len(CLIPS)]
    source = small(name)
    count = len(track_of(source))
    offset = int(random.integers(-count // 5, count // 5))
    first = max(offset, 0)
    drop, repeat = random.permutation([first + (count - first) * part // 3 + random.integers(-4, 5) for part in (1, 2)])
    dropped, copies = list(range(drop, drop + random.integers(0, 4))), int(random.integers(0, 4))
    truth = [frame for frame in range(first, count) if frame not in dropped]
    at = truth.index(repeat)
    truth = [-1] * -offset + truth[: at + 1] + [-1] * copies + truth[at + 1 :]
    steps = [f"select='gte(n,{first})*not(between(n,{drop},{drop + len(dropped) - 1}))'"]
    steps += [f"loop={copies}:1:{at + 1}"] if copies else []
    steps += [RETIME, f"tpad=start={max(-offset, 0)}", f"scale=-2:{random.choice([360, 270, 180])}"]
    container = random.choice(["mp4", "mkv", "ts", "mov"])
    encode = filtered(
        source, ",".join(steps), tmp_path / f"slipped.{container}", f"{X264} -crf {random.integers(18, 31)}"
    )

    pairing, alignment, track = pair_up(source, encode)

    assert (alignment.offset, len(alignment.dropped), len(alignment.inserted)) == (offset, len(dropped), copies)
    # Some clips repeat every fifth frame, and copies of one picture are interchangeable.
    found, true = (track.signatures(frames[frames >= 0]) for frames in (pairing.reference_of, np.array(truth)))
    assert np.square(found - true).mean(1).max() < 1e-5


@pytest.mark.parametrize("name", CLIPS)
def test_a_freeze_is_never_aligned_away(name, small, tmp_path):
    source = small(name)
    frozen = ffmpeg(
        source, f"-i {source} -lavfi freezeframes=20:44:19,{SMALLER} {X264} -crf 24", tmp_path / "frozen.mp4"
    )
    pairing, _, track = pair_up(source, frozen)
    assert pairing.reference_of.tolist() == list(range(len(track)))


@pytest.mark.parametrize("crf", [20, 42])
@pytest.mark.parametrize(
    ("scene", "damage"),
    [
        ("trim=end_frame=1,loop=99:1,noise=alls=4:allf=t", "null"),
        ("trim=end_frame=1,loop=99:1,fade=in:0:50,fade=out:50:50", "eq=brightness=0.04:contrast=0.85"),
        ("trim=end_frame=5,loop=20:5", "null"),
        ("trim=end_frame=100,fade=in:10:30,fade=out:60:25", "eq=brightness=-0.03"),
        ("trim=end_frame=100", "tmix=2"),
    ],
    ids=["still", "still-fading", "repetitive", "fading", "ghosting"],
)
def test_scenes_that_invite_false_slips(scene, damage, crf, small, tmp_path):
    source = filtered(
        small("dog_walk_720p.mp4"), f"{SMALLER},{scene},{RETIME}", tmp_path / "source.mp4", f"{X264} -crf 10"
    )
    pairing, _, track = pair_up(source, filtered(source, damage, tmp_path / "encode.mp4", f"{X264} -crf {crf}"))
    assert pairing.reference_of.tolist() == list(range(len(track)))


def test_an_encode_that_lags_behind_a_slow_zoom_has_no_offset(tmp_path):
    source = ffmpeg(real("clips/squirrel_720p.mp4"), f"-an -frames:v 20 {LOSSLESS}", tmp_path / "source.mp4")
    pairing, _, _ = pair_up(source, filtered(source, "scale=416:234", tmp_path / "starved.mp4", f"{X264} -crf 45"))
    assert pairing.reference_of.tolist() == list(range(20))


@pytest.mark.parametrize(
    ("name", "crf", "steps", "offset"),
    [
        ("dog_walk_720p.mp4", 42, "trim=start_frame=1", 1),
        ("dog_walk_720p.mp4", 42, "trim=start_frame=1,tpad=stop=1:stop_mode=clone", 1),
        ("bbb_720p.mp4", 42, "loop=1:1:1", -1),
        ("ferris_night_720p.mp4", 36, "trim=start_frame=2", 2),
        ("dog_walk_720p.mp4", 42, "trim=end_frame=99", 0),
        ("ferris_night_720p.mp4", 36, "trim=end_frame=58", 0),
        ("ferris_night_720p.mp4", 36, "tpad=stop=2:stop_mode=clone", 0),
    ],
)
def test_a_starved_encodes_slip_is_told_from_a_change_at_its_end(name, crf, steps, offset, small, tmp_path):
    steps = f"{steps},{RETIME},scale=320:180"
    _, alignment, _ = pair_up(small(name), filtered(small(name), steps, tmp_path / "a.mp4", f"{X264} -crf {crf}"))
    assert alignment == Alignment(offset)


@pytest.mark.parametrize("late", [0, 1])
def test_a_skims_stretches_show_a_starved_encodes_slip(late, small, tmp_path):
    source, kept = small("dog_walk_720p.mp4"), "select='lt(mod(n,10),8)*lt(n,90)'"
    steps = f"trim=start_frame={late},{RETIME},scale=320:180"
    encode = filtered(source, steps, tmp_path / "a.mp4", f"{X264} -crf 40")
    tracks = track_of(source), track_of(filtered(encode, f"{kept},{RETIME}", tmp_path / "stretches.mp4"))
    shown = np.array([frame for frame in range(90) if frame % 10 < 8])
    assert out_of_rhythm(*tracks, shown, np.arange(8, 72, 8)) == bool(late)


def test_a_starved_dark_encode_is_told_from_other_content(small, tmp_path):
    source = small("dark_lights_1080p50.mov")
    starved = filtered(source, "scale=416:234", tmp_path / "starved.mp4", f"{X264} -crf 47")
    assert pair_up(source, starved)[0].reference_of.tolist() == list(range(100))
    with pytest.raises(JldError, match="same content"):
        pair_up(source, filtered(starved, "hflip", tmp_path / "other.mp4"))


def test_a_logo_does_not_hide_an_offset(small, tmp_path):
    source = small("blocks_720p.mp4")
    steps = f"trim=start_frame=1,{RETIME},drawbox=20:20:120:60:white:fill"
    assert pair_up(source, filtered(source, steps, tmp_path / "logo.mp4", f"{X264} -crf 23"))[1].offset == 1
