"""The local cluster."""

import os

import pytest

from jldvideo.lenses.store import find_lens
from jldvideo.options import Options
from jldvideo.pipelines.catalog.cluster import gpus_for, local_client, visible_gpus

GPUS = ["3", "5", "GPU-abc"]


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5,GPU-abc")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)


def test_each_gpu_gets_one_worker():
    with local_client(visible_gpus("auto"), None) as client:
        assert sorted(client.run(lambda: os.environ["CUDA_VISIBLE_DEVICES"]).values()) == GPUS


@pytest.mark.parametrize(
    ("reference", "options", "expected"),
    [
        ("a.mp4", {}, []),
        ("a.mp4", {"skim": True}, []),
        ("a.mp4", {"exact": True, "device": "cpu"}, []),
        ("a.mp4", {"device": "cuda:1"}, ["5"]),
        ("a.mp4", {"device": "cuda"}, GPUS),
        ("a.mp4", {"exact": True}, GPUS),
        ("a.mp4", {"variant": "fast"}, GPUS),
        ("a.PNG", {}, GPUS),
        ("frames/%04d.png", {}, []),
    ],
)
def test_gpus_are_used_where_a_single_score_would_use_one(reference, options, expected):
    assert gpus_for([reference], Options.of(**options), find_lens("dinov2", None)[0]) == expected
