"""The one check of a pairing: how well the paired frames, and their neighbours, explain the encode's pictures."""

from dataclasses import dataclass

import numpy as np

from jldvideo.media.pairing.track import Track

CHUNK = 128  # Frames whose signatures are in memory at once.
MARGIN = 2  # Neighbours on each side of a paired frame, against which a slip shows.
# Distances are mean squares between signatures. Costs are their logarithms, so a difference in cost is a ratio.
NOISE = 1e-6  # Signatures this close are equal.
STIRRING = 1e-3
MOVING = 0.01
UNRELATED = 0.3
UNRELATED_COST: float = np.log(UNRELATED)
DOUBT = 0.1  # In cost: a smaller advantage is no evidence.
CLEARLY = np.log(2)
_BLOCK = 16
_SAME_LAYOUT = 0.6  # Correlations of signatures, and of their changes over time.
_SAME_SIDES = 0.7
_SAME_MOTION = 0.3
_LEAST_KEPT = 0.6


@dataclass(frozen=True)
class Fit:
    """Each array has an entry for every pair."""

    frames: np.ndarray  # Of the encode.
    gains: np.ndarray  # By how much each neighbour's cost is below the paired frame's.
    doubted: np.ndarray  # Its block of frames does not bear the pairing out.
    misplaced: np.ndarray  # It is a faithful copy of a neighbour, and no freeze.
    telling: np.ndarray  # One of the two shows anything at all.
    foreign: np.ndarray  # They show different things.

    @property
    def best_case_for_a_slip(self) -> float:
        """The most that any run of frames would gain from any one neighbour."""
        sums = np.vstack([np.zeros(self.gains.shape[1]), (self.gains - DOUBT).clip(min=-1).cumsum(0)])
        return float((sums - np.minimum.accumulate(sums)).max())


def chunks(frames: np.ndarray, length: int = CHUNK) -> list[np.ndarray]:
    return np.array_split(frames, -(-len(frames) // length)) if len(frames) else []


def fit_of(
    reference: Track, distorted: Track, frames: np.ndarray, shown: np.ndarray, breaks: np.ndarray | None = None
) -> Fit:
    """`frames` of the encode against the reference's `shown`. `breaks` are the positions at which reading skipped."""
    stretches = np.split(np.arange(len(frames)), [] if breaks is None else breaks)
    parts = [_weigh(reference, distorted, frames[at], shown[at]) for each in stretches for at in chunks(each)]
    gains, doubted, strays, telling, foreign = map(np.concatenate, zip(*parts, strict=True))
    # A frozen frame is a copy of a neighbour too, but of the same one as the frame beside it.
    moves = np.diff(shown + gains.argmax(1)) != 0
    misplaced = strays & np.append(True, moves) & np.append(moves, True)
    return Fit(frames, gains, doubted, misplaced, telling, foreign)


def _weigh(reference: Track, distorted: Track, frames: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, ...]:
    nearby = (shown[:, None] + np.arange(-MARGIN, MARGIN + 1)).clip(0, len(reference) - 1)
    used, columns = np.unique(nearby, return_inverse=True)
    encoded, originals, columns = (
        distorted.signatures(frames),
        reference.signatures(used),
        columns.reshape(nearby.shape),
    )
    found = np.take_along_axis(cost_table(encoded, originals), columns, 1)
    own, paired = found[:, MARGIN], originals[columns[:, MARGIN]]
    gains = own[:, None] - found
    doubted = np.zeros(len(frames), bool)
    for block in chunks(np.arange(len(frames)), _BLOCK):
        motion = paired[block].var(0).mean()
        adrift = motion > STIRRING and (encoded[block] - paired[block]).var(0).mean() > motion
        doubted[block] = adrift or gains[block].mean(0).max() > CLEARLY or own[block].mean() > UNRELATED_COST
    strays = (gains.max(1) > 2 * CLEARLY) & (own > np.log(STIRRING / 10))
    return gains, doubted, strays, *_foreign(encoded, paired)


def _foreign(encoded: np.ndarray, paired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    layout, contrasts = _correlation(encoded, paired)
    motion, movements = _correlation(encoded - encoded.mean(0), paired - paired.mean(0))
    telling = contrasts.max(0) > 0.7
    # A fixed camera makes any two moments alike, so what moves must agree too.
    # Starved coding leaves a dark picture nearly flat, and with its contrast goes as much of its motion.
    kept = (contrasts[0] / (contrasts[1] + NOISE)).clip(_LEAST_KEPT, 1)
    unlike = (motion < _SAME_MOTION * kept) & ((layout < _SAME_LAYOUT) | (movements.min(0) > MOVING))
    # A bright logo can outweigh a dim picture, but leaves most of it on the same side of its median.
    still = np.flatnonzero(unlike & (movements.min(0) <= MOVING))
    sides = (np.sign(each[still] - np.median(each[still], 1, keepdims=True)) for each in (encoded, paired))
    unlike[still] = _correlation(*sides)[0] < _SAME_SIDES
    return telling, telling & unlike


def _correlation(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers = np.stack([np.einsum("ij,ij->i", each, each) for each in (one, other)]) / one.shape[1]
    return np.einsum("ij,ij->i", one, other) / one.shape[1] / np.sqrt(powers.prod(0) + 1e-12), powers


def cell_weights(encoded: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Only places that move in both files tell the time; logos and still backgrounds would drown them."""
    motion = np.minimum(encoded.var(0), originals.var(0)) + NOISE / 100
    weights = motion / (motion + motion.mean())
    return weights / weights.sum()


def cost_table(encoded: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """From each of the encode's signatures to each of the reference's."""
    weights = cell_weights(encoded, originals)
    squared = (encoded**2 @ weights)[:, None] + originals**2 @ weights - 2 * (encoded * weights) @ originals.T
    return np.log(squared.clip(min=0) + NOISE)


def costs(reference: Track, distorted: Track, frames: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From each encoded frame to each of its row of candidate reference frames."""
    rows = []
    for at in chunks(np.arange(len(frames))):
        inside = candidates[at].clip(0, len(reference) - 1)
        used = np.unique(inside)
        table = cost_table(distorted.signatures(frames[at]), reference.signatures(used))
        found = np.take_along_axis(table, np.searchsorted(used, inside), 1)
        real, capped = inside == candidates[at], found.clip(max=UNRELATED_COST)
        rows.append(np.where(real, found, capped))
    return np.concatenate(rows)
