"""The 95% interval holds the exact score. Each clip's tiles are scored once, and the sampler is replayed on them."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import jldvideo
from jldvideo.compare.motion import MotionMeter
from jldvideo.compare.scan import Feed, scan
from jldvideo.compare.session import Session
from jldvideo.compare.skim import skim
from jldvideo.compare.windows import Windower
from jldvideo.options import Options, Sampling
from jldvideo.pipelines.score import match_all
from jldvideo.sampling.choice import Chooser
from jldvideo.sampling.plan import stratified_draws
from tests.support import CLIPS, ffmpeg, filtered, real

SEEDS = range(200)


def match_of(reference, distorted):
    return match_all(reference, [distorted], Options())[0][0][0]


class Table:
    """The prescreen's guesses and the true value for every tile of a pair."""

    def __init__(self, *pair, like=None):
        """`like` is the table of a pair that differs only in frame 61."""
        self.pair, self.match, self.guesses = pair, match_of(*pair), []
        self.maps = maps = dict(like.maps) if like else {}
        with closing(Session(self.match, Options())) as session:
            layout = session.layout
            motion = MotionMeter(layout, self.match)

            def measure(pair):
                (window,) = Windower(layout.variant, 1).add(pair)
                self.guesses.append(layout.guesses(pair).astype(float))
                for n in range(len(layout.levels) * (not like or window.number == 61)):
                    session.batcher.add(layout.tile(window, n, None), partial(maps.__setitem__, (n, window.number)))

            scan([Feed(self.match, False, [measure, motion.add])], lambda done: session.batcher.send())
            session.batcher.finish()
        frames = np.arange(len(self.guesses))
        motion.finish()
        self.over_time = motion.over(frames)
        self.energies = [
            np.array([level.tile_means(maps[n, f][0]) for f in frames]) for n, level in enumerate(layout.levels)
        ]
        picture = sum(level.weight * e @ level.shares for level, e in zip(layout.levels, self.energies, strict=True))
        self.exact = np.mean(picture * self.over_time[:, 0] + self.over_time[:, 1:].sum(1)) ** 0.5


class Replay(Session):
    """A session that looks tiles up in a table, in which a longer title runs round and round."""

    def __init__(self, table, match, room=None):
        super().__init__(match, Options())
        self.table, self.match, self.room, self.scored = table, match, room, []

    def again(self, **options):
        """A comparison to start on. One session serves every seed, since opening it costs more than a replay."""
        self._options, self.scored = Options.of(**options), []
        return self.begin(self.match)

    def score(self, sample, pixels):
        window, level, tile = sample.place
        sample.energy = self.table.energies[level][window % len(self.table.guesses), tile]
        self.scored.append(sample.place)

    def wait(self):
        pass

    def run_pass(self, comparisons, stage, stretches=()):
        ((comparison,), table) = comparisons, self.table
        frames = [frame for stretch in stretches or [(0, len(table.guesses))] for frame in range(*stretch)]
        chooser = Chooser(
            comparison.plan, self, len(frames) if stretches else None, self.room or self.layout.room(comparison.plan)
        )
        rows = np.array(frames) % len(table.guesses)
        for frame, row in zip(frames, rows, strict=True):
            chooser.offer(frame, [(frame, frame, 0, 0)], 1.0, table.guesses[row], lambda sample: True)
        return [replace(comparison, tally=chooser.finish(table.over_time[rows]), passes=comparison.passes + 1)]


def replayed(table, seeds, room=None, **options):
    """Each seed's comparison, and the places that it scored."""
    with closing(Replay(table, table.match, room)) as session:
        runs = [(session.complete([session.again(seed=seed, **options)])[0], session.scored) for seed in seeds]
    return zip(*runs, strict=True)


