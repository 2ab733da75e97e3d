import numpy as np
import pytest
import torch

import jldvideo
from examples.make import scene
from jldvideo import JLD, JldError
from jldvideo.backends.with_torch import TorchBackend
from jldvideo.encoders.weights import Checkpoint
from jldvideo.lenses.store import find_lens


@pytest.fixture(scope="module")
def pair():
    clean = torch.from_numpy(np.stack(list(scene(2, 150, 120)))).permute(0, 3, 1, 2) / 255
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    return clean, (clean + 0.05 * noise).clamp(0, 1)


@pytest.mark.parametrize("variant", ["pyramid", "full", "fast", "lin", "raw"])
def test_the_module_agrees_with_score(variant, pair):
    loss, (clean, noisy) = JLD(variant), pair
    expected = [jldvideo.score(x, y, variant=variant).jld for x, y in zip(clean, noisy, strict=True)]
    assert loss(clean, noisy).tolist() == pytest.approx(expected, rel=1e-3)
    clip = jldvideo.score(clean, noisy, variant=variant, exact=True, precision="float32").jld
    assert float(loss(clean[None], noisy[None])) == pytest.approx(clip, rel=1e-3)


def test_the_module_sees_motion_and_flicker_as_score_does():
    clean = torch.from_numpy(np.stack(list(scene(10, 128, 72)))).permute(0, 3, 1, 2) / 320 + 0.1
    flickering = (clean + 0.02 * (torch.arange(10) % 2)[:, None, None, None]).requires_grad_()
    expected = jldvideo.score(clean, flickering, exact=True, precision="float32", ref_as="rate=60", dist_as="rate=60")
    value = JLD("pyramid", rate=60)(clean[None], flickering[None])
    assert value.item() == pytest.approx(expected.jld, rel=1e-3) and expected.parts.flicker > expected.parts.picture
    assert torch.autograd.grad(value, flickering)[0].sum((1, 2, 3)).sign().tolist()[2:6] == [-1, 1, -1, 1]


@pytest.mark.parametrize("variant", ["pyramid", "full", "lin"])
def test_gradients_are_right_and_finite_at_zero(variant, pair):
    loss, clean = JLD(variant, reduction="sum"), pair[0][:1]
    same = clean.clone().requires_grad_()
    assert loss(clean, same) == 0
    assert torch.autograd.grad(loss(clean, same), same)[0].isfinite().all()

    noisy = pair[1][:1].clone().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(clean, noisy), noisy)
    step = 0.02 * gradient / gradient.norm()
    with torch.no_grad():
        assert float(loss(clean, noisy + step) - loss(clean, noisy - step)) == pytest.approx(
            0.04 * float(gradient.norm()), rel=0.03
        )
    assert not list(loss.parameters()) and not loss.state_dict()


def test_descent_restores_a_noisy_picture(pair):
    loss, clean = JLD("fast", full_matrix=True), pair[0][:1, :, :112, :112]
    grey_noise = 0.05 * torch.randn(1, 1, 112, 112, generator=torch.Generator().manual_seed(0))
    picture = (clean + grey_noise).contiguous().requires_grad_()
    start = float(loss(clean, picture.detach())), float((picture.detach() - clean).square().mean())
    optimiser = torch.optim.LBFGS(
        [picture], max_iter=150, line_search_fn="strong_wolfe", tolerance_grad=0, tolerance_change=0
    )

    def closure():
        optimiser.zero_grad()
        value = 1e3 * loss(clean, picture).square().sum()
        value.backward()
        return value

    optimiser.step(closure)
    assert float(loss(clean, picture.detach())) < start[0] / 10
    assert float((picture.detach() - clean).square().mean()) < start[1] / 2


def test_the_full_matrix_sees_an_error_that_the_lens_misses(pair):
    plain, whole = JLD("lin"), JLD("lin", full_matrix=True)
    clean = 0.25 + pair[0][:1, :, :28, :28] / 2
    # `lin` is linear, so a grey pattern in the null space of its 64 filters is hidden from it exactly.
    projection = Checkpoint("dinov2")["embeddings.patch_embeddings.projection.weight"].reshape(384, 3, 196)
    grey = (projection / np.array([[0.229], [0.224], [0.225]], np.float32)).sum(1)
    filters = torch.from_numpy(find_lens("dinov2", "lin")[0].basis.T @ grey)
    noise = torch.randn(196, generator=torch.Generator().manual_seed(0))
    hidden = noise - torch.linalg.pinv(filters.double()).float() @ filters @ noise
    damaged = clean + 0.05 * hidden.view(14, 14).repeat(2, 2)
    assert (damaged - clean).std() > 0.03
    assert plain(clean, damaged) < 1e-4 and whole(clean, damaged) > 0.005


def test_the_map_shows_where(pair):
    clean = pair[0]
    damaged = clean.clone()
    damaged[:, :, 32:46, 75:89] = 1
    heat = JLD("fast").map(clean, damaged)
    assert heat.shape == (2, 8, 10) and divmod(int(heat[0].argmax()), 10) == (2, 5)
    assert JLD("pyramid").map(clean[None], damaged[None]).shape == (1, 2, 8, 10)


def test_wrong_ranges_and_shapes_are_refused(pair):
    loss, (clean, noisy) = JLD("lin"), pair
    for x, y in (
        (clean * 255, noisy * 255),
        (clean * 2 - 1, noisy * 2 - 1),
        (clean - 0.5, noisy - 0.5),
        (clean, noisy[:1]),
        (clean.byte(), noisy.byte()),
    ):
        with pytest.raises(JldError):
            loss(x, y)


@pytest.mark.parametrize(
    "allow_rounding",
    [
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: setattr(torch.backends.mkldnn.matmul, "fp32_precision", "bf16"),
    ],
    ids=["medium", "allow_tf32", "fp32_precision"],
)
def test_a_trainers_rounded_products_do_not_reach_the_pictures(allow_rounding, pair, monkeypatch):
    """Only some processors round, so this also watches the setting itself."""

    def settings():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision

    def values():
        return JLD("pyramid")(*pair).tolist(), jldvideo.score(pair[0][0], pair[1][0], variant="fast").jld

    expected, seen, linear = values(), set(), TorchBackend.linear
    monkeypatch.setattr(TorchBackend, "linear", lambda *arguments: seen.add(settings()) or linear(*arguments))
    allow_rounding()
    try:
        theirs = settings()
        assert values() == expected and seen == {("ieee", "ieee")} and settings() == theirs
    finally:
        torch.set_float32_matmul_precision("highest")
