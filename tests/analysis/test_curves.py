import bjontegaard
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from jldvideo.analysis.curves import Point, bd_rate, guessed, hull


@given(st.integers(0, 10_000))
def test_bd_rate_agrees_with_the_bjontegaard_package(seed):
    random = np.random.default_rng(seed)
    sides = [(np.cumsum(random.uniform(100, 900, n)), 60 + np.cumsum(random.uniform(2, 7, n))) for n in (4, 6)]
    expected = bjontegaard.bd_rate(*sides[0], *sides[1], method="pchip", require_matching_points=False, min_overlap=0)
    curves = [[Point(kbps, 106 - vmaf) for kbps, vmaf in zip(*side, strict=True)] for side in sides]
    assert 100 * bd_rate(*curves) == pytest.approx(expected, abs=1e-6)


def test_bd_rate_needs_monotonic_curves_that_overlap():
    curve = [Point(100, 0.2), Point(200, 0.1)]
    with pytest.raises(ValueError, match="share no"):
        bd_rate(curve, [Point(300, 0.05), Point(400, 0.04)])
    with pytest.raises(ValueError, match="rises"):
        bd_rate(curve, [Point(100, 0.1), Point(200, 0.2)])


@given(st.integers(0, 10_000))
def test_the_hull_is_the_lower_left_of_qhulls(seed):
    points = np.random.default_rng(seed).uniform(1, 2, (25, 2))
    whole = ConvexHull(np.vstack([points, [[points[:, 0].min(), 9], [9, points[:, 1].min()]]]))
    assert [list(point[:2]) for point in hull([Point(*row) for row in points])] == sorted(
        points[whole.vertices[whole.vertices < 25]].tolist()
    )


def test_guesses_follow_an_exponential_curve():
    def true(crf):
        return Point(2000 * 2 ** ((23 - crf) / 6), 0.04 * 2 ** ((crf - 23) / 9), (1, 1), crf)

    assert np.allclose(
        [p[:2] for p in guessed([true(23), true(32)], [15, 28, 40], 9)], [true(crf)[:2] for crf in (15, 28, 40)]
    )
