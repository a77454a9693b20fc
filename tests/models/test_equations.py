"""Each of the first paper's equations against a plain restatement."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve

from atss.models import augment
from atss.models.gan import embedding
from atss.models.gan.attention import ARSA, AWCBNA, ConditionalBatchNorm
from atss.models.gan.embedding import FREE, Embedder, Setting
from atss.models.gan.networks import (
    LATENT,
    Architecture,
    Discriminator,
    Generator,
    doubled_through,
    hinge_loss,
    variety_loss,
)
from atss.pipeline.compose import poisson

CLASSES = torch.tensor([0, 2, 1, 2])


@pytest.fixture(autouse=True)
def seeded_float32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(embedding, "mixed_precision", lambda device: torch.autocast("cpu", enabled=False))


def pointwise(layer, x):
    """A 1×1 convolution on (channels, places)."""
    return layer.weight[:, :, 0, 0] @ x + layer.bias[:, None]


def test_equation_1_scales_and_shifts_by_class():
    norm, m = ConditionalBatchNorm(5, 3), torch.randn(4, 5, 1, 1)
    norm.gamma.data.normal_(), norm.beta.data.normal_()
    standard = (m - m.mean(0)) / (m.var(0, unbiased=False) + 1e-5).sqrt()
    expected = torch.stack([norm.gamma[c] * row + norm.beta[c] for c, row in zip(CLASSES, standard, strict=True)])
    torch.testing.assert_close(norm(m, CLASSES), expected, atol=1e-4, rtol=1e-4)


def test_equation_2_rescales_channels():
    block, x = AWCBNA(8, 3).eval(), torch.randn(4, 8, 4, 4)
    assert torch.equal(block(x, CLASSES), x)  # ζ starts at 0
    block.zeta.data.fill_(0.7), block.norm.gamma.data.normal_()
    for f, c, result in zip(x.flatten(2), CLASSES, block(x, CLASSES), strict=True):
        m = f @ pointwise(block.weigh, f).softmax(1).T
        normalised = block.norm(m[None, ..., None], c[None])[0, ..., 0]
        h = pointwise(block.excite, torch.nn.functional.leaky_relu(pointwise(block.squeeze, normalised), 0.2)).sigmoid()
        torch.testing.assert_close(result.flatten(1), f + 0.7 * h * f)


def test_equation_3_attends_to_pooled_places():
    block, x = ARSA(16).eval(), torch.randn(2, 16, 8, 8)
    assert torch.equal(block(x), x)  # γ starts at 0
    block.gamma.data.fill_(0.5)
    for cube, result in zip(x.flatten(2), block(x), strict=True):
        f, h = (
            pointwise(branch, cube).reshape(-1, 2, 4, 2, 4).amax((2, 4)).flatten(1) for branch in (block.f, block.h)
        )
        weights = (f.T @ pointwise(block.g, cube)).exp()
        expected = cube + 0.5 * pointwise(block.v, h @ (weights / weights.sum(0)))
        torch.testing.assert_close(result.flatten(1), expected, atol=1e-4, rtol=1e-4)


def test_equations_4_and_5():
    model = Embedder(Architecture(3)).eval()
    z, patches = torch.randn(4, LATENT), torch.rand(4, 3, 32, 32) * 2 - 1
    model.real_enough[0] = -50  # D counts no further than this
    losses = model.loss(z, CLASSES, patches, model.styles(patches))
    for index, patch in enumerate(patches):
        drawn, label = model.generator(z[[index]], CLASSES[[index]]), CLASSES[[index]]
        style = 0
        bare = torch.cat([patch, -torch.ones(1, 32, 32)])[None]
        for ours, theirs in zip(model.discriminator.features(drawn), model.discriminator.features(bare), strict=True):
            a, b = ours[0].flatten(1), theirs[0].flatten(1)
            style += ((a @ a.T - b @ b.T) / a.shape[1]).square().sum() / a.numel()
        outside = 1 - (drawn[0, 3] + 1) / 2
        pixel = (outside * (drawn[0, :3] - patch) ** 2).sum() / patch.numel()
        expected = (
            0.4 * style - 0.2 * model.discriminator(drawn, label)[0].minimum(model.real_enough[label[0]]) + 0.4 * pixel
        )
        torch.testing.assert_close(losses[index], expected, atol=1e-4, rtol=1e-3)


def test_ge_fits_only_the_free_part_and_each_aircraft_alone():
    model = Embedder(Architecture(3)).eval().requires_grad_(False)
    z, patches = torch.randn(4, LATENT), torch.rand(4, 3, 32, 32) * 2 - 1
    setting = Setting(encoder=False, steps=3, rate=0.05)
    fitted, styles = model.fit(z, CLASSES, patches, setting), model.styles(patches)
    assert torch.equal(fitted[:, FREE:], z[:, FREE:])
    assert (model.loss(fitted, CLASSES, patches, styles) < model.loss(z, CLASSES, patches, styles)).all()
    torch.testing.assert_close(model.fit(z[:1], CLASSES[:1], patches[:1], setting), fitted[:1], atol=5e-3, rtol=0)


def test_projection_discriminator():
    critic, x = Discriminator(Architecture(3)).eval(), torch.randn(4, 4, 32, 32)
    pooled = critic.features(x)[-1].sum((2, 3))
    expected = pooled @ critic.judge.weight[0] + critic.judge.bias + (critic.embed.weight[CLASSES] * pooled).sum(1)
    torch.testing.assert_close(critic(x, CLASSES), expected)


def test_hinge_and_variety_losses():
    assert hinge_loss(torch.tensor([2.0, 0.5]), torch.tensor([-3.0, 1.0])) == 0.25 + 1
    varied = torch.tensor([[1.0], [-1.0]])
    assert variety_loss(varied, 0 * varied) == pytest.approx(2**0.5)
    assert variety_loss(varied, 2 * varied) == 0


@pytest.mark.parametrize("size", [32, 64, 128])
def test_generator_is_spectrally_normalised_and_draws_its_size(size):
    generator = Generator(Architecture(3, size))
    drawn = generator(torch.randn(4, LATENT), CLASSES)
    assert drawn.shape == (4, 4, size, size) and drawn.abs().max() <= 1
    assert Discriminator(Architecture(3, size))(drawn, CLASSES).shape == (4,)
    assert torch.linalg.matrix_norm(generator.blocks[0].conv1.weight.flatten(1), 2).item() == pytest.approx(1, abs=0.06)


def test_augmentation_passes_gradients_and_leaves_masks_uncoloured():
    x = torch.rand(3, 4, 32, 32, requires_grad=True)
    assert torch.equal(augment.recolour(x)[:, 3], x[:, 3])
    augment.augment(x).sum().backward()
    assert x.grad[..., 8:24, 8:24].abs().min() > 0


def test_poisson_solver_against_a_sparse_direct_solve(rng):
    laplacians = rng.normal(size=(2, 5, 19, 26)).astype(np.float32)
    second = [sparse.diags([1.0, -2, 1], [-1, 0, 1], (n, n)) for n in (26, 19)]
    expected = spsolve(sparse.kronsum(*second).tocsc(), laplacians.reshape(10, -1).T.astype(float))
    np.testing.assert_allclose(poisson.solve(laplacians).reshape(10, -1), expected.T, atol=2e-4)


def test_poisson_removes_an_offset_and_keeps_detail(rng):
    region, detail = np.zeros((40, 40), bool), np.zeros((1, 40, 40), np.float32)
    region[8:32, 8:32], detail[:, 12:28, 12:28] = True, rng.normal(0, 500, (16, 16))
    difference = detail + 9000  # as in 16-bit imagery
    np.testing.assert_allclose(difference + poisson.membrane(difference, region), detail, atol=0.2)


def test_doubling_through_a_layer_is_doubling_and_then_the_layer():
    torch.manual_seed(0)
    layer, x = torch.nn.Conv2d(5, 3, 3, padding=1), torch.randn(2, 5, 4, 6)
    assert torch.allclose(
        doubled_through(layer, x), layer(torch.nn.functional.interpolate(x, scale_factor=2)), atol=1e-5
    )
