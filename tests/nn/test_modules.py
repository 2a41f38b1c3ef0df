import numpy as np
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qc_cstar_qiskit import nn


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def states(*shape):
    return torch.randn(*shape, dtype=torch.complex128)


@pytest.mark.parametrize(
    ("inputs", "outputs", "interaction"),
    [(1, 1, True), (3, 3, True), (3, 3, False), (2, 5, True), (4, 2, True), (1, 3, True)],
)
def test_layer_is_its_block_matrix(inputs, outputs, interaction):
    layer = nn.CStarLayer(2, inputs, outputs, interaction=interaction).double()
    q, blocks = states(2, 5, inputs, 4), layer.blocks()
    for i in range(outputs):
        expected = sum(q[..., k, :] @ blocks[i, k].T for k in range(inputs))
        torch.testing.assert_close(layer(q)[..., i, :], expected)
        for k in range(inputs):
            unitary = np.allclose((blocks[i, k].mH @ blocks[i, k]).detach(), np.eye(4), atol=1e-6)
            assert unitary == (i == k)
            assert bool(blocks[i, k].any()) == (interaction or i == k)


@pytest.mark.parametrize("interaction", [False, True])
def test_permuted_layer_is_commutative_exactly_without_interaction(interaction):
    """Section 3.3: d × d blocks of size m are also m × m blocks of size d."""
    layer = nn.CStarLayer(2, 3, interaction=interaction).double()
    swapped, q = layer.blocks().permute(2, 3, 0, 1), states(3, 4)
    torch.testing.assert_close(torch.einsum("abik,bk->ai", swapped, q.T), layer(q).T)
    first, second = swapped[0, 1], swapped[2, 3]
    assert torch.allclose(first @ second, second @ first) != interaction


def test_activations():
    q = states(5, 2, 4)
    torch.testing.assert_close(nn.Normalize()(q), q / q.norm(dim=-1, keepdim=True))
    torch.testing.assert_close(nn.Scale()(q), q / 2)
    for size in (1e-30, 1e30):
        small = nn.Normalize()((q * size).to(torch.complex64))
        torch.testing.assert_close(small, nn.Normalize()(q).to(torch.complex64))


def test_normalizing_zero_gives_a_state_and_a_finite_gradient():
    zero = torch.zeros(1, 4, dtype=torch.complex64, requires_grad=True)
    result = nn.Normalize()(zero)
    result.real.sum().backward()
    assert result.tolist() == [[1, 0, 0, 0]]
    assert zero.grad.isfinite().all()


def test_net_applies_the_scale_once():
    q = nn.Normalize()(states(5, 2, 16))
    net = nn.CStarNet(4, [2] * 5, interaction=False, activation="scale").double()
    np.testing.assert_allclose(net(q).norm(dim=-1).detach(), 0.25, atol=1e-5)
    np.testing.assert_allclose(nn.CStarNet(4, [2, 3, 1]).double()(q).norm(dim=-1).detach(), 1)


def test_readouts_match_qiskit():
    q = nn.Normalize()(states(3, 8))
    projectors, observables = nn.Projectors(3, 5).double(), nn.Observables(3, 2).double()
    vectors, matrices = projectors.vectors().detach().numpy(), observables.matrices().detach()
    torch.testing.assert_close(matrices, matrices.mH)
    assert matrices.imag.abs().max() > 0.1
    for state in q:
        reference = Statevector(state.numpy())
        expected = [reference.expectation_value(np.outer(p, p.conj())) for p in vectors.T]
        np.testing.assert_allclose(projectors(state).detach(), expected, atol=1e-12)
        expected = [reference.expectation_value(matrix) for matrix in matrices.numpy()]
        np.testing.assert_allclose(observables(state).detach(), expected, atol=1e-12)


@pytest.mark.parametrize("entangler", ["unitary", "cz", None])
@pytest.mark.parametrize(("qubits", "layers"), [(1, 1), (2, 2), (4, 2), (5, 3)])
def test_line_ansatz_matches_a_circuit_written_by_hand(qubits, layers, entangler):
    ansatz = nn.LineAnsatz(qubits, layers, entangler).double()
    inputs = 3 * torch.randn(2, ansatz.num_inputs, dtype=torch.float64)
    for row, state in zip(inputs, ansatz(inputs).detach(), strict=True):
        circuit, blocks = QuantumCircuit(qubits), iter(ansatz.blocks().detach().numpy())
        for index, angles in enumerate(row.reshape(layers + 1, qubits, 2).tolist()):
            for qubit, (theta, phi) in enumerate(angles):
                circuit.u(theta, phi, 0, qubit)
            for low in range(index % 2, qubits - 1, 2) if index < layers else ():
                if entangler == "cz":
                    circuit.cz(low, low + 1)
                elif entangler:
                    left, _, right = np.linalg.svd(next(blocks))
                    circuit.unitary(left @ right, [low, low + 1])
        np.testing.assert_allclose(state, Statevector(circuit).data, atol=1e-5)