@pytest.fixture(scope="module")
def clips(media):
    timing = "setsar=1,settb=1/25,setpts=N"
    plain = filtered(
        real("clips/football_juggle_720p.mp4"),
        f"trim=end_frame=120,scale=448:252,{timing}",
        media / "plain.mp4",
        "-r 25 -crf 10",
    )
    graph = "".join(f"[{i}:v]trim=end_frame=16,scale=640:360,{timing},format=yuv420p[v{i}];" for i in range(8))
    graph += "".join(f"[v{i}]" for i in range(8)) + "concat=8,settb=1/25,setpts=N"
    inputs = " ".join(f"-i {real(f'clips/{name}')}" for name in CLIPS)
    cuts = ffmpeg(None, f'{inputs} -lavfi "{graph}" -an -r 25 -crf 10', media / "cuts.mp4")
    damage = {
        "bad-frame": "gblur=3:enable='eq(n,61)',noise=alls=40:enable='eq(n,61)'",
        "comb": "geq=lum='lum(X,Y)+24*(1-2*mod(Y,2))':cb='cb(X,Y)':cr='cr(X,Y)':i=n:enable='eq(n,61)'",
        "bad-block": "drawbox=210:140:28:28:white:fill:enable='eq(n,61)'",
    }
    encode = ffmpeg(plain, "-crf 20", media / "sampled.mp4")
    tables = {"plain": Table(plain, encode), "cuts": Table(cuts, ffmpeg(cuts, "-b:v 500k", media / "sampled-cuts.mp4"))}
    for name, steps in damage.items():
        tables[name] = Table(plain, filtered(encode, steps, media / f"sampled-{name}.mp4"), like=tables["plain"])
    return tables


@pytest.mark.parametrize("name", ["plain", "cuts", "bad-frame", "bad-block", "comb"])
def test_the_interval_holds_the_exact_score(name, clips):
    table = clips[name]
    done, scored = replayed(table, SEEDS)
    covered = np.mean([each.estimate.interval[0] <= table.exact <= each.estimate.interval[1] for each in done])
    counts = np.array(list(map(len, scored)))
    print(f"{name}: {covered:.1%}, with {np.median(counts):.0f} tiles and at most {counts.max()}")
    assert covered >= 0.92
    assert np.mean([each.passes == 1 for each in done]) >= 0.97 and np.percentile(counts, 90) <= 2 * np.median(counts)
    # The replay is what users get.
    assert jldvideo.score(*table.pair, seed=3).jld == pytest.approx(done[3].estimate.score, rel=2e-3)


def test_a_second_pass_scores_no_tile_again(clips):
    done, scored = replayed(clips["cuts"], range(5), room=2, tolerance=0.015)
    assert max(each.passes for each in done) > 1 and all(len(set(places)) == len(places) for places in scored)
    assert [each.estimate.score for each in done] == pytest.approx([clips["cuts"].exact] * 5, rel=0.02)


def test_frames_that_equal_the_source_are_estimated_at_zero(source, tmp_path):
    reference = filtered(source, "fade=in:20:1", tmp_path / "reference.mp4")
    result = jldvideo.score(reference, ffmpeg(reference, "-crf 30", tmp_path / "encode.mp4"), tolerance=0.04)
    assert result.timeline.metrics["jld_estimated"][:15].max() < 0.001 < result.timeline.jld[30:].min()


@pytest.mark.parametrize(("name", "tolerance"), [("plain", 0.05), ("cuts", 0.15)])
def test_the_interval_of_a_skim_holds_the_exact_score(name, tolerance, clips, tmp_path):
    table, covered = clips[name], []
    # The clip, looped for a quarter of an hour.
    match = match_of(*(ffmpeg(path, "-c copy", tmp_path / path.name, before="-stream_loop 172") for path in table.pair))
    with closing(Replay(table, match)) as session:
        for seed in range(500):  # With 200, a true 94% would fall short one time in ten.
            (done,) = skim(session, [session.again()], Sampling(skim=True, tolerance=tolerance, seed=seed))
            covered.append(done.estimate.interval[0] <= table.exact <= done.estimate.interval[1])
    print(f"skim {name}: {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.92


def test_draws_are_stratified_and_have_no_stride():
    draws = stratified_draws(np.arange(2**14), (7, 0)).reshape(-1, 64)
    assert ((draws < 1 / 64).sum(1) == 1).all() and ((draws < 1 / 8).sum(1) == 8).all()
    assert np.bincount(draws.argmin(1) % 4).min() > 40
