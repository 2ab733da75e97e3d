"""The GPU's batching and its benchmark, rehearsed on the CPU. benchmarks/gpu.py runs them on a real one."""

import runpy
import subprocess
import sys

import pytest
import torch

import jldvideo
from jldvideo.backends import fusing
from jldvideo.backends.with_torch import TorchBackend
from jldvideo.scoring import batching, scorer
from tests.support import ROOT, filtered


@pytest.mark.parametrize("exact", [False, True])
def test_torch_in_batches_of_a_gpus_size_agrees_with_numpy(exact, source, encode, tmp_path, monkeypatch):
    steps = f"trim=end_frame={6 if exact else 16}"
    source, encode = (filtered(path, steps, tmp_path / path.name) for path in (source, encode))
    options = {"exact": True} if exact else {"tolerance": 0.04}
    encodes = [
        encode,
        filtered(source, "scale=128:72", tmp_path / "half.mp4"),
        filtered(encode, "fps=50", tmp_path / "double.mp4"),
    ]

    def scores():
        scorer.shared_scorer.cache_clear()
        return [result.jld for result in jldvideo.score_renditions(source, encodes, precision="float32", **options)]

    by_numpy, backend = scores(), TorchBackend()
    backend.batch_pixels, backend.batch_tokens = 2**22, 2**13
    monkeypatch.setattr(scorer, "choose_backend", lambda *_: backend)
    assert scores() == pytest.approx(by_numpy, rel=1e-4)
    scorer.shared_scorer.cache_clear()


@pytest.fixture
def fused(monkeypatch):
    """Scores as a GPU would, on the CPU, with a compiler that may spoil its graphs. Returns the graphs too."""

    def score(*pair, spoil=1.0, **options):
        graphs, backend = [], TorchBackend()
        backend.batch_pixels = 2**17

        def compiler(graph, inputs):
            graphs.append(graph)
            return lambda *inputs: [each * spoil for each in graph(*inputs)]

        def shared_scorer(lens, variant, weights, *_):
            made = scorer.Scorer(backend, lens, variant, weights)
            made.fuser = fusing.Fuser(compiler)
            return made

        with monkeypatch.context() as patch:
            patch.setattr(fusing, "WORTH_PIXELS", 100_000)
            patch.setattr(batching, "shared_scorer", shared_scorer)
            return jldvideo.score(*pair, exact=True, **options), graphs

    return score


@pytest.mark.parametrize("space_time", [False, True])
def test_one_graph_serves_every_batch_and_equals_the_plain_path(space_time, fused, source, video_lens, tmp_path):
    steps = "scale=128:72" if space_time else "scale=128:72,trim=end_frame=21"
    reference = filtered(source, steps, tmp_path / "reference.mp4")
    encode = filtered(reference, "scale=96:54,lutyuv=u=val+1:enable='gte(n,12)'", tmp_path / "encode.mp4", "-crf 30")
    options = {"lens": video_lens} if space_time else {}
    plain = jldvideo.score(reference, encode, exact=True, precision="float32", **options)
    compiled, graphs = fused(reference, encode, **options)
    assert len(graphs) == 1 and compiled.provenance["compiled"] and not plain.provenance["compiled"]
    assert compiled.timeline.jld == pytest.approx(plain.timeline.jld, rel=1e-3)
    if space_time:
        spoiled, graphs = fused(reference, encode, spoil=1.01, **options)
        assert len(graphs) == 1 and not spoiled.provenance["compiled"]
        assert spoiled.jld == pytest.approx(plain.jld, rel=1e-4)


def test_a_sampled_score_does_not_import_torch(source, encode):
    command = [sys.executable, "-X", "importtime", "-m", "jldvideo", "score", source, encode, "--tolerance", "20%"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " numpy\n" in imported and not any(f" {name}\n" in imported for name in ("torch", "pandas", "scipy", "dask"))


def test_the_gpu_command(source, encode, tmp_path, monkeypatch):
    script = str(ROOT / "benchmarks/gpu.py")

    def run_here(*arguments):
        monkeypatch.setattr(sys, "argv", [script, str(tmp_path), *arguments])
        runpy.run_path(script, run_name="__main__")

    run_here("--export")
    if not torch.cuda.is_available():
        with pytest.raises(SystemExit, match="no CUDA device"):
            run_here()
    # The rehearsal has a process of its own, in which the exported weights are all there is.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pair = [filtered(path, "trim=end_frame=17", tmp_path / path.name) for path in (source, encode)]
    options = ["--device", device, "--display", "144p", "--width", "64", "--seconds", "0"]
    command = [sys.executable, script, tmp_path, *pair, *options]
    rehearsal = subprocess.run(command, capture_output=True, text=True, check=False)
    assert rehearsal.returncode == 0 and "from files" in rehearsal.stdout, rehearsal.stderr
