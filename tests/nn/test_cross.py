import pytest
import torch

from qc_cstar_qiskit import nn


@pytest.mark.parametrize(("qubits", "batch"), [(1, 3), (6, 160)], ids=["small", "large"])
@pytest.mark.parametrize(("rows", "first"), [(4, 0), (2, 2), (1, 1)])
def test_values_and_gradients_match_the_whole_matrix(qubits, batch, rows, first):
    torch.manual_seed(0)
    layer = nn.CStarLayer(qubits, 4, rows, first=first)
    states = torch.randn(batch, 4, 2**qubits, dtype=torch.complex64, requires_grad=True)
    found, expected = layer(states), torch.einsum("ikab,nkb->nia", layer.blocks(), states)
    pull, inputs = torch.randn_like(found), [states, *layer.parameters()]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(result, inputs, pull) for result in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)
    own = layer.blocks()[range(rows), range(first, first + rows)]
    assert torch.equal(own, layer.unitaries())


def test_second_derivatives():
    layer = nn.CStarLayer(1, 3).double()
    states = torch.randn(2, 3, 2, dtype=torch.complex128, requires_grad=True)

    def apply(cross, states):
        return torch.func.functional_call(layer, {"cross": cross}, states)

    assert torch.autograd.gradgradcheck(apply, (layer.cross, states))


def test_a_large_unitary_rests_between_updates_unless_the_schedule_is_the_papers():
    def moves(schedule):
        front_end = nn.MLPFrontEnd(3, 256, widths=[4])
        encoder = nn.StateEncoder(nn.Standardize([3]), front_end, nn.DenseAnsatz(7, 1))
        objective, seen = nn.ClassObjective(encoder, 2), []
        objective.register_forward_pre_hook(lambda *_: seen.append(encoder.ansatz.unitaries()))
        data = [torch.randn(128, 3), torch.arange(128) % 2]
        nn.train(objective, data, epochs=7, schedule=schedule)
        assert all(weight.requires_grad for weight in objective.parameters())
        return [not torch.equal(*seen[step : step + 2]) for step in range(6)]

    assert moves("cycle") == [True, False, False, False, True, False]
    assert all(moves("constant"))
