"""Looking frames of the encode up anywhere in the reference, which finds the far side of a gap of any length."""

from functools import cached_property

import numpy as np
lazy from scipy.spatial import KDTree

from jldvideo.media.pairing.fit import DOUBT, NOISE, chunks
from jldvideo.media.pairing.timemap import TimeMap
from jldvideo.media.pairing.track import Track

_SKETCH, _KEY = 48, 12  # Dimensions: for comparing frames, and of those, for the tree.
_PROBE_EVERY = 8
_HITS = 24  # A shot may be used many times.
_NEARBY = np.arange(-8, 9)
_AFAR = np.arange(-512, 513, 8)


class Index:
    """Random projections of both files' signatures. They are made on first use, which most pairs never come to."""

    def __init__(self, reference: Track, distorted: Track) -> None:
        self._tracks = reference, distorted

    @cached_property
    def sketches(self) -> list[np.ndarray]:
        cells = self._tracks[0].signatures(np.zeros(1, int)).shape[1]
        basis = np.random.default_rng(0).normal(0, (cells * _SKETCH) ** -0.5, (cells, _SKETCH))
        return [
            np.concatenate(
                [(track.signatures(each) @ basis).astype(np.float32) for each in chunks(np.arange(len(track)))]
            )
            for track in self._tracks
        ]


class Search:
    def __init__(self, index: Index, time_map: TimeMap) -> None:
        self._index, self._map = index, time_map

    def _keys(self, sketches: np.ndarray, times: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Mostly what changes next, which a logo or a badly coded background does not touch."""
        later = np.searchsorted(times, times[frames] + self._map.second * 0.405).clip(max=len(times) - 1)
        return np.hstack([sketches[frames, :_KEY] / 4, (sketches[later] - sketches[frames])[:, -_KEY:]])

    @cached_property
    def _tree(self) -> tuple[KDTree, np.ndarray]:
        times = self._map.reference
        keys = self._keys(self._index.sketches[0], times, np.arange(len(times)))
        # The frames of a still picture would crowd out every other hit.
        frames = np.flatnonzero(np.append(True, np.diff(keys, axis=0).any(1)))
        return KDTree(keys[frames]), frames

    def shifts(self, frames: np.ndarray, standing: int) -> list[int]:
        """Shifts near which some of these frames may fit."""
        (tree, listed), time_map = self._tree, self._map
        probes = frames[::_PROBE_EVERY]
        keys = self._keys(self._index.sketches[1], time_map.distorted, probes)
        found = []
        for probe, hits in zip(probes, tree.query(keys, range(1, min(_HITS, tree.n) + 1), eps=1)[1], strict=True):
            shifts = np.rint((time_map.reference[listed[hits]] - time_map.distorted[probe]) / time_map.step).astype(int)
            nearby, afar = (self._costs(probe + around, shifts) for around in (_NEARBY, _AFAR))
            # Of a shot's several uses, the right one also explains the shots around it, or is the next to come.
            alike = shifts[nearby < nearby.min() + 4 * DOUBT]
            found += [shifts[afar.argmin()], shifts[nearby.argmin()], alike[np.abs(alike - standing).argmin()]]
        return found

    def _costs(self, frames: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        originals, encoded = self._index.sketches
        frames = frames[(frames >= 0) & (frames < len(encoded)), None]
        shown = self._map.shown(frames, shifts).clip(0, len(originals) - 1)
        return np.log(np.square(encoded[frames] - originals[shown]).sum(2) + NOISE).mean(0)
