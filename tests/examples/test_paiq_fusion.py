"""The properties that the PAIQ paper proves of its layer."""

import pytest

torch = pytest.importorskip("torch")
Fusion = pytest.importorskip("fusion").Fusion
close = torch.testing.assert_close


@pytest.fixture(params=[(0, 0.1), (1, 0.5), (2, 0.9)], ids=str)
def layer(request):
    seed, strength = request.param
    torch.manual_seed(seed)
    layer = Fusion(5, 7, 8, strength=strength).double().requires_grad_(False)
    layer.generator.normal_(std=3)
    return layer


def normal(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def test_q_is_orthogonal_and_keeps_the_residuals_norms_and_angles(layer):
    q, identity = layer.rotation(), torch.eye(8).double()
    close(q.T @ q, identity)
    assert (q - identity).norm() > 1
    x, aggregate = normal(2, 20, 8)
    turned = (layer.update(x, aggregate) - x) / layer.strength
    close(turned @ turned.T, (aggregate - x) @ (aggregate - x).T)


def test_the_output_is_the_formula_worked_one_position_at_a_time(layer):
    base, source = normal(6, 5), normal(9, 7)
    xs, ss = layer.project_base(base), layer.project_source(source)
    plan = torch.tensor([[(x @ s / x.norm() / s.norm() / 0.1).exp() for s in ss] for x in xs])
    for _ in range(5):
        plan /= plan.sum(1, keepdim=True)
        plan /= plan.sum(0, keepdim=True)
    for x, row, output in zip(xs, plan, layer(base, source), strict=True):
        wanted = x + layer.strength * layer.rotation() @ (row @ ss / row.sum() - x)
        close(output, wanted, atol=1e-4, rtol=0)


def test_neither_the_source_tokens_order_nor_the_batch_matters(layer):
    base, source = normal(3, 196, 5), normal(3, 49, 7)
    fused = layer(base, source)
    assert fused.shape == (3, 196, 8)
    close(layer(base, source[:, torch.randperm(49)]), fused)
    close(layer(base[1], source[1]), fused[1])


def test_two_positions_stay_apart(layer):
    base, source = normal(30, 5), normal(9, 7)
    x, s = layer.project_base(base), layer.project_source(source)
    d, e, apart = map(torch.pdist, (x, layer.match(x, s) @ s, layer(base, source)))
    assert (apart >= (1 - layer.strength) * d - layer.strength * e - 1e-9).all()


def test_the_distance_under_a_shared_aggregate(layer):
    base, source = normal(2, 5), normal(1, 7)  # one source token is every position's aggregate
    d, apart = layer.project_base(base).diff(dim=0)[0], layer(base, source).diff(dim=0)[0]
    wanted = (1 - layer.strength) ** 2 * d @ d + layer.strength * (d - layer.rotation() @ d).square().sum()
    close(apart @ apart, wanted)


@pytest.mark.parametrize("rotate", [True, False])
@pytest.mark.parametrize("temperature", [1e-4, 0.1])
def test_training_moves_q_only_if_it_rotates(rotate, temperature):
    torch.manual_seed(0)
    layer = Fusion(5, 7, 8, rotate, temperature=temperature)
    layer(torch.randn(6, 5), torch.randn(40, 7)).square().sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in layer.parameters())
    torch.optim.SGD(layer.parameters(), 0.1).step()
    assert torch.equal(layer.rotation(), torch.eye(8)) != rotate


@pytest.mark.parametrize("option", [{"strength": 0}, {"strength": 1}, {"temperature": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Fusion(5, 7, 8, **option)