def test_dense_ansatz_is_the_product_of_its_layers():
    ansatz, inputs = nn.DenseAnsatz(2, 3).double(), torch.randn(4, 8, dtype=torch.float64)
    q = torch.view_as_complex(inputs.view(4, 4, 2))
    first, second, third = ansatz.unitaries()
    expected = (third @ second @ first @ (q / q.norm(dim=1, keepdim=True)).T).T
    torch.testing.assert_close(ansatz(inputs), expected)


def encoder(ansatz):
    front_end = nn.MLPFrontEnd(3, ansatz.num_inputs, widths=[4], dropout=0)
    return nn.StateEncoder(nn.Standardize([3]), front_end, ansatz)


ROWS = torch.linspace(-1, 2, 12, dtype=torch.float64).view(4, 3).sin()
GRADIENT_CASES = {
    "net": lambda: (nn.CStarNet(1, [2, 3, 2]), [states(2, 2, 2)]),
    "scaled net": lambda: (nn.CStarNet(1, [2, 2], activation="scale"), [states(2, 2, 2)]),
    "projectors": lambda: (nn.Projectors(2, 3), [states(2, 4)]),
    "observables": lambda: (nn.Observables(2, 2), [states(2, 4)]),
    "line": lambda: (nn.LineAnsatz(3), [torch.randn(2, 18, dtype=torch.float64)]),
    "dense": lambda: (nn.DenseAnsatz(2), [torch.randn(2, 8, dtype=torch.float64)]),
    "classes": lambda: (
        nn.ClassObjective(encoder(nn.LineAnsatz(2, 1)), 4),
        [ROWS, torch.arange(4)],
    ),
    "many": lambda: (nn.ClassObjective(encoder(nn.DenseAnsatz(1)), 4), [ROWS, torch.arange(4)]),
    "values": lambda: (nn.RegressionObjective(encoder(nn.DenseAnsatz(1)), 3), [ROWS, ROWS.cos()]),
    "decoder": lambda: (nn.ReconstructObjective(encoder(nn.DenseAnsatz(1)), width=3), [ROWS]),
}


@pytest.mark.parametrize("case", GRADIENT_CASES)
def test_gradcheck(case):
    module, inputs = GRADIENT_CASES[case]()
    weights = dict(module.double().eval().named_parameters())
    first = inputs[0].clone().requires_grad_()

    def call(first, *values):
        given = dict(zip(weights, values, strict=True))
        return torch.func.functional_call(module, given, (first, *inputs[1:]))

    assert torch.autograd.gradcheck(call, (first, *weights.values()))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 5, 33), (2, 70, 70)])
def test_conv_front_end_takes_any_image_and_shifts_only_in_training(shape):
    front_end, images = nn.ConvFrontEnd(shape, 6, max_shift=1, dropout=0), torch.randn(8, *shape)
    assert torch.equal(front_end(images), front_end(images)) == (shape == (1, 1, 1))
    assert torch.equal(front_end.eval()(images), front_end(images))
    assert front_end(images).shape == (8, 6)


def test_standardize_keeps_a_small_spread_at_a_large_offset_and_ignores_constants():
    noise = np.random.default_rng(0).normal(size=500)
    table = np.stack([1e12 + noise, 1e200 * noise, np.full(500, 0.1)], axis=1)
    standardize = nn.Standardize([3])
    standardize.fit(table)
    scaled = standardize(torch.tensor(table + np.array([0, 0, 5])))
    expected = (noise - noise.mean()) / noise.std()
    np.testing.assert_allclose(scaled.T, [expected, expected, 0 * noise], atol=1e-3)
    np.testing.assert_allclose(standardize.inverse(scaled), table)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.CStarLayer(2, 2, 3, interaction=False), "out_circuits"),
        (lambda: nn.CStarLayer(2, 2)(states(3, 4)), r"\(\.\.\., 2, 4\)"),
        (lambda: nn.Standardize([4])(torch.ones(3, 8)), r"shape \(4,\)"),
        (lambda: nn.LineAnsatz(2)(torch.ones(3, 8)), "batch, 12"),
        (lambda: nn.CStarLayer(40), "num_qubits"),
        (lambda: nn.CStarLayer(12, 100_000), "GiB"),
        (lambda: nn.CStarNet(2, [1]), "widths"),
        (lambda: nn.CStarNet(2, [1, 1], activation="relu"), "activation"),
        (lambda: nn.Projectors(2, 5), "count"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
