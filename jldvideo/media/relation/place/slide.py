"""Telling a later moment of a pan or zoom from a crop.

One pair of frames fits almost as well at any offset in time, with the place moved to suit. Several pairs that share one
offset and one place do not: the camera's speed changes, and things move in front of it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from jldvideo.media.relation.place.register import Area, Lumas, Overlay

Pair = tuple[int, int]  # A frame of the reference, and one of the encode.
_FRAMES, _CELLS = 5, 96
_BETTER = 0.02  # In log misfit, for another offset to win.
_HOPELESS = np.log(4)
_AT_ITS_BEST, _LIKE_THE_BEST = 1.5, 3  # A pair's misfit, over its encoded frame's least, and over any pair's.


class Slide:
    """A few of the encode's frames, held against the reference's at one offset after another."""

    def __init__(self, frames: Overlay, times_s: Sequence[Sequence[float]], pair: Pair) -> None:
        """`pair` is the best so far. Offsets count the reference's frames from there."""
        self._frames, self._pair = frames, pair
        self._ref_s, dist_s = np.array(times_s[0]), np.array(times_s[1])
        self._frame_s = float(np.median(np.diff(self._ref_s))) if len(self._ref_s) > 1 else 1e-3
        due_s = dist_s - dist_s[pair[1]] + self._ref_s[pair[0]]
        shared = np.flatnonzero(self._in_reference(due_s))
        spread = shared[np.linspace(0, len(shared) - 1, _FRAMES - 1).round().astype(int)]
        # Before it lags behind slow motion, a starved encode is at its best.
        self._encoded = np.unique([0, pair[1], *spread])
        self._due_s = due_s[self._encoded]

    def _in_reference(self, times_s: np.ndarray) -> np.ndarray:
        return (times_s > self._ref_s[0] - self._frame_s / 2) & (times_s < self._ref_s[-1] + self._frame_s / 2)

    def _shown(self, offset: int) -> np.ndarray:
        return np.abs(self._ref_s - (self._due_s[:, None] + offset * self._frame_s)).argmin(1)

    def _walk(self, offsets: range, place: Area) -> Iterator[tuple[int, np.ndarray]]:
        """Each frame's log misfit, or NaN outside the reference. The place follows, for as long as it fits at all."""
        least, frames = np.inf, self._frames
        for offset in offsets:
            inside = self._in_reference(self._due_s + offset * self._frame_s)
            if offset and inside.sum() <= len(inside) / 2:
                return
            shown, encoded = self._shown(offset)[inside], self._encoded[inside]
            values = frames.ref.values[shown], frames.dist.values[encoded]
            overlay = Overlay(*map(Lumas, values))
            place = overlay.refined(place, [_CELLS // 2, _CELLS])[0]
            if not (fits := overlay.fits([place], _CELLS)):
                return
            misfits = np.full(len(inside), np.nan)
            misfits[inside] = np.log(fits[0].misfits)
            yield offset, misfits
            least = min(least, np.nanmean(misfits))
            if np.nanmean(misfits) > least + _HOPELESS:
                return

    def best_pairs(self, place: Area, misfit: float, reach: int) -> list[Pair]:
        """Those at the best offset within `reach` that fit well there, which any beyond a cut do not.

        `place` and `misfit` are those of the best pair so far.
        """
        walks = [self._walk(range(0, way * (reach + 1), way), place) for way in (1, -1)[: 1 + bool(reach)]]
        if not (found := dict(step for walk in walks for step in walk)):
            return [self._pair]
        offsets, misfits = np.array(list(found)), np.array(list(found.values()))
        excess = misfits - np.fmin.reduce(misfits)
        best = (np.nanmean(excess, 1) + _BETTER * (offsets != 0)).argmin()
        good = (excess[best] < np.log(_AT_ITS_BEST)) & (
            misfits[best] < np.nanmin(misfits[best]) + np.log(_LIKE_THE_BEST)
        )
        # Where most frames lie beyond a cut, one may fit by chance. Alone, it is no better evidence than the first.
        if good.sum() == 1 and misfits[best, good] > np.log(_AT_ITS_BEST * misfit):
            return [self._pair]
        pairs = zip(self._shown(offsets[best])[good].tolist(), self._encoded[good].tolist(), strict=True)
        return list(pairs) or [self._pair]
