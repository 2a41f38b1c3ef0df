"""Kernels, the SVM and the compiler through Torch: on a GPU, and on CPU tensors posing as one."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.svm import SVC
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from qc_cstar_qiskit import AmplitudeEncoder, EncoderKernel, FidelitySVC, compile_states, load, save
from qc_cstar_qiskit.kernels import svm

from .kernels.test_margins import clustered_states
from .oracles import infidelity, random_states

USERS = "estimators.fidelity_svc", "estimators.encoder_kernel", "circuits.short.compile"


class LikeCuda(TorchFunctionMode):
    """Refuses what works only on CPU tensors, and products that TF32 would round."""

    products = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        assert name != "__array__", "NumPy was handed a tensor"
        assert name != "numpy" or kwargs.get("force"), "numpy() needs force=True"
        values = args[2:] if name in ("__getitem__", "__setitem__") else (args, kwargs)
        leaves = tree_leaves(values)
        assert name == "tensor" or not any(isinstance(leaf, np.ndarray) for leaf in leaves), name
        assert not any(isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in leaves), name
        if "matmul" in name:
            self.products += 1
            assert {args[0].dtype, args[1].dtype} <= {torch.float64, torch.complex128}
        return function(*args, **kwargs)


@pytest.fixture(params=["stand-in", "cuda"])
def gpu(request, monkeypatch):
    """Make ``device="cuda"`` work, and fail unless it then did some of the work."""
    if request.param == "stand-in":
        for module in USERS:
            monkeypatch.setattr(
                f"qc_cstar_qiskit.{module}.choose_device",
                lambda name, **_: "cpu:0" if name == "cuda" else name,
            )
    elif not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    precision = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    # A tensor that is made without naming its device lands on "meta", where it has no values.
    with torch.device("meta"), LikeCuda() as mode:
        yield mode
    torch.backends.cuda.matmul.fp32_precision = precision
    assert mode.products


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize("dim", [3, 256])
@pytest.mark.parametrize("real", [(True, True), (True, False), (False, True), (False, False)])
def test_kernels(gpu, dim, real):
    left, right = (random_states(260, dim, seed, real=real[seed]) for seed in (0, 1))
    kernel = EncoderKernel(AmplitudeEncoder().fit(left), device="cuda")
    found, gram = kernel.evaluate(left, right), kernel.evaluate(left)
    np.testing.assert_allclose(found, np.abs(left.conj() @ right.T) ** 2, atol=1e-14)
    np.testing.assert_allclose(gram, np.abs(left.conj() @ left.T) ** 2, atol=1e-14)
    assert np.array_equal(gram, gram.T)


@pytest.mark.parametrize(
    ("dim", "real", "num_classes", "C"),
    [(4, False, 2, 0.05), (256, True, 5, 1), (256, False, 2, 1)],
)
def test_the_svm(gpu, dim, real, num_classes, C, monkeypatch):
    monkeypatch.setattr(svm, "WORKING_ROWS", 0)
    monkeypatch.setattr(svm, "solve_pair", partial(svm.solve_pair, limit=200))
    X, y = clustered_states(1000, dim, num_classes, real=real)
    options = {"C": C, "tol": 1e-5, "decision_function_shape": "ovo"}
    model = FidelitySVC(AmplitudeEncoder(), n_jobs=1, device="cuda", **options).fit(X, y)
    fitted, gram = gpu.products, np.abs(X.conj() @ X.T) ** 2
    reference = SVC(kernel="precomputed", **options).fit(gram, y)
    np.testing.assert_allclose(
        model.decision_function(X), reference.decision_function(gram), atol=2e-3
    )
    assert 0 < fitted < gpu.products
    assert np.mean(model.predict(X) == reference.predict(gram)) > 0.995
    assert b"torch" not in pickle.dumps(model)
    turned = model.decision_function(1j * X)
    np.testing.assert_allclose(turned, model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(
    ("dim", "budget"), [(16, {}), (16, {"min_fidelity": 0.9}), (512, {"max_cx": 9})]
)
def test_compiling(gpu, dim, budget, real):
    states = np.cumsum(random_states(2, dim, real=real), axis=1)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    found = compile_states(states, device="cuda", **budget)
    for result, peer, state in zip(found, compile_states(states, **budget), states, strict=True):
        assert result.num_cx == peer.num_cx
        assert 1 - infidelity(result.circuit, state) > peer.fidelity - (0.02 if budget else 1e-9)


def test_a_model_from_a_gpu_predicts_without_one(no_gpu, tmp_path):
    X, y = clustered_states(40, 4, 3)
    model = FidelitySVC(AmplitudeEncoder(), device="auto").fit(X, y)
    kernel, expected = EncoderKernel(model.encoder_), model.decision_function(X)
    save(model.set_params(device="cuda"), tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.device == "cuda"
    assert np.array_equal(loaded.decision_function(X), expected)
    kernel.device = "cuda"
    np.testing.assert_allclose(np.diag(pickle.loads(pickle.dumps(kernel)).evaluate(X)), 1)


@pytest.mark.usefixtures("no_gpu", "no_training")
@pytest.mark.parametrize(("device", "message"), [("cuda", "sees 0 GPUs"), ("gpu", "device must")])
def test_new_work_refuses_a_missing_device(device, message):
    with pytest.raises(ValueError, match=message):
        FidelitySVC(device=device).fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match=message):
        EncoderKernel(AmplitudeEncoder().fit(np.eye(2)), device=device)
    with pytest.raises(ValueError, match=message):
        compile_states([1, 0], device=device)


def test_the_cpu_needs_no_torch():
    script = (
        "import sys, numpy as np, qc_cstar_qiskit as qc; X = np.eye(4)\n"
        "qc.FidelitySVC(qc.AmplitudeEncoder()).fit(X, [0, 1, 0, 1]).predict(X)\n"
        "qc.compile_states(np.arange(8) / 140**0.5, max_cx=2)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
