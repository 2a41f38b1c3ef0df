import copy

import pytest
import torch

from qc_cstar_qiskit.nn import CayleyAdam, Isometry


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def drift(matrix):
    matrix = matrix.detach().to(torch.complex128)
    return (matrix.mH @ matrix - torch.eye(matrix.shape[-1])).abs().max().item()


def literal_steps(matrix, gradients, lr, beta1=0.9, beta2=0.999, eps=1e-8):
    identity = torch.eye(len(matrix), dtype=matrix.dtype)
    momentum, second = torch.zeros_like(matrix), 0.0
    for step, gradient in enumerate(gradients, 1):
        momentum = beta1 * momentum + (1 - beta1) * gradient
        second = beta2 * second + (1 - beta2) * torch.linalg.norm(gradient) ** 2
        ratio = (1 - beta1**step) * ((second / (1 - beta2**step)) ** 0.5 + eps)
        half = (identity - matrix @ matrix.mH / 2) @ momentum @ matrix.mH
        skew = (half - half.mH) / ratio
        momentum = ratio * skew @ matrix
        size = min(lr, 1 / torch.linalg.matrix_norm(skew, 1))
        inverse = torch.linalg.inv(identity + size / 2 * skew)
        matrix = inverse @ (identity - size / 2 * skew) @ matrix
    return matrix


@pytest.mark.parametrize("lr", [0.01, 5.0])
@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (6, 4), (16, 3), (8, 1)])
def test_steps_match_the_literal_rule_for_each_matrix_of_a_stack(shape, lr):
    weights = Isometry(*shape, stack=(2,)).double()
    with torch.no_grad():
        weights().copy_(torch.linalg.qr(weights()).Q)
    start = weights().detach().clone()
    gradients = torch.randn(12, 2, *shape, dtype=torch.complex128)
    gradients[:, 1] *= 100
    optimizer = CayleyAdam(weights.parameters(), lr)
    for gradient in gradients:
        weights.pairs.grad = torch.view_as_real(gradient)
        optimizer.step()
    for k in range(2):
        expected = literal_steps(start[k], gradients[:, k], lr)
        torch.testing.assert_close(weights()[k], expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (32, 32), (64, 5), (512, 2)])
def test_single_precision_stays_unitary_over_ten_thousand_steps(shape):
    weights = Isometry(*shape)
    optimizer = CayleyAdam(weights.parameters(), lr=1.0)
    worst = 0.0
    for _ in range(10_000):
        weights.pairs.grad = torch.randn(*shape, 2)
        optimizer.step()
        worst = max(worst, drift(weights()))
    assert worst < 1e-5


@pytest.mark.parametrize("shape", [(4, 4), (12, 3), (300, 2)])
def test_descends_to_the_polar_factor_with_a_complex_parameter_and_a_scheduler(shape):
    target = torch.randn(*shape, dtype=torch.complex64)
    matrix = torch.nn.Parameter(Isometry(*shape)().detach().clone())
    optimizer = CayleyAdam([matrix], lr=0.3)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.3, total_steps=1500)

    def closure():
        optimizer.zero_grad()
        loss = (matrix.conj() - target.conj()).abs().square().sum()
        loss.backward()
        return loss

    for _ in range(1500):
        optimizer.step(closure)
        scheduler.step()
    left, _, right = torch.linalg.svd(target, full_matrices=False)
    torch.testing.assert_close(matrix.detach(), left @ right, atol=2e-3, rtol=0)


def test_groups_have_their_own_rates_and_zero_gradients_change_nothing():
    parts = [Isometry(4, 4) for _ in range(4)]
    before = [part().detach().clone() for part in parts]
    groups = [{"params": [parts[0].pairs], "lr": 0.0}, {"params": [p.pairs for p in parts[1:]]}]
    optimizer = CayleyAdam(groups)
    parts[0].pairs.grad, parts[1].pairs.grad = torch.randn(2, 4, 4, 2)
    parts[2].pairs.grad = torch.zeros(4, 4, 2)
    optimizer.step()
    unchanged = [torch.equal(part(), old) for part, old in zip(parts, before, strict=True)]
    assert unchanged == [True, False, True, True]


@pytest.mark.parametrize("view", [lambda t: t, torch.view_as_complex])
def test_state_dict_resumes_the_same_run(view):
    gradients = torch.randn(20, 8, 2, 2)

    def run(parameter, optimizer, steps):
        for gradient in steps:
            parameter.grad = view(gradient)
            optimizer.step()

    first = torch.nn.Parameter(view(Isometry(8, 2).pairs.detach()))
    optimizer = CayleyAdam([first], lr=0.05)
    run(first, optimizer, gradients[:10])
    second = copy.deepcopy(first)
    resumed = CayleyAdam([second], lr=9.0)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    run(first, optimizer, gradients[10:])
    run(second, resumed, gradients[10:])
    torch.testing.assert_close(first, second, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("parameter", "options", "message"),
    [
        (torch.eye(3), {}, "must be complex"),
        (2 * torch.eye(3, dtype=torch.complex64), {}, "orthonormal"),
        (torch.eye(2, 3, dtype=torch.complex64), {}, "square or tall"),
        (torch.eye(2, dtype=torch.complex64), {"lr": -1}, "lr"),
        (torch.eye(2, dtype=torch.complex64), {"betas": (1, 0.5)}, "betas"),
    ],
)
def test_bad_arguments(parameter, options, message):
    with pytest.raises(ValueError, match=message):
        CayleyAdam([torch.nn.Parameter(parameter)], **options)
