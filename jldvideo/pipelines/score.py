"""The one path from inputs to scores, which every command uses."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from jldvideo.compare.layout import Layout
from jldvideo.compare.passes import Comparison, compare
from jldvideo.compare.result import summarize
from jldvideo.compare.skim import skim
from jldvideo.compare.tiles import Orders
from jldvideo.compare.vmaf import model_names
from jldvideo.errors import JldError
from jldvideo.lenses.lens import Lens
from jldvideo.lenses.store import NON_COMMERCIAL, find_lens
from jldvideo.lenses.variants import variant_for
from jldvideo.media.pairing.check import check_indexes
from jldvideo.media.read.open import open_source
from jldvideo.media.relation.relate import Match, relate
from jldvideo.options import Options
from jldvideo.progress import OnProgress, ignore
from jldvideo.results import Result
from jldvideo.scoring.batching import Engine, preload

_LARGE_STILL_PIXELS = 2048 * 1200
MOST_AT_ONCE = 8  # Encodes in one pass: each holds a decoder's frames in memory.


@dataclass(frozen=True)
class Bench:
    """A lens and a layout, ready to score."""

    lens: Lens
    lens_name: str
    orders: Orders
    options: Options
    notes: tuple[str, ...]

    def comparison(self, match: Match) -> Comparison:
        layout, options = self.orders.layout, self.options
        # From the reference's header, so that encodes of one reference share their tiles.
        frames = match.reference.expected_frames
        frames = frames and max(1, round(frames * match.distorted.rate / match.reference.rate))
        if frames and options.matching.overlap:
            frames = min(frames, match.distorted.expected_frames or frames)
        plan = layout.plan(frames, options.sampling.goal, options.sampling.seed)
        everything = options.sampling.exact or options.sampling.paper_protocol or match.still
        return Comparison(match, plan.everything() if everything else plan, list(self.notes))

    def result(self, comparison: Comparison) -> Result:
        return summarize(comparison, self.orders, self.lens, self.lens_name, self.options)


@contextmanager
def bench_for(match: Match, options: Options, lens: Lens | None = None) -> Iterator[Bench]:
    """`lens` stands in for the one that the options name, on a machine that lacks its file."""
    lens, name = find_lens(options.model.lens, options.model.variant, lens)
    notes = [NON_COMMERCIAL] if lens.origin.family == "videomae" else []
    variant = variant_for(lens, options.model.variant, still=match.still)
    if not options.model.variant and variant.name == "full" and match.size[0] * match.size[1] > _LARGE_STILL_PIXELS:
        variant = variant_for(lens, "pyramid", still=True)
        notes.append("Pictures this large are scored as `pyramid`; --variant full takes minutes on a CPU.")
    layout = Layout(match.names[0], match.size, lens, variant)
    with closing(Engine(lens, variant, options, match.still)) as engine:
        yield Bench(lens, name, Orders(layout, engine), options, tuple(notes))


def match_all(
    reference: Any, encodes: Sequence[Any], options: Options
) -> tuple[list[dict[int, Match]], dict[int, JldError]]:
    """The encodes by number: in groups that can share a pass, or with the reason that they cannot be compared."""
    source = open_source(reference, "reference", options.reading)
    errors: dict[int, JldError] = {}
    groups: dict[object, dict[int, Match]] = {}
    for number, given in enumerate(encodes):
        try:
            encode = open_source(given, "distorted", options.reading)
            if not options.matching.overlap:
                check_indexes(source, encode)
            match = relate(source, encode, options.matching)
            groups.setdefault((match.reference, match.still, number // MOST_AT_ONCE), {})[number] = match
        except JldError as error:
            errors[number] = error
    return list(groups.values()), errors


Inspect = Callable[[Bench, Comparison, Result], None]


def score_each(
    reference: Any,
    encodes: Sequence[Any],
    options: Options,
    on_progress: OnProgress = ignore,
    *,
    lens: Lens | None = None,
    inspect: Inspect | None = None,
) -> list[Result | JldError]:
    """A result or an error for each encode. What is wrong with the reference or the options is raised.

    `inspect` is called with each result while its files and model are still at hand.
    """
    if sum(isinstance(given, str | os.PathLike) and os.fspath(given) == "-" for given in (reference, *encodes)) > 1:
        raise JldError("-: only one input can come from standard input")
    if options.sampling.paper_protocol and not options.matching.display:
        options = options.but(display="1080p")
    if options.baselines.wanted:
        model_names(options.baselines.vmaf_models, (1, 1))
    preload()
    groups, errors = match_all(reference, encodes, options)
    results: dict[int, Result | JldError] = dict(errors)
    for matches in groups:
        with bench_for(next(iter(matches.values())), options, lens) as bench:
            comparisons = [bench.comparison(match) for match in matches.values()]
            if options.sampling.skim:
                skim(comparisons, bench.orders, options, on_progress)
            compare(comparisons, bench.orders, options, on_progress)
            for number, comparison in zip(matches, comparisons, strict=True):
                if isinstance(comparison.outcome, JldError):
                    results[number] = comparison.outcome
                    continue
                results[number] = result = bench.result(comparison)
                if inspect:
                    inspect(bench, comparison, result)
    return [results[number] for number in range(len(encodes))]


def score_renditions(
    reference: Any, renditions: Sequence[Any], *, on_progress: OnProgress = ignore, **options: Any
) -> list[Result]:
    """Score several encodes of one reference, which is decoded once. Options are those of `score`."""
    if isinstance(renditions, str | os.PathLike):
        raise JldError(f"{renditions}: renditions must be a list; for one encode, call jldvideo.score")
    results = []
    for result in score_each(reference, list(renditions), Options.of(**options), on_progress):
        if isinstance(result, JldError):
            raise result
        results.append(result)
    return results


def score(reference: Any, distorted: Any, *, on_progress: OnProgress = ignore, **options: Any) -> Result:
    """How different `distorted` looks from `reference`. Lower is better; 0 is identical.

    Each is a path, an array, a tensor, or any sequence of frames. Options are those of `jldvideo score`, as
    keywords: `exact=True`, `tolerance=0.01`, `vmaf=True`, `display="1080p"` and so on. Raises `JldError` for input
    that cannot be scored faithfully.
    """
    return score_renditions(reference, [distorted], on_progress=on_progress, **options)[0]
