"""The 95% interval holds the exact score. Each clip's tiles are scored once, and the sampler is replayed on them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import jldvideo
from jldvideo.compare.layout import Layout, Windower
from jldvideo.compare.passes import larger_plan
from jldvideo.compare.scan import Lane, sweep
from jldvideo.compare.skim import FIRST_STRETCHES, STRETCH_FRAMES, stretch_plan
from jldvideo.media.read.open import open_source
from jldvideo.media.relation.relate import relate
from jldvideo.options import Options
from jldvideo.pipelines.score import bench_for
from jldvideo.sampling.choice import Chooser
from jldvideo.sampling.clusters import choose_stretches, over_stretches
from jldvideo.sampling.estimate import estimate
from jldvideo.sampling.plan import stratified_draws
from tests.support import CLIPS, ffmpeg, filtered, real

SEEDS = range(200)


@dataclass
class Table:
    layout: Layout
    guesses: np.ndarray  # (frames, tiles)
    energies: list[np.ndarray]  # The same, for each level.

    @property
    def exact(self):
        return (
            sum(
                level.weight * (e @ level.shares).mean()
                for level, e in zip(self.layout.levels, self.energies, strict=True)
            )
            ** 0.5
        )

    def fill(self, samples, frames):
        for sample in samples:
            sample.energy = self.energies[sample.level][frames[sample.window] % len(self.guesses), sample.tile]


def measure(reference, distorted):
    options = Options()
    match = relate(*(open_source(path) for path in (reference, distorted)))
    guesses, maps = [], {}
    with bench_for(match, options) as bench:
        orders, levels = bench.orders, bench.orders.layout.levels

        class Everything:
            def add(self, pair):
                (window,) = Windower(1, 1).add(pair)
                guesses.append(orders.guesses(pair))
                for level in range(len(levels)):
                    orders.add(window, level, None, partial(maps.__setitem__, (level, window.number)))

            def finish(self):
                pass

        sweep([Lane(match, False, [Everything()])], orders, lambda done: None)
    energies = [
        np.array([level.tile_means(maps[n, f][0]) for f in range(len(guesses))]) for n, level in enumerate(levels)
    ]
    return Table(orders.layout, np.array(guesses, float), energies)


def replay(table, seed, goal=0.02):
    frames, weights = range(len(table.guesses)), table.layout.weights
    plan = table.layout.plan(len(frames), goal, seed)
    while not plan.exhaustive:
        chooser = Chooser(plan)
        for frame in frames:
            if chooser.wants_review(frame):
                chooser.review(frame, weights)
            table.fill(chooser.choose(frame, [], 1.0, table.guesses[frame], lambda sample: True), frames)
        table.fill([sample for sample, _ in chooser.held_back()], frames)
        found = estimate(chooser.tally, plan, weights)
        if found.excess(goal) <= 1:
            return found
        plan = larger_plan(plan, chooser.tally, found, goal)
    pytest.fail("the sample grew to the whole clip")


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
    return {name: (pair, measure(*pair)) for name, pair in pairs.items()}


@pytest.mark.parametrize("name", ["plain", "cuts", "bad-frame", "bad-block"])
def test_the_interval_holds_the_exact_score(name, clips):
    pair, table = clips[name]
    found = [replay(table, seed) for seed in SEEDS]
    covered = np.mean([each.interval[0] <= table.exact <= each.interval[1] for each in found])
    print(f"{name}: {covered:.1%}")
    assert covered >= 0.92
    # The replay is what users get.
    assert jldvideo.score(*pair, seed=3).jld == pytest.approx(found[3].score, rel=2e-3)


@pytest.mark.parametrize("name", ["plain", "cuts"])
def test_the_interval_of_a_skim_holds_the_exact_score(name, clips):
    table = clips[name][1]
    weights, covered = table.layout.weights, []
    available = 173 * len(table.guesses) // STRETCH_FRAMES  # The clip, looped for a quarter of an hour.
    for seed in SEEDS:
        chooser, frames, seen, count = (Chooser(stretch_plan(table.layout, available, seed)), [], [], FIRST_STRETCHES)
        while True:
            chosen = choose_stretches(available, count, seed)
            for frame in (
                (np.setdiff1d(chosen, seen)[:, None] * STRETCH_FRAMES + np.arange(STRETCH_FRAMES)).astype(int).ravel()
            ):
                frames.append(frame)
                guesses = table.guesses[frame % len(table.guesses)]
                table.fill(chooser.choose(frame, [(frame, frame, 0, 0)], 1.0, guesses, None), frames)
            found = over_stretches(estimate(chooser.tally, chooser.plan, weights), chooser.tally, STRETCH_FRAMES)
            if found.excess(0.05 if name == "plain" else 0.15) <= 1:
                break
            seen, count = chosen, 2 * count
        covered.append(found.interval[0] <= table.exact <= found.interval[1])
    print(f"skim {name}: {np.mean(covered):.1%}")
    assert np.mean(covered) >= 0.92


def test_draws_are_stratified_and_have_no_stride():
    draws = stratified_draws(np.arange(2**14), (7, 0)).reshape(-1, 64)
    assert ((draws < 1 / 64).sum(1) == 1).all() and ((draws < 1 / 8).sum(1) == 8).all()
    assert np.bincount(draws.argmin(1) % 4).min() > 40
