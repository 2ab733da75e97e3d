"""From scored tiles to the score of the whole, with its 95% interval.

The prescreen's totals over all tiles are known, so they serve as control variates (a regression estimator). A poor
guess widens the interval; it does not bias the score.
"""

import math
from dataclasses import dataclass

import numpy as np

from jldvideo.sampling.plan import Plan
from jldvideo.sampling.tally import Sample, Tally

_SAMPLES_PER_REGRESSOR = 8
_SAMPLES_PER_SPELL = 64
_NEGLIGIBLE = 1e-5  # An interval this narrow is met, however small the score.


@dataclass(frozen=True)
class Estimate:
    parts: tuple[float, ...]  # The squares of the picture's part, lost motion and flicker; the last two are exact.
    variances: np.ndarray  # Of the mean, from each level.
    freedom: float
    window_totals: np.ndarray  # Unbiased for each window, and noisy.
    window_guesses: np.ndarray  # The mean energy that the prescreen suggests; exact where all tiles were scored.
    samples: list[Sample]

    @property
    def mean(self) -> float:
        return sum(self.parts)

    @property
    def score(self) -> float:
        return math.sqrt(self.mean)

    @property
    def interval(self) -> tuple[float, float]:
        # Student's quantile, by its expansion around the normal one.
        quantile = 1.96 + 2.373 / self.freedom + 2.83 / self.freedom**2 + 3.5 / self.freedom**3
        reach = quantile * math.sqrt(self.variances.sum())
        return math.sqrt(max(self.mean - reach, 0)), math.sqrt(self.mean + reach)

    def excess(self, goal: float) -> float:
        """The interval's half-width over the one asked for."""
        low, high = self.interval
        return max(high - self.score, self.score - low) / max(goal * self.score, _NEGLIGIBLE)


def estimate(tally: Tally, plan: Plan, weights: list[float]) -> Estimate:
    samples, chances = _included(tally.samples, plan)
    durations, masking = tally.durations, tally.masking
    totals, guesses = np.zeros((2, len(durations)))
    squares, measured = [], 0.0
    for level, weight in enumerate(weights):
        chosen = sorted((i for i, s in enumerate(samples) if s.level == level), key=lambda i: samples[i].rank)
        size, guess, energy, window = (
            np.array([(s.size, s.guess, s.energy * weight, s.window) for s in (samples[i] for i in chosen)])
            .reshape(-1, 4)
            .T
        )
        size = size * masking[window.astype(int)]
        regressors = size[:, None] * np.stack([np.ones_like(guess), guess, np.sqrt(guess)], 1)
        population = tally.regressors(level) * masking[:, None]
        slopes, errors = _regress(regressors, size * energy, chances[chosen], population.sum(0))
        residuals = size * energy - regressors @ slopes
        at = window.astype(int)
        totals += population @ slopes + np.bincount(at, residuals / chances[chosen], len(durations))
        guesses += population @ slopes + np.bincount(at, residuals, len(durations))
        squares.append(neighbour_squares(errors))
        measured += float(size @ energy)
    guesses = _calibrated(guesses.clip(min=0), totals, samples)
    duration = durations.sum()
    variances = np.array([each.sum() for each in squares]) / duration**2
    parts = (max(float(totals.sum()), measured) / duration, *(durations @ tally.temporal / duration).tolist())
    exact = tally.temporal.sum(1)
    return Estimate(
        parts,
        variances,
        freedom(np.concatenate(squares)),
        totals + exact * durations,
        guesses / durations + exact,
        samples,
    )


def _calibrated(guesses: np.ndarray, totals: np.ndarray, samples: list[Sample]) -> np.ndarray:
    """Scale the guesses to what was measured, over spells just long enough to hold a fair sample."""
    counts = np.bincount([sample.window for sample in samples], minlength=len(guesses))
    spells = np.minimum(
        (counts.cumsum() - counts) // _SAMPLES_PER_SPELL, max(len(samples) // _SAMPLES_PER_SPELL - 1, 0)
    )
    measured, guessed = np.bincount(spells, totals).clip(min=0), np.bincount(spells, guesses)
    return guesses * np.divide(measured, guessed, out=np.ones_like(guessed), where=guessed > 0)[spells]


def _included(samples: list[Sample], plan: Plan) -> tuple[list[Sample], np.ndarray]:
    """The sample that the design calls for, with final chances. Parts of a title each score a few tiles more."""
    guide, draw, chance, suspicion = (
        np.array([(s.size * s.guess, s.draw, s.chance, s.guess * s.suspect) for s in samples]).reshape(-1, 4).T
    )
    if plan.reserve:
        # Priority sampling: the reserve holds the highest guide / draw, and the next one sets their chances.
        priorities = np.sort(guide / draw)[::-1]
        threshold = priorities[plan.reserve] if len(priorities) > plan.reserve else 0
        kept = (draw < chance) | (guide / draw > threshold)
        chance = np.maximum(chance, guide / threshold if threshold else guide > 0)
    else:
        kept = draw < chance
    certain = [i for i in np.argsort(-suspicion, kind="stable")[: plan.suspects] if suspicion[i]]
    kept[certain], chance[certain] = True, 1
    return [sample for sample, keep in zip(samples, kept, strict=True) if keep], chance[kept].clip(max=1)


def _regress(x: np.ndarray, y: np.ndarray, chance: np.ndarray, population: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slopes, and each sampled tile's part in the total's error."""
    slopes, sampled = np.zeros(3), chance < 1
    unseen = population - x[~sampled].sum(0)
    if unseen[0] <= 1e-9 * population[0]:
        return slopes, np.zeros(0)
    if sampled.sum() < 3:
        return slopes, np.full(1, np.inf)
    used = int(np.clip(sampled.sum() // _SAMPLES_PER_REGRESSOR, 1, 3))
    x, y, chance, unseen = x[sampled, :used], y[sampled], chance[sampled], unseen[:used]
    scale = np.abs(x).max(0) + 1e-30
    weighted = x / scale / (chance * x[:, 0])[:, None]
    solver = np.linalg.pinv((x / scale).T @ weighted, 1e-10, hermitian=True) @ weighted.T
    slopes[:used] = solver @ y / scale
    influence = 1 / chance + (unseen - x.T @ (1 / chance)) / scale @ solver
    leverage = np.einsum("ij,ji->i", x / scale, solver).clip(max=0.9)
    # Leave-one-out residuals, since a tile that pulls the fit towards itself hides its own error.
    return slopes, influence * (y - x @ slopes[:used]) / (1 - leverage) * np.sqrt(1 - chance)


def neighbour_squares(errors: np.ndarray) -> np.ndarray:
    """Terms of the variance of a stratified total: each draw against its neighbour along the path."""
    if len(errors) < 2:
        return errors**2
    return np.diff(errors, append=errors[0]) ** 2 / 2


def freedom(squares: np.ndarray) -> float:
    """Few degrees of freedom where few terms carry the variance; two thirds of their number for normal errors."""
    if not 0 < squares.sum() < np.inf:
        return np.inf
    return max(1.0, 2 * float(squares.sum() ** 2 / (squares**2).sum()) - 2)


def larger_plan(plan: Plan, tally: Tally, found: Estimate, goal: float) -> Plan:
    factor = float(np.clip(1.3 * found.excess(goal) ** 2, 1.5, 16))
    guide_total = sum(tally.regressors(level)[:, 1].sum() for level in range(tally.levels))
    counts = np.bincount([sample.level for sample in found.samples], minlength=tally.levels)
    return plan.enlarged(factor, found.variances, counts, len(tally.durations), guide_total)
