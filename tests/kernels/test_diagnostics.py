import numpy as np
import pandas as pd
import pytest
import torch

from qc_cstar_qiskit import AmplitudeEncoder, EncoderKernel, Runner
from qc_cstar_qiskit.kernels.diagnostics import kernel_alignment, kernel_spread


def random_kernel(count, dim, seed=0):
    states = np.random.default_rng(seed).normal(size=(count, dim, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    return np.abs(states.conj() @ states.T) ** 2


def cosine(a, b):
    return np.sum(a * b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("count", [7, 1100])  # One block of rows, and two.
def test_centred_alignment_is_the_literal_formula(count):
    kernel, labels = random_kernel(count, 4), np.arange(count) ** 2 % 5
    centre, same = np.eye(count) - 1 / count, labels[:, None] == labels
    expected = cosine(centre @ kernel @ centre, centre @ same @ centre)
    assert kernel_alignment(kernel, labels) == pytest.approx(expected, rel=1e-10)
    for changed in (1e-200 * kernel, 1e200 * kernel, kernel + 5):
        assert kernel_alignment(changed, labels) == pytest.approx(expected, rel=1e-10)


def test_plain_alignment_of_two_classes_is_the_quadratic_form():
    kernel, signs = random_kernel(9, 4), np.array([1, 1, -1, 1, -1, 1, 1, 1, -1])
    expected = signs @ kernel @ signs / (9 * np.linalg.norm(kernel))
    assert kernel_alignment(kernel, signs, centered=False) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_alignment_in_closed_form(classes):
    labels = np.arange(60) % classes
    perfect = labels[:, None] == labels
    assert kernel_alignment(perfect, labels) == pytest.approx(1)
    assert kernel_alignment(~perfect, labels) == pytest.approx(-1)
    assert kernel_alignment(perfect, labels, centered=False) ** 2 == pytest.approx(1 - 1 / classes)
    assert kernel_alignment(np.eye(60), labels) ** 2 == pytest.approx((classes - 1) / 59)


def test_alignment_takes_labels_and_kernels_in_any_form():
    kernel, labels = random_kernel(6, 2), np.array([0, 1, 1, 0, 0, 1])
    expected = pytest.approx(kernel_alignment(kernel, labels), abs=1e-6)
    words = pd.Series(np.array(["z", "a"])[labels], index=range(6, 0, -1))
    for form in (words, words.astype("category"), labels[:, None], labels > 0, labels * 1.0):
        assert kernel_alignment(pd.DataFrame(kernel), form) == expected
    assert kernel_alignment(torch.tensor(kernel).float(), torch.tensor(labels)) == expected


@pytest.mark.parametrize(
    ("kernel", "labels", "message"),
    [
        (np.eye(4), [0, 0, 1], "3 × 3"),
        (np.tri(3), [0, 0, 1], "symmetric"),
        (np.diag([1, np.nan, 1]), [0, 0, 1], r"finite; got nan at \[1, 1\]"),
        (np.eye(3) + 0j, [0, 0, 1], "real numbers"),
        (np.full((3, 3), 0.1), [0, 0, 1], "constant"),
        (np.zeros((3, 3)), [0, 0, 1], "constant"),
        (np.eye(3), [1, 1, 1], "two classes"),
        (np.eye(3), [1, 2, 3], "3 distinct among 3"),
        (np.eye(3), [0.5, 0.5, 1.5], "fractions"),
        (np.eye(3), ["a", np.nan, "a"], "missing in row 1"),
        (np.eye(3), pd.array([1, 0, None]), "missing in row 2"),
        (np.eye(3), ["1", 1, 2], "all text or all numbers"),
        (np.eye(3), np.eye(3), "one entry per row"),
    ],
)
def test_alignment_refuses(kernel, labels, message):
    with pytest.raises(ValueError, match=message):
        kernel_alignment(kernel, labels)


@pytest.mark.parametrize("dim", [2, 16, 128])
def test_spread_of_random_states_is_that_of_the_beta_distribution(dim):
    found = kernel_spread(random_kernel(1100, dim), shots=100)
    assert found.mean == pytest.approx(1 / dim, rel=0.01)
    assert found.spread**2 == pytest.approx((dim - 1) / (dim**2 * (dim + 1)), rel=0.02)
    assert found.ratio**2 == pytest.approx(100 / dim, rel=0.02)


def test_shot_noise_is_the_error_of_overlap_circuits():
    X = np.random.default_rng(0).normal(size=(40, 4))
    encoder, runner = AmplitudeEncoder().fit(X), Runner(shots=50, seed=0, method="overlap")
    exact = EncoderKernel(encoder).evaluate(X)
    errors = EncoderKernel(encoder, runner, enforce_psd=False).evaluate(X) - exact
    error = np.sqrt(np.mean(errors[np.triu_indices(40, 1)] ** 2))
    assert kernel_spread(exact, shots=50).shot_noise == pytest.approx(error, rel=0.08)


def test_spread_at_the_extremes():
    assert kernel_spread(np.eye(3)).ratio == 0
    assert kernel_spread(np.full((3, 3), 1 + 1e-9)).ratio == 0
    assert kernel_spread(np.kron(np.eye(2), np.ones((2, 2)))).ratio == np.inf


@pytest.mark.parametrize(
    ("kernel", "shots", "message"),
    [
        (np.eye(2), 1, "at least 3 rows"),
        (np.ones((3, 4)), 1, "square"),
        (np.ones(3), 1, "square"),
        (np.tri(3), 1, "symmetric"),
        (np.eye(3) - 0.01, 1, "from 0 to 1; got -0.01"),
        (np.eye(3), 0, "shots"),
        ([], 1, "real numbers"),
    ],
)
def test_spread_refuses(kernel, shots, message):
    with pytest.raises(ValueError, match=message):
        kernel_spread(kernel, shots=shots)
