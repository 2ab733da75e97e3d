import numpy as np
import pytest
from scipy import stats

from jldvideo.analysis.agreement import agreement


def test_statistics_of_a_known_logistic():
    random = np.random.default_rng(0)
    scores, sources = random.uniform(0, 1, 200), np.arange(200) % 10
    truth = 5 - 4 / (1 + np.exp(-10 * (scores - 0.4)))
    ratings = truth + random.normal(0, 0.2, 200)
    found = agreement(
        {"good": scores, "poor": scores + random.normal(0, 0.3, 200), "flat": scores * 0}, ratings, sources
    )
    good = found["metrics"]["good"]
    assert good["srcc"] == pytest.approx(-stats.spearmanr(scores, ratings).statistic)
    assert good["krcc"] == pytest.approx(-stats.kendalltau(scores, ratings).statistic)
    assert good["plcc"] == pytest.approx(stats.pearsonr(truth, ratings).statistic, abs=1e-3)
    assert good["rmse"] == pytest.approx(np.std(ratings - truth), rel=0.02)
    assert good["ci95"]["srcc"][0] < good["srcc"] < good["ci95"]["srcc"][1]
    assert found["differences"][0]["ci95"]["srcc"][0] > 0
    assert found["metrics"]["flat"]["srcc"] is None


def test_within_source_ignores_differences_between_sources():
    sources, level = np.repeat(range(4), 5), np.tile(np.arange(5.0), 4)
    metrics = {"shifted": level + np.array([30, 0, 20, 10])[sources]}
    assert agreement(metrics, level, sources)["metrics"]["shifted"]["srcc"] < 0.5
    assert agreement(metrics, level, sources, within_source=True)["metrics"]["shifted"]["srcc"] == pytest.approx(1)
