"""The 95% interval holds the exact score. Each clip's tiles are scored once, and the sampler is replayed on them."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import jldvideo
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
    """The prescreen's guess and the true value for every tile of a pair."""

    def __init__(self, *pair):
        self.pair, self.match, self.guesses, maps = pair, match_of(*pair), [], {}
        with closing(Session(self.match, Options())) as session:
            layout = session.layout

            def measure(pair):
                (window,) = Windower(layout.variant, 1).add(pair)
                self.guesses.append(layout.guesses(pair).astype(float))
                for n in range(len(layout.levels)):
                    session.batcher.add(layout.tile(window, n, None), partial(maps.__setitem__, (n, window.number)))

            scan([Feed(self.match, False, [measure])], lambda done: session.batcher.send())
            session.batcher.finish()
        frames = range(len(self.guesses))
        self.energies = [
            np.array([level.tile_means(maps[n, f][0]) for f in frames]) for n, level in enumerate(layout.levels)
        ]
        means = [(energies @ level.shares).mean() for level, energies in zip(layout.levels, self.energies, strict=True)]
        self.exact = np.dot(layout.weights, means) ** 0.5


class Replay(Session):
    """A session that looks tiles up in a table, in which a longer title runs round and round."""

    def __init__(self, table, match, **options):
        super().__init__(match, Options.of(**options))
        self.table = table

    def run_pass(self, comparisons, stage, stretches=()):
        ((comparison,), table) = comparisons, self.table
        assert not comparison.plan.exhaustive, "the sample grew to the whole clip"
        frames = [frame for stretch in stretches or [(0, len(table.guesses))] for frame in range(*stretch)]
        chooser, rows = Chooser(comparison.plan), np.array(frames) % len(table.guesses)

        def fill(samples):
            for sample in samples:
                sample.energy = table.energies[sample.level][rows[sample.window], sample.tile]

        for frame, row in zip(frames, rows, strict=True):
            if chooser.wants_review(frame):
                chooser.review(frame, self.layout.weights)
            fill(chooser.choose(frame, [(frame, frame, 0, 0)], 1.0, table.guesses[row], lambda sample: True))
        fill([sample for sample, _ in chooser.held_back()])
        return [replace(comparison, tally=chooser.tally)]


@pytest.fixture(scope="module")
def clips(media):
    size = "scale=640:360,setsar=1,settb=1/25,setpts=N"
    plain = filtered(
        real("clips/football_juggle_720p.mp4"), f"{size},trim=end_frame=120", media / "plain.mp4", "-r 25 -crf 10"
    )
    graph = "".join(f"[{i}:v]trim=end_frame=16,{size},format=yuv420p[v{i}];" for i in range(8))
    graph += "".join(f"[v{i}]" for i in range(8)) + "concat=8,settb=1/25,setpts=N"
    inputs = " ".join(f"-i {real(f'clips/{name}')}" for name in CLIPS)
    cuts = ffmpeg(None, f'{inputs} -lavfi "{graph}" -an -r 25 -crf 10', media / "cuts.mp4")
    damage = {
        "plain": "null",
        "bad-frame": "gblur=3:enable='eq(n,61)',noise=alls=40:enable='eq(n,61)'",
        "bad-block": "drawbox=300:200:40:40:white:fill:enable='eq(n,61)'",
    }
    pairs = {
        name: (plain, filtered(plain, steps, media / f"sampled-{name}.mp4", "-crf 20"))
        for name, steps in damage.items()
    }
    pairs["cuts"] = cuts, ffmpeg(cuts, "-b:v 500k", media / "sampled-cuts.mp4")
    return {name: Table(*pair) for name, pair in pairs.items()}


@pytest.mark.parametrize("name", ["plain", "cuts", "bad-frame", "bad-block"])
def test_the_interval_holds_the_exact_score(name, clips):
    table, found = clips[name], []
    for seed in SEEDS:
        with closing(Replay(table, table.match, seed=seed)) as session:
            found.append(session.complete([session.begin(table.match)])[0].estimate)
    covered = np.mean([each.interval[0] <= table.exact <= each.interval[1] for each in found])
    print(f"{name}: {covered:.1%}")
    assert covered >= 0.92
    # The replay is what users get.
    assert jldvideo.score(*table.pair, seed=3).jld == pytest.approx(found[3].score, rel=2e-3)


@pytest.mark.parametrize(("name", "tolerance"), [("plain", 0.05), ("cuts", 0.15)])
def test_the_interval_of_a_skim_holds_the_exact_score(name, tolerance, clips, tmp_path):
    table, covered = clips[name], []
    # The clip, looped for a quarter of an hour.
    match = match_of(*(ffmpeg(path, "-c copy", tmp_path / path.name, before="-stream_loop 172") for path in table.pair))
    for seed in SEEDS:
        with closing(Replay(table, match)) as session:
            (done,) = skim(session, [session.begin(match)], Sampling(skim=True, tolerance=tolerance, seed=seed))
        covered.append(done.estimate.interval[0] <= table.exact <= done.estimate.interval[1])
    print(f"skim {name}: {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.92


def test_draws_are_stratified_and_have_no_stride():
    draws = stratified_draws(np.arange(2**14), (7, 0)).reshape(-1, 64)
    assert ((draws < 1 / 64).sum(1) == 1).all() and ((draws < 1 / 8).sum(1) == 8).all()
    assert np.bincount(draws.argmin(1) % 4).min() > 40
