"""The GPU's batching and its benchmark, rehearsed on the CPU. benchmarks/gpu.py runs them on a real one."""

import subprocess
import sys

import pytest
import torch

import jldvideo
from jldvideo.scoring import scorer
from tests.support import ROOT, filtered


@pytest.mark.parametrize("exact", [False, True])
def test_batches_of_a_gpus_size_give_the_same_scores(exact, source, encode, tmp_path, monkeypatch):
    encodes = [
        encode,
        filtered(source, "scale=128:72", tmp_path / "half.mp4"),
        filtered(encode, "fps=50", tmp_path / "double.mp4"),
    ]

    def scores():
        scorer.shared_scorer.cache_clear()
        return [result.jld for result in jldvideo.score_renditions(source, encodes, exact=exact, precision="float32")]

    small = scores()
    monkeypatch.setattr(scorer, "CPU_BATCH_PIXELS", 2**22)
    assert scores() == pytest.approx(small, rel=1e-5)
    scorer.shared_scorer.cache_clear()


def test_the_gpu_command(tmp_path, monkeypatch):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, ROOT / "benchmarks/gpu.py", tmp_path, *arguments],
            capture_output=True,
            text=True,
            check=False,
        )

    assert run("--export").returncode == 0
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    if not torch.cuda.is_available():
        assert "no CUDA device" in run().stderr
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rehearsal = run("--device", device, "--display", "144p", "--width", "64", "--seconds", "0")
    assert rehearsal.returncode == 0 and "from files" in rehearsal.stdout, rehearsal.stderr
